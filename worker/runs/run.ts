import type { Artifacts } from "../../src/protocol/artifacts/artifacts.ts";
import type { Keyring } from "../../src/config/environment/keyring.ts";
import type { Lease, ModuleAccess, Remote } from "../../src/protocol/runs/messages.ts";
import type { ServerClient } from "../delivery/server-client.ts";
import type { DiscoveryProcesses } from "../discovery-process/processes.ts";
import type { Host } from "../engines/environment.ts";
import type { ToolsetBuilder } from "../engines/toolset-builder.ts";
import type { Packages } from "../packages/packages.ts";
import type { RunLog } from "../run-log.ts";
import type { Sandbox } from "../run-directory/enclosure.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { Secrets } from "../secrets/secrets.ts";
import { pause } from "../waiting.ts";
import type { GitCache } from "../checkout/git-cache.ts";
import type { Leftovers } from "../run-directory/leftovers.ts";
import type { ProviderCache } from "../providers/provider-cache.ts";
import type { SharedTrees } from "../checkout/shared-trees.ts";
import type { Interruption } from "./interruption.ts";
import type { Sealing } from "./sealed-outputs.ts";

/** What a worker lends to each of its runs. */
export interface Facilities {
  keys: Keyring;
  leaseMs: number;
  host: Host;
  sandbox: Sandbox;
  secrets: Secrets;
  providers: ProviderCache | null;
  git: GitCache;
  trees: SharedTrees;
  packages: Packages;
  supplies: ToolsetBuilder;
  /** Kept between runs, so that a discovery parses only the files that are new. */
  /** Reads the repository's files, apart from this process. */
  discovery: DiscoveryProcesses;
  artifacts: Artifacts;
  server: ServerClient;
  leftovers: Leftovers;
}

/** One claimed run. */
export interface Run {
  lease: Lease;
  remote: Remote;
  modules: ModuleAccess | null;
  withheld: readonly string[];
  /** Knows every secret and token of the run. The log redacts with it. */
  redactor: Redactor;
  log: RunLog;
  interruption: Interruption;
}

export class StorageUnreachable extends Error {}

/** Well inside a lease, so that the server hears from a worker several times before it doubts it. */
export function retryDelayMs(leaseMs: number): number {
  return Math.min(leaseMs / 5, 2000);
}

/** Rides out a restart of the store, which would otherwise cost a whole plan. */
export async function withStorage<T>(operation: () => Promise<T>, run: Run, leaseMs: number): Promise<T> {
  const deadline = Date.now() + leaseMs;
  const { signal } = run.interruption;
  for (;;) {
    try {
      return await operation();
    } catch (cause) {
      if (signal.aborted || Date.now() >= deadline)
        throw new StorageUnreachable("The store did not answer.", { cause });
      await pause(retryDelayMs(leaseMs), signal);
    }
  }
}

export function sealingFor({ remote, redactor, withheld }: Run, { keys }: Facilities): Sealing {
  return { keys, repositoryId: remote.id, redactor, withheld };
}
