import type { Keyring } from "../../src/config/environment/keyring.ts";
import type { Outcome } from "../../src/domain/runs/outcome.ts";
import type { RunArtifacts } from "../../src/protocol/artifacts/run-artifacts.ts";
import type { Lease, ModuleAccess, Remote, StorageAccess } from "../../src/protocol/runs/messages.ts";
import type { GitCache } from "../checkout/git-cache.ts";
import type { SharedTrees } from "../checkout/shared-trees.ts";
import type { ServerClient } from "../delivery/server-client.ts";
import type { DiscoveryProcesses } from "../discovery-process/processes.ts";
import type { Host } from "../engines/environment.ts";
import type { ToolsetBuilder } from "../engines/toolset-builder.ts";
import type { Packages } from "../packages/packages.ts";
import type { ProviderCache } from "../providers/provider-cache.ts";
import type { Leftovers } from "../run-directory/leftovers.ts";
import type { Sandbox } from "../run-directory/sandbox.ts";
import type { RunLog } from "../run-log.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { Secrets } from "../secrets/secrets.ts";
import { pause } from "../waiting.ts";
import type { Interruption } from "./interruption.ts";
import type { Sealing } from "./sealed-outputs.ts";

/** What a worker or a laptop lends to each of its runs. */
export interface Services {
  /** On a worker, those of this run alone. */
  keys: Keyring;
  host: Host;
  sandbox: Sandbox;
  providers: ProviderCache | null;
  packages: Packages;
  toolsets: ToolsetBuilder;
}

export interface WorkerServices extends Services {
  leaseMs: number;
  secrets: Secrets;
  git: GitCache;
  trees: SharedTrees;
  /** Reads the repository's files, apart from this process. */
  discovery: DiscoveryProcesses;
  artifacts: RunArtifacts;
  server: ServerClient;
  leftovers: Leftovers;
}

/** What a worker has before a claim gives it a run's keys. */
export interface StandingServices extends Omit<WorkerServices, "keys" | "artifacts"> {
  artifactsFor: (storage: StorageAccess) => RunArtifacts;
}

export interface Run {
  /** Stops the run, unless it is an apply that has started. */
  signal: AbortSignal;
  /** Knows every secret and token of the run. The log redacts with it. */
  redactor: Redactor;
  log: RunLog;
  sealing: Sealing;
  /** Told of downloads, and of an engine that takes control. */
  onNotice: (line: string) => void;
  /** Given each failed command's errors in full, values included. */
  onErrorDetails?: (details: string) => void;
}

/** A run that a server has granted to this worker. */
export interface ClaimedRun extends Run {
  lease: Lease;
  remote: Remote;
  modules: ModuleAccess | null;
  interruption: Interruption;
}

/** What a run leaves for the server. */
export interface Ending {
  /** Null when the server dropped the run, and no result is owed. */
  outcome: Outcome | null;
  /** `unread` when the directory may hold one that could not be read, or is not yet safe to touch. */
  erroredState?: Buffer | "unread" | undefined;
  /** A plan's masked diff, compressed. */
  diff?: Buffer | undefined;
}

export class StorageUnreachable extends Error {}

/** Well inside a lease, so that the server hears from a worker several times before it doubts it. */
export function retryDelayMs(leaseMs: number): number {
  return Math.min(leaseMs / 5, 2000);
}

/** Rides out a restart of the store or of a server, which would otherwise cost a whole plan. */
export async function withStorage<T>(operation: () => Promise<T>, { signal }: Run, leaseMs: number): Promise<T> {
  for (let deadline: number | undefined; ;) {
    try {
      return await operation();
    } catch (cause) {
      // From the first failure, as a large bundle may have been on its way for longer than a lease.
      deadline ??= Date.now() + leaseMs;
      if (signal.aborted || Date.now() >= deadline)
        throw new StorageUnreachable("The store did not answer.", { cause });
      await pause(retryDelayMs(leaseMs), signal);
    }
  }
}
