import { statSync } from "node:fs";
import { dirname } from "node:path";
import { execa } from "execa";
import { quietly } from "../engines/processes.ts";
import { realOrNothing } from "../run-directory/untrusted.ts";

const ACCESS = `for path; do
  if [ -d "$path" ]; then [ -x "$path" ]; else [ -r "$path" ]; fi && printf r
  [ -w "$path" ] && printf w
  echo .
done`;

/** It changes when one of the paths, or a directory above it, is replaced or gets another owner or mode. */
function stampOf(paths: readonly string[]): string {
  const places = new Set(paths.flatMap((path) => [path, realOrNothing(path) ?? path]));
  for (const place of places) places.add(dirname(place));
  const stamps = [...places].map((place) => {
    const found = quietly(() => statSync(place, { throwIfNoEntry: false }));
    return found && [found.dev, found.ino, found.mode, found.uid, found.gid, found.isFile() && found.ctimeMs];
  });
  return JSON.stringify([paths, stamps]);
}

/** What one uid may do with the machine's files. */
export class UserAccess {
  readonly #uid: number;
  #last: { stamp: string; rights: Map<string, string> } | undefined;

  constructor(uid: number) {
    this.#uid = uid;
  }

  /** Each path's `r` and `w`. It asks the kernel as that user, so that parents' modes and access lists count too. */
  async rightsTo(paths: readonly string[]): Promise<Map<string, string>> {
    const stamp = stampOf(paths);
    if (this.#last?.stamp === stamp) return this.#last.rights;
    const options = { uid: this.#uid, gid: this.#uid, cwd: "/", extendEnv: false, lines: true } as const;
    const { stdout } = await execa("/bin/sh", ["-c", ACCESS, "sh", ...paths], options);
    this.#last = { stamp, rights: new Map(paths.map((path, index) => [path, stdout[index] ?? ""])) };
    return this.#last.rights;
  }
}
