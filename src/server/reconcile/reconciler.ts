import { setTimeout as sleep } from "node:timers/promises";
import { subjectKey } from "../../domain/subjects/subject.ts";
import { messageOf } from "../../domain/text/text.ts";
import { DatabaseFault } from "../database/faults.ts";
import type { Services } from "../services.ts";
import type { Turn } from "../store/schedule.ts";
import { IdleThrottle } from "./idle-throttle.ts";
import { untilThereIsTime } from "./pacing.ts";
import { reconcile } from "./reconcile.ts";

const CONCURRENCY = 16;
const GIVE_BACK_EVERY_MS = 500;

/** This server's reconciles. The schedule gives a subject to one server at a time. */
export class Reconciler {
  readonly #services: Services;
  readonly #onEnd: () => void;
  readonly #throttle = new IdleThrottle();
  readonly #running = new Map<Turn, Promise<void>>();
  #stopping = false;

  constructor(services: Services, onEnd: () => void) {
    this.#services = services;
    this.#onEnd = onEnd;
  }

  /** Starts a reconcile for each subject that is due, as far as there is room. Calls must not overlap. */
  async startDue(): Promise<void> {
    const { store, health } = this.#services;
    // A reconcile that could not save its decision would spend requests to GitHub, and grow its back-off.
    while (this.#running.size < CONCURRENCY && health.trouble === undefined) {
      await untilThereIsTime(() => this.#running.size > 0);
      const turn = this.#stopping ? undefined : await store.schedule.takeTurn();
      if (turn === undefined) return;
      const ended = this.#run(turn).finally(() => {
        this.#running.delete(turn);
        this.#onEnd();
      });
      this.#running.set(turn, ended);
    }
  }

  renewLeases(): Promise<void> {
    return this.#services.store.schedule.renewTurns([...this.#running.keys()]);
  }

  /** Starts no more, and resolves when those that are running have ended. */
  async stop(): Promise<void> {
    this.#stopping = true;
    await Promise.all(this.#running.values());
  }

  async #run(turn: Turn): Promise<void> {
    const { store, log } = this.#services;
    try {
      const nextAt = await reconcile(this.#services, turn.subject);
      const record = await store.records.record(turn.subject);
      await store.schedule.endTurn(turn, nextAt, this.#throttle.pauseAfter(turn.subject, record, Date.now()));
    } catch (error) {
      if (error instanceof DatabaseFault) return this.#giveBack(turn);
      log.warn(
        { subject: subjectKey(turn.subject), reason: messageOf(error) },
        "A reconcile could not be ended. It is repeated when its lease runs out.",
      );
    }
  }

  /** Has the subject reconciled as soon as the database is back, and not only when its lease runs out. */
  async #giveBack(turn: Turn): Promise<void> {
    const { store, health } = this.#services;
    while (!this.#stopping) {
      await sleep(GIVE_BACK_EVERY_MS);
      if (health.trouble !== undefined) continue;
      const ended = store.schedule.makeDue([turn.subject]).then(() => store.schedule.endTurn(turn, undefined));
      if (
        await ended.then(
          () => true,
          () => false,
        )
      )
        return;
    }
  }
}
