import { messageOf } from "../../domain/text/text.ts";
import { Reconciler } from "../reconcile/reconciler.ts";
import type { Services } from "../services.ts";
import { sweep } from "./sweep.ts";

const TICK_MS = 250;
const SWEEP_TICK_MS = 1000;

export interface Timer {
  /** Does the work now, rather than at the next tick. */
  runNow(): void;
  stop(): Promise<void>;
}

/** Runs `work` every `periodMs` and on `runNow`, never two at once. A `runNow` during a run causes one more. */
function repeat(periodMs: number, work: () => Promise<void>, onError: (error: unknown) => void): Timer {
  let running: Promise<void> | undefined;
  let again = false;
  let stopped = false;
  const runNow = (): void => {
    again = running !== undefined;
    if (again || stopped) return;
    running = work()
      .catch(onError)
      .finally(() => {
        running = undefined;
        if (again) runNow();
      });
  };
  const timer = setInterval(runNow, periodMs);
  runNow();
  return {
    runNow,
    async stop() {
      stopped = true;
      clearInterval(timer);
      await running;
    },
  };
}

/** Reconciles each subject that is due, and starts the sweeps. `runNow` looks for due subjects. */
export function startTimers(services: Services): Timer {
  const { settings, log } = services;
  // These fail only when the database does, which `/readyz` reports.
  const onError = (error: unknown): void => log.debug({ reason: messageOf(error) }, "A timer could not run.");
  const reconciler = new Reconciler(services, () => due.runNow());
  const due = repeat(TICK_MS, () => reconciler.startDue(), onError);
  const renewals = repeat(settings.leaseMs / 3, () => reconciler.renewLeases(), onError);
  const sweeps = repeat(Math.min(SWEEP_TICK_MS, settings.sweepMs), () => sweep(services), onError);
  return {
    runNow: () => due.runNow(),
    async stop() {
      await Promise.all([reconciler.stop(), due.stop(), sweeps.stop()]);
      await reconciler.stop();
      await renewals.stop();
    },
  };
}
