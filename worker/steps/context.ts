import type { Outcome } from "../../src/domain/runs/outcome.ts";
import type { Stack } from "../../src/domain/stacks/stack.ts";
import type { Driver, Fetching, Refusal } from "../drivers/driver.ts";
import type { RunDirectory } from "../run-directory/run-directory.ts";
import type { ClaimedRun, Run, Services, WorkerServices } from "../runs/run.ts";

/** What every run starts with, on a worker or a laptop. */
export interface Context {
  stack: Omit<Stack, "code">;
  directory: RunDirectory;
  run: Run;
  services: Services;
}

/** What a run starts with on a worker. A step that needs this cannot be in a laptop's list. */
export interface WorkerContext extends Context {
  stack: Stack;
  run: ClaimedRun;
  services: WorkerServices;
}

/** Once `openDriver` has run. */
export interface DriverContext extends Context {
  driver: Driver;
  fetching: Fetching;
}

/** On a worker, a step may also name the run's outcome. Null when the server dropped the run, and no result is owed. */
export type WorkerStop = Refusal | { ok: false; outcome: Outcome | null };
