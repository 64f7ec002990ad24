import { code, shorten } from "../../src/domain/text/text.ts";
import { ExplainedFault } from "../faults.ts";

/** Ends a download or an unpacking from deep inside a stream. It leaves this folder as a value. */
export class PackageRefused extends ExplainedFault {
  override readonly name = "PackageRefused";
}

/** The package's host does not answer now. Another attempt may work. */
export class PackageUnreachable extends ExplainedFault {
  override readonly name = "PackageUnreachable";

  constructor(host: string, what: string) {
    super(`The package's host ${code(host)} ${what}.`, "Check the host and `source.url`, then plan again.");
  }
}

/** A name from an archive or a server, which may be of any length. */
export function quoted(name: string): string {
  return code(shorten(name, 200));
}
