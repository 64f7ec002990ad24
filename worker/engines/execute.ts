import type { Failure } from "../../src/engine/failure.ts";
import { endProcessesOf, killGroup } from "./processes.ts";
import type { ProgramExit, WatchdogOrders } from "./watchdog/orders.ts";
import { WatchdogProcess } from "./watchdog/watchdog-process.ts";

export type Exit = ProgramExit | { kind: "engine-failed"; failure: Failure };

/** While such a process lives, nothing in the run's directory is safe to read or remove. */
export class ProcessSurvived extends Error {
  override readonly name = "ProcessSurvived";
}

/**
 * Every program of a run is started here. When `signal` aborts, the binary gets one interrupt and `graceMs`
 * to end. Its process group is gone by the time this returns, and in a sandbox so is all else that it started.
 */
export async function execute(orders: WatchdogOrders, signal: AbortSignal): Promise<Exit> {
  if (signal.aborted) return { kind: "not-launched", reason: "the run was interrupted" };
  const { confinement, environment } = orders;
  // It would end a word early among the options of `bwrap`, and the rest would be read as more of them.
  if ([orders.cwd, ...Object.entries(environment).flat()].some((word) => word.includes("\0"))) {
    return { kind: "not-launched", reason: "a variable holds a NUL character" };
  }
  const watchdog = WatchdogProcess.order(orders);
  const interrupt = (): void => watchdog.dismiss();
  signal.addEventListener("abort", interrupt, { once: true });
  const launch = await watchdog.nextMessage();
  const end = await watchdog.nextMessage();
  signal.removeEventListener("abort", interrupt);
  if (end?.breach !== undefined) confinement.onBreach?.(end.breach, orders.savesState === true);
  if (end?.exit !== undefined && end.exit.kind !== "escaped") {
    watchdog.release();
    return end.exit;
  }

  watchdog.dismiss();
  const { signalled, complaint } = await watchdog.ended;
  if (end?.exit?.kind === "escaped") throw new ProcessSurvived("A process of the run could not be ended.");
  killGroup(launch?.pid);
  if (confinement.kind === "user" && !endProcessesOf(confinement.uid)) {
    throw new ProcessSurvived("A process of the run could not be ended.");
  }
  if (launch !== undefined || signalled) return { kind: "killed" };
  return { kind: "not-launched", reason: complaint };
}
