import type { Logger } from "pino";
import type { Artifacts } from "../../src/bundles/artifacts.ts";
import { faultName } from "../faults.ts";
import type { ServerClient } from "./server-client.ts";
import { type Parcel, parcelName, type Spool } from "./spool.ts";

export interface Delivery {
  readonly name: string;
  readonly parcel: Parcel;
  /** Whether it would survive this process. */
  readonly spooled: boolean;
  stored: boolean;
  reported: boolean;
  /** Someone in this process is at work on it. */
  busy: boolean;
}

/**
 * Gets each run's log, diff, errored state and result to Redis and the server, however long they are away. Every step
 * may be repeated, so it does no harm when two workers that share a spool deliver the same parcel.
 */
export class Outbox {
  readonly #spool: Spool;
  readonly #artifacts: Artifacts;
  readonly #server: ServerClient;
  readonly #log: Logger;
  readonly #pending = new Map<string, Delivery>();
  readonly #unreadable = new Set<string>();

  constructor(spool: Spool, artifacts: Artifacts, server: ServerClient, log: Logger) {
    this.#spool = spool;
    this.#artifacts = artifacts;
    this.#server = server;
    this.#log = log;
  }

  /** Keeps the parcel, and holds it back until `send`. With a full disk it is still delivered from memory. */
  async keep(parcel: Parcel): Promise<Delivery> {
    const name = parcelName(parcel.runId);
    const delivery = { name, parcel, spooled: false, stored: false, reported: false, busy: true };
    this.#pending.set(name, delivery);
    try {
      await this.#spool.write(name, parcel);
      delivery.spooled = true;
    } catch (error) {
      const facts = { runId: parcel.runId, fault: faultName(error) };
      this.#log.error(facts, "A result could not be written to the outbox. Check PLANLOCK_DATA_DIR.");
    }
    return delivery;
  }

  /** One attempt. What it leaves undone, `flush` tries again. */
  async send(delivery: Delivery): Promise<void> {
    const { name, parcel } = delivery;
    delivery.busy = true;
    try {
      // The log goes first, since the result points to it. A Redis that is away does not hold the result up.
      delivery.stored ||= await this.#store(parcel);
      delivery.reported ||= parcel.report === null || (await this.#server.result(parcel.report)).kind !== "unanswered";
      if (!delivery.stored || !delivery.reported) return;
      if (delivery.spooled) await this.#spool.remove(name);
      this.#pending.delete(name);
    } finally {
      delivery.busy = false;
    }
  }

  /** Retries this worker's parcels, and takes on those that any other wrote before `adoptBefore`. */
  async flush(adoptBefore: number): Promise<void> {
    try {
      for (const name of await this.#spool.list(adoptBefore)) await this.#adopt(name);
    } finally {
      const idle = [...this.#pending.values()].filter((delivery) => !delivery.busy);
      await Promise.all(idle.map((delivery) => this.send(delivery)));
    }
  }

  get undelivered(): number {
    return this.#pending.size;
  }

  async #adopt(name: string): Promise<void> {
    if (this.#pending.has(name) || this.#unreadable.has(name)) return;
    const parcel = await this.#spool.read(name);
    if (parcel === "unreadable") {
      this.#unreadable.add(name);
      this.#log.warn({ name }, "A result in the outbox is of a later version, or its key is not in PLANLOCK_KEY.");
    } else if (parcel !== "gone" && !this.#pending.has(name)) {
      this.#pending.set(name, { name, parcel, spooled: true, stored: false, reported: false, busy: false });
    }
  }

  async #store({ runId, report, log, erroredState, diff }: Parcel): Promise<boolean> {
    try {
      if (erroredState !== null) await this.#artifacts.storeErroredState(runId, erroredState);
      await Promise.all([
        diff && this.#artifacts.storeDiff(diff.repositoryId, runId, diff.compressed),
        report?.outcome.kind === "retry"
          ? this.#artifacts.storeLogUnlessPresent(runId, log)
          : this.#artifacts.storeLog(runId, log),
      ]);
      return true;
    } catch (error) {
      this.#log.debug({ runId, fault: faultName(error) }, "A run's log could not be stored; it stays in the outbox.");
      return false;
    }
  }
}
