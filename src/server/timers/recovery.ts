import { offerEveryRun } from "../runs/offers.ts";
import type { Services } from "../services.ts";

/** What a server does by itself once Redis or the database is back. */

/** GitHub may list a failed delivery late, and a load balancer takes a while to send a server requests again. */
const SECOND_SWEEP_MS = 30_000;
const FIRST_GAP_MS = 2000;

/** Fills the queues again from the records, when they may have lost tickets. */
export class QueueRecovery {
  readonly #services: Services;
  readonly #logged = new Set<string>();
  #interruptions = 0;

  constructor(services: Services) {
    this.#services = services;
  }

  async check(): Promise<void> {
    const { runs, store, health } = this.#services;
    const { watch } = runs;
    await watch.check();
    this.#log(watch.trouble ?? (runs.refusal && `Redis refuses the queue's commands: ${runs.refusal}`));
    // A worker drops a ticket that it cannot claim.
    if (health.interruptions !== this.#interruptions) watch.unsettle();
    this.#interruptions = health.interruptions;
    if (!watch.mayLackTickets || watch.trouble !== undefined || health.trouble !== undefined) return;
    const wasSettled = watch.isSettled;
    // Until now no comment could say that a pool has no worker.
    await store.schedule.makeDue(await offerEveryRun(this.#services));
    if (wasSettled && watch.isSettled) watch.mayLackTickets = false;
  }

  #log(trouble: string | undefined): void {
    if (trouble === undefined) return this.#logged.clear();
    if (!this.#logged.has(trouble)) this.#services.log.warn({ reason: trouble }, "Queued runs wait for Redis.");
    this.#logged.add(trouble);
  }
}

/**
 * When to sweep ahead of the period, for the webhooks that an outage refused: at once, and once more a little later.
 * Each sweep costs requests to GitHub, so the gaps double while outages keep coming.
 */
export class EarlySweeps {
  readonly #periodMs: number;
  #interruptions = 0;
  #dueTimes: number[] = [];
  #last = { at: -Infinity, gapMs: 0 };

  constructor(periodMs: number) {
    this.#periodMs = periodMs;
  }

  /** True once for each sweep. */
  isDue(interruptions: number, now: number): boolean {
    if (interruptions !== this.#interruptions) this.#dueTimes = [now, now + SECOND_SWEEP_MS];
    this.#interruptions = interruptions;
    const { at, gapMs } = this.#last;
    if (now - at < gapMs || !this.#dueTimes.some((time) => time <= now)) return false;
    this.#dueTimes = this.#dueTimes.filter((time) => time > now);
    const wasQuiet = now - at > gapMs + this.#periodMs;
    this.#last = { at: now, gapMs: wasQuiet ? FIRST_GAP_MS : Math.min(2 * gapMs, this.#periodMs) };
    return true;
  }
}
