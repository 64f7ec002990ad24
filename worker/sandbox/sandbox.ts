import type { Checked } from "../../src/core/problem.ts";
import type { Confinement } from "../engines/watchdog.ts";
import type { RunLog } from "../run-log.ts";
import type { Sharing } from "../workspace/run-directory.ts";
import type { RunPaths } from "../workspace/run-paths.ts";

export interface Access {
  /** Only `plan` may write the plan file, so `show` describes the bytes that are stored. */
  writesPlan: boolean;
  /** Only under bubblewrap. */
  sharing?: Sharing | undefined;
}

/** One run's place in a sandbox. No process of the run is alive between its commands. */
export interface Enclosure {
  readonly sandboxed: boolean;
  /** For the next command. */
  confine(access: Access): Promise<Confinement>;
  release(): Promise<void>;
}

export interface Sandbox {
  readonly kind: Confinement["kind"];
  /**
   * Hands the run its tree, once Planlock has filled it, and lets it read the software in `needs`. The problems are
   * fit to publish; the log names paths.
   */
  enclose(paths: RunPaths, log: RunLog, needs?: readonly string[]): Promise<Checked<Enclosure>>;
}

export const NO_SANDBOX: Sandbox = {
  kind: "none",
  enclose: async () => ({
    ok: true,
    value: { sandboxed: false, confine: async () => ({ kind: "none" }), release: async () => {} },
  }),
};

/** All that sandboxed code may write, beside the plan file. It can replace none of these directories themselves. */
export function writableDirectories({ tree, home, data, temporary }: RunPaths): string[] {
  return [tree, home, data, temporary];
}
