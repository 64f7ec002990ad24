import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../domain/text/text.ts";
import type { ReconcileQueue } from "../queue/reconciles.ts";
import type { IdleThrottle } from "../reconcile/idle-throttle.ts";
import type { Services } from "../services.ts";
import { sweep } from "./sweep.ts";

const TICK_MS = 250;
const SWEEP_TICK_MS = 1000;

export interface Clock {
  /** Looks for due subjects now, rather than at the next tick. */
  nudge(): void;
  stop(): Promise<void>;
}

/** Runs `work` every `periodMs` and on a nudge, never two at once. A nudge during a run brings one more. */
function repeat(periodMs: number, work: () => Promise<void>, onError: (error: unknown) => void): Clock {
  let running: Promise<void> | undefined;
  let again = false;
  let stopped = false;
  const nudge = (): void => {
    again = running !== undefined;
    if (again || stopped) return;
    running = work()
      .catch(onError)
      .finally(() => {
        running = undefined;
        if (again) nudge();
      });
  };
  const timer = setInterval(nudge, periodMs);
  nudge();
  return {
    nudge,
    async stop() {
      stopped = true;
      clearInterval(timer);
      await running;
    },
  };
}

/** Turns due subjects into reconcile jobs, and starts the sweeps. */
export function startClock(services: Services, reconciles: ReconcileQueue, throttle: IdleThrottle): Clock {
  const { store, settings, log } = services;
  // These fail only when Redis does, which its connection reports.
  const onError = (error: unknown): void => log.debug({ reason: messageOf(error) }, "A timer could not run.");
  const queueDue = async (): Promise<void> => {
    const subjects = await store.schedule.takeDue(Date.now() + settings.leaseMs);
    const admitted = throttle.admit(subjects, Date.now());
    for (const subject of admitted) await reconciles.add(subject);
    // Passes that would only wait can gather, and be queued once each.
    if (reconciles.isBehind || admitted.length < subjects.length) await sleep(TICK_MS);
  };
  const due = repeat(TICK_MS, queueDue, onError);
  const sweeps = repeat(Math.min(SWEEP_TICK_MS, settings.sweepMs), () => sweep(services), onError);
  return {
    nudge: () => due.nudge(),
    async stop() {
      await Promise.all([due.stop(), sweeps.stop()]);
    },
  };
}
