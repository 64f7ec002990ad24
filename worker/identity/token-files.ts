import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { makeReadable } from "../engines/tools-directory.ts";
import { asSeen, type RunPaths } from "../run-directory/run-paths.ts";
import { writeForRun } from "../run-directory/untrusted.ts";

/**
 * A run's token files. They lie among its tools, which it cannot write and no bundle carries. A sandbox shows that
 * directory rather than each file, so a command that is running sees a file that has been replaced.
 */
export class TokenFiles {
  readonly #paths: RunPaths;
  readonly #directory: string;

  constructor(paths: RunPaths) {
    this.#paths = paths;
    this.#directory = join(paths.tools, "identity");
  }

  /** A reader gets the old text or the new, whole. Gives the path as the run sees it, which is the same in each phase. */
  write(name: string, text: string): string {
    const [path, partial] = [join(this.#directory, name), join(this.#directory, ".partial")];
    makeReadable(this.#directory);
    rmSync(partial, { force: true });
    writeForRun(partial, text);
    renameSync(partial, path);
    return asSeen(this.#paths, path);
  }

  remove(): void {
    rmSync(this.#directory, { recursive: true, force: true });
  }
}
