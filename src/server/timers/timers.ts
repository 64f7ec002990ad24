import { messageOf } from "../../domain/text/text.ts";
import { DatabaseFault } from "../database/faults.ts";
import { Reconciler } from "../reconcile/reconciler.ts";
import type { Services } from "../services.ts";
import { syncTokenCopy } from "../worker-tokens/redis-copy.ts";
import { EarlySweeps, QueueRecovery } from "./recovery.ts";
import { sweep } from "./sweep.ts";

const TICK_MS = 250;
const SWEEP_TICK_MS = 1000;
const CHECK_STORES_MS = 1000;
const COPY_TOKENS_MS = 5000;

export interface Timer {
  /** Does the work now, rather than at the next tick. */
  runNow(): void;
  stop(): Promise<void>;
}

/** Runs `work` every `periodMs` and on `runNow`, never two at once. A `runNow` during a run causes one more. */
function repeat(periodMs: number, work: () => Promise<unknown>, onError: (error: unknown) => void): Timer {
  let running: Promise<unknown> | undefined;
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

/** Reconciles each subject that is due, watches both stores, and starts the sweeps. `runNow` looks for due subjects. */
export function startTimers(services: Services): Timer {
  const { settings, health, log } = services;
  const onError = (error: unknown): void =>
    log[error instanceof DatabaseFault ? "debug" : "warn"]({ reason: messageOf(error) }, "A timer could not run.");
  const reconciler = new Reconciler(services, () => due.runNow());
  const [queues, earlySweeps] = [new QueueRecovery(services), new EarlySweeps(settings.sweepMs)];
  const due = repeat(TICK_MS, () => reconciler.startDue(), onError);
  const renewals = repeat(settings.leaseMs / 3, () => reconciler.renewLeases(), onError);
  const others = [
    repeat(Math.min(CHECK_STORES_MS, settings.leaseMs / 8), () => health.check(), onError),
    repeat(CHECK_STORES_MS, () => queues.check(), onError),
    repeat(COPY_TOKENS_MS, () => syncTokenCopy(services), onError),
    repeat(
      Math.min(SWEEP_TICK_MS, settings.sweepMs),
      () => sweep(services, health.trouble === undefined && earlySweeps.isDue(health.interruptions, performance.now())),
      onError,
    ),
  ];
  return {
    runNow: () => due.runNow(),
    async stop() {
      await Promise.all([reconciler.stop(), due.stop(), ...others.map((timer) => timer.stop())]);
      await reconciler.stop();
      await renewals.stop();
    },
  };
}
