import type { Problem } from "../../src/core/problem.ts";

/** Trying again would fail the same way. */
export class DownloadRefused extends Error {
  override readonly name = "DownloadRefused";
  readonly problem: Problem;

  constructor(summary: string, remedy: string) {
    super(summary);
    this.problem = { summary, remedy };
  }
}

/** Another attempt may work. */
export class DownloadUnreachable extends Error {
  override readonly name = "DownloadUnreachable";
  readonly problem: Problem;

  constructor(summary: string, remedy: string) {
    super(summary);
    this.problem = { summary, remedy };
  }
}
