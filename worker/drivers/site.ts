import type { Keyring } from "../../src/config/environment/keyring.ts";
import type { Settings } from "../../src/domain/stacks/stack.ts";
import type { Host } from "../engines/environment.ts";
import type { Toolset } from "../engines/toolset.ts";
import type { RunSandbox } from "../run-directory/run-directory.ts";
import type { RunPaths } from "../run-directory/run-paths.ts";
import type { RunLog } from "../run-log.ts";
import type { Redactor } from "../secrets/redactor.ts";

export type Variables = Readonly<Record<string, string>>;

/** Where a driver runs one stack's commands, and with which programs, variables and sandbox. */
export interface Site {
  host: Host;
  paths: RunPaths;
  stackPath: string;
  settings: Settings;
  /** The JSON of each variable in `inputs`. */
  given: Variables;
  tools: Toolset;
  sandboxSession: RunSandbox;
  /** Variables for every command. */
  secrets: Variables;
  redactor: Redactor;
  log: RunLog;
  keys: Keyring;
  /** Interrupts every command that is not given a signal of its own, as an apply is. */
  signal: AbortSignal;
  /** Given each failed command's errors in full, values included. */
  onErrorDetails?: (details: string) => void;
}
