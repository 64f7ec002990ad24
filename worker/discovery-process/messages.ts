import type { Outcome } from "../../src/domain/runs/outcome.ts";
import type { DiscoveryRequest } from "../../src/domain/stacks/discovery.ts";
import type { Problem } from "../../src/domain/text/problem.ts";
import type { ModuleAccess, Remote } from "../../src/protocol/runs/messages.ts";
import type { UnitFiles } from "../drivers/terragrunt/unit-files.ts";

/** What a worker, a discovery process and that process's thread say to each other. */

/** All the work that parses or evaluates a repository's files. */
export interface Tasks {
  discover: { input: { request: DiscoveryRequest; remote: Remote; modules: ModuleAccess | null }; output: Outcome };
  readUnitFiles: { input: { tree: string; unit: string; printed: string }; output: UnitFiles };
}

export type Task = { [Name in keyof Tasks]: { kind: Name; input: Tasks[Name]["input"] } }[keyof Tasks];

export type ToProcess = Task | { kind: "abort" };

export interface DiscoveryLimits {
  /** Time spent computing. Waiting for a core or for the network does not count. */
  timeoutMs: number;
  /** The process's resident size, and that of the git commands that compute for it. */
  memoryBytes: number;
}

/** Half of what a server takes in one request. */
export const MAX_RESULT_BYTES = 32 * 2 ** 20;

/** What a task ran into. A `crash` counts as one, since the same files would crash it again. */
export type Limit = "time" | "memory" | "depth" | "size" | "crash";

export type TaskResult =
  /** Serialized, so that it is measured before the worker reads it. */
  | { kind: "done"; output: Uint8Array }
  | { kind: "unreachable"; problem: Problem }
  /** The task was aborted, or git or the disk failed. The files are not to blame. */
  | { kind: "fault"; details: string }
  /** The process ends after it has sent this. */
  | { kind: "over-limit"; limit: Limit; details: string };

export type ToWorker = { kind: "begun" } | { kind: "ended"; result: TaskResult; residentBytes: number };

export interface GitCommand {
  pid: number;
  /** A fetch is bounded by git's own limits, and says nothing about the pull request. */
  fetches: boolean;
}

export type FromThread =
  | { kind: "begun" }
  | { kind: "ended"; result: TaskResult }
  | { kind: "git-started" | "git-ended"; command: GitCommand };
