import type { Artifacts } from "../../src/bundles/artifacts.ts";
import type { Checked } from "../../src/core/problem.ts";
import type { Stack } from "../../src/core/stack.ts";
import type { Keyring } from "../../src/protocol/keyring.ts";
import type { Lease, Remote } from "../../src/protocol/runs.ts";
import type { ServerClient } from "../delivery/server-client.ts";
import { RootModule } from "../drivers/root-module.ts";
import type { Sources } from "../discovery/sources.ts";
import type { Host } from "../engines/environment.ts";
import type { RunLog } from "../run-log.ts";
import { pause } from "../waiting.ts";
import type { GitCache } from "../workspace/git-cache.ts";
import type { Leftovers } from "../workspace/leftovers.ts";
import type { RunDirectory } from "../workspace/run-directory.ts";
import type { Interruption } from "./interruption.ts";

/** What a worker lends to each of its runs. */
export interface Facilities {
  keys: Keyring;
  leaseMs: number;
  host: Host;
  git: GitCache;
  /** Kept between runs, so that a discovery parses only the files that are new. */
  sources: Sources;
  artifacts: Artifacts;
  server: ServerClient;
  leftovers: Leftovers;
}

/** One claimed run. */
export interface Run {
  lease: Lease;
  remote: Remote;
  log: RunLog;
  interruption: Interruption;
}

export class StorageUnreachable extends Error {}

/** Well inside a lease, so that the server hears from a worker several times before it doubts it. */
export function retryDelayMs(leaseMs: number): number {
  return Math.min(leaseMs / 5, 2000);
}

/** Rides out a restart of Redis, which would otherwise cost a whole plan. */
export async function withStorage<T>(operation: () => Promise<T>, run: Run, leaseMs: number): Promise<T> {
  const deadline = Date.now() + leaseMs;
  const { signal } = run.interruption;
  for (;;) {
    try {
      return await operation();
    } catch (cause) {
      if (signal.aborted || Date.now() >= deadline) throw new StorageUnreachable("Redis did not answer.", { cause });
      await pause(retryDelayMs(leaseMs), signal);
    }
  }
}

export function checkOut(stack: Stack, directory: RunDirectory, run: Run, git: GitCache): Promise<Checked<void>> {
  const { base, head } = stack.code;
  run.log.write(`Checking out ${head === null ? base : `${head} merged onto ${base}`}`);
  return git.use(run.remote, run.interruption.signal, (repository) =>
    repository.checkout(stack.code, directory.paths.tree),
  );
}

export function openDriver(stack: Stack, directory: RunDirectory, run: Run, host: Host): Promise<Checked<RootModule>> {
  const site = { host, paths: directory.paths, stackPath: stack.path, settings: stack.settings, log: run.log };
  return RootModule.open(site, run.interruption.signal);
}
