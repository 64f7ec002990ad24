import type { Problem } from "../../src/core/problem.ts";
import { code, shorten } from "../../src/core/text.ts";

/** Ends a download or an unpacking from deep inside a stream. It leaves this folder as a value. */
export class PackageRefused extends Error {
  override readonly name = "PackageRefused";
  readonly problem: Problem;

  constructor(summary: string, remedy: string) {
    super(summary);
    this.problem = { summary, remedy };
  }
}

/** The package's host does not answer now. Another attempt may work. */
export class PackageUnreachable extends Error {
  override readonly name = "PackageUnreachable";
  /** Safe to publish. */
  readonly problem: Problem;

  constructor(host: string, what: string) {
    const summary = `The package's host ${code(host)} ${what}.`;
    super(summary);
    this.problem = { summary, remedy: "Check the host and `source.url`, then plan again." };
  }
}

/** A name from an archive or a server, which may be of any length. */
export function quoted(name: string): string {
  return code(shorten(name, 200));
}
