import type { Checked } from "../../src/domain/text/problem.ts";
import type { Confinement } from "../engines/watchdog/orders.ts";
import type { RunLog } from "../run-log.ts";
import type { NamedPaths } from "../run-directory/named-paths.ts";
import type { Sharing } from "../run-directory/run-directory.ts";
import { hasFirstLayout, type RunPaths, RUNS_ROOT } from "../run-directory/run-paths.ts";
import { collectNamed, placeInTmp, TMP_OCCUPIED } from "./shared-tmp.ts";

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
  /** After a plan: leaves what it wrote in /tmp in `slashTmp`, and gives the files that it wrote elsewhere outside. */
  collect(named: NamedPaths): Promise<Checked<string[]>>;
  /** Removes what the run left in the machine's /tmp, where that can be told. */
  tidy(): Promise<void>;
  release(): Promise<void>;
}

export interface Sandbox {
  readonly kind: Confinement["kind"];
  /**
   * Hands the run its directories, once Planlock has filled them, and lets it read the software in `needs`. The problems are
   * fit to publish; the log names paths.
   */
  enclose(paths: RunPaths, log: RunLog, needs?: readonly string[]): Promise<Checked<Enclosure>>;
}

export const NO_SANDBOX: Sandbox = {
  kind: "none",
  async enclose(paths) {
    if (!(await placeInTmp(paths.slashTmp, RUNS_ROOT, process.getuid?.())))
      return { ok: false, problems: [TMP_OCCUPIED] };
    const since = Date.now();
    const enclosure: Enclosure = {
      sandboxed: false,
      confine: async () => ({ kind: "none" }),
      collect: async (named) => ({ ok: true, value: await collectNamed(paths, named, since) }),
      tidy: async () => {},
      release: async () => {},
    };
    return { ok: true, value: enclosure };
  },
};

/** All that sandboxed code may write, beside the plan file and /tmp. It can replace none of these directories. */
export function writableDirectories(paths: RunPaths): string[] {
  const { work, tree, home, data, temporary } = paths;
  return [work, ...(hasFirstLayout(paths) ? [tree] : []), home, data, temporary];
}
