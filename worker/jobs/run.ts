import type { Artifacts } from "../../src/bundles/artifacts.ts";
import type { EngineUsed } from "../../src/core/engine.ts";
import type { Stack } from "../../src/core/stack.ts";
import type { Keyring } from "../../src/protocol/keyring.ts";
import type { Given, Lease, ModuleAccess, Remote } from "../../src/protocol/runs.ts";
import type { ServerClient } from "../delivery/server-client.ts";
import type { Attempt, Driver } from "../drivers/driver.ts";
import { driverFor } from "../drivers/open.ts";
import type { Sources } from "../discovery/sources.ts";
import type { Host } from "../engines/environment.ts";
import type { Supplies } from "../engines/supplies.ts";
import type { Packages } from "../packages/packages.ts";
import { workingPath } from "../packages/root.ts";
import type { RunLog } from "../run-log.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { Secrets, Wanted } from "../secrets/secrets.ts";
import { pause } from "../waiting.ts";
import type { GitCache } from "../workspace/git-cache.ts";
import type { Leftovers } from "../workspace/leftovers.ts";
import type { ProviderCache } from "../workspace/provider-cache.ts";
import type { RunDirectory } from "../workspace/run-directory.ts";
import type { SharedTrees } from "../workspace/shared-trees.ts";
import { equip } from "./equip.ts";
import type { Interruption } from "./interruption.ts";
import { type Sealing, unsealGiven } from "./sealed-outputs.ts";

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
  supplies: Supplies;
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

interface Opening extends Pick<Wanted, "phase" | "planned"> {
  stack: Stack;
  given: Given;
  /** For an apply: the engine that made its plan. */
  recorded?: EngineUsed;
}

interface Opened {
  driver: Driver;
  engine: EngineUsed | undefined;
  /** The secrets' values. */
  hidden: string[];
  secretVars: Record<string, string>;
}

/** Gives the checkout its programs, its secrets and its sandbox. */
export async function openDriver(
  { stack, phase, given: sealed, planned, recorded }: Opening,
  directory: RunDirectory,
  run: Run,
  facilities: Facilities,
): Promise<Attempt<Opened>> {
  const { remote, redactor, log } = run;
  const { signal } = run.interruption;
  const { host, sandbox, secrets, providers } = facilities;
  const { paths } = directory;
  const given = unsealGiven(sealed, sealingFor(run, facilities));
  if (!given.ok) return given;
  const tools = await equip({ stack, recorded }, paths, run, facilities);
  if (!tools.ok) return tools;
  const resolved = await secrets.resolve({ repository: remote, stack, phase, planned }, signal);
  if (!resolved.ok) return resolved;
  const { environment, variables, values } = resolved.value;
  redactor.add(...values);
  const inputs = Object.entries(variables).map(([name, value]) => [`TF_VAR_${name}`, value]);

  await providers?.lend(paths, workingPath(stack));
  const enclosure = await directory.enclose(sandbox, log, tools.value.needs);
  if (!enclosure.ok) return enclosure;
  const place = { host, paths, enclosure: enclosure.value, stackPath: workingPath(stack), settings: stack.settings };
  const site = { ...place, secrets: { ...environment, ...Object.fromEntries(inputs) }, redactor, log };
  const driver = await driverFor(stack, { ...site, given: given.value, tools: tools.value }, signal);
  if (!driver.ok) return driver;
  return {
    ok: true,
    value: { driver: driver.value, engine: tools.value.engine, hidden: values, secretVars: variables },
  };
}
