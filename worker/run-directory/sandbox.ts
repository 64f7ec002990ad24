import type { Checked } from "../../src/domain/text/problem.ts";
import type { Confinement } from "../engines/watchdog/orders.ts";
import type { RunLog } from "../run-log.ts";
import type { NamedPaths } from "./named-paths.ts";
import type { RunPaths } from "./run-paths.ts";

/* The interface of a sandbox. It is here because a run's directory uses it; the three kinds are in worker/sandbox. */

/** A checkout that several runs read. */
export interface BorrowedTree {
  /** It stays as it is until `release`. */
  path: string;
  release(): void;
}

/** The run reads its tree from a shared checkout, and can write only the directory `own`. */
export interface Sharing {
  borrowed: BorrowedTree;
  own: string;
}

export interface Access {
  /** Only `plan` may write the plan file, so `show` describes the bytes that are stored. */
  writesPlan: boolean;
  /**
   * For reading the plan file. Under bubblewrap the command sees nothing that the run wrote, and can write only these
   * directories. `bare` is the genuine binary, with no engine or wrapper, which gets no /proc and no network either.
   */
  reading?: { writable: readonly string[]; bare: boolean } | undefined;
  /** Only under bubblewrap. */
  sharing?: Sharing | undefined;
  /** Where the machine's role is fetched from, for a run that is granted it. They beat only the default list. */
  granted?: readonly { address: string; port: number }[] | undefined;
}

/** One run's use of a sandbox. No process of the run is alive between its commands. */
export interface SandboxSession {
  readonly sandboxed: boolean;
  /** How to confine the next command. */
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
   * Hands the run its directories, once Planlock has filled them, and lets it read the software in `needs`. The
   * problems are fit to publish; the log names paths.
   */
  open(paths: RunPaths, log: RunLog, needs?: readonly string[]): Promise<Checked<SandboxSession>>;
}
