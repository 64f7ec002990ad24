import { ExplainedFault } from "../faults.ts";

/** Trying again would fail the same way. */
export class DownloadRefused extends ExplainedFault {
  override readonly name = "DownloadRefused";
}

/** Another attempt may work. */
export class DownloadUnreachable extends ExplainedFault {
  override readonly name = "DownloadUnreachable";
}
