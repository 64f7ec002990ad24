import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../domain/text/text.ts";
import type { ReconcileQueue } from "../queue/reconciles.ts";
import type { IdleThrottle } from "../reconcile/idle-throttle.ts";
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

/** Queues a reconcile job for each subject that is due, and starts the sweeps. `runNow` looks for due subjects. */
export function startTimers(services: Services, reconciles: ReconcileQueue, throttle: IdleThrottle): Timer {
  const { store, settings, log } = services;
  // These fail only when Redis does, which its connection reports.
  const onError = (error: unknown): void => log.debug({ reason: messageOf(error) }, "A timer could not run.");
  const queueDue = async (): Promise<void> => {
    const subjects = await store.schedule.takeDue(Date.now() + settings.leaseMs);
    const admitted = throttle.admit(subjects, Date.now());
    for (const subject of admitted) await reconciles.add(subject);
    // While reconciles would only wait, pause, so that several wake-ups of one subject become one job.
    if (reconciles.isBehind || admitted.length < subjects.length) await sleep(TICK_MS);
  };
  const due = repeat(TICK_MS, queueDue, onError);
  const sweeps = repeat(Math.min(SWEEP_TICK_MS, settings.sweepMs), () => sweep(services), onError);
  return {
    runNow: () => due.runNow(),
    async stop() {
      await Promise.all([due.stop(), sweeps.stop()]);
    },
  };
}
