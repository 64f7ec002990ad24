import type { Redis } from "ioredis";
import type { Logger } from "pino";
import type { Keyring } from "../../src/config/environment/keyring.ts";
import { refusedResult } from "../../src/domain/runs/refused-result.ts";
import { PIECE_BYTES } from "../../src/protocol/artifacts/blob-requests.ts";
import { StorageFault } from "../../src/protocol/artifacts/blobs.ts";
import { sealParcel } from "../../src/protocol/artifacts/parcel.ts";
import { type PlainFiles, type RunFiles, sealFiles } from "../../src/protocol/artifacts/run-files.ts";
import type { Report } from "../../src/protocol/runs/messages.ts";
import { noteRefusedResult } from "../../src/protocol/runs/refused-results.ts";
import { faultName } from "../faults.ts";
import { type RemoteBlobs, UnexpectedAnswer } from "./remote-blobs.ts";
import { isRefusal, type ServerClient } from "./server-client.ts";
import type { Spool } from "./spool.ts";

const MAX_DELAY_MS = 5 * 60_000;

export interface Delivery {
  /** Of its parcel. */
  readonly name: string;
  readonly runId: string;
  /** Only the worker that did the run knows what the parcel holds. `files` are there while they may go with the report. */
  readonly own?: { report: Report; sealed: Buffer; files: RunFiles | undefined };
  /** Whether it would survive this process. */
  spooled: boolean;
  stored: boolean;
  reported: boolean;
  /** It is being sent, or is held back until `send`. */
  busy: boolean;
  /** Why its files are not stored, as last logged. */
  storeFault?: string;
  /** The status that last refused its report. */
  refusedWith?: number;
  /** What only an operator can cure is sent ever more rarely, as it can be large. */
  delay?: { since: number; until: number };
}

function putOff(delivery: Delivery): void {
  const now = Date.now();
  const since = delivery.delay?.since ?? now;
  delivery.delay = { since, until: now + Math.min((now - since) / 4, MAX_DELAY_MS) };
}

/**
 * Gets each run's log, diff, errored state and result to the servers, however long they or the database are away. Every
 * step may be repeated, so it does no harm when two workers that share a spool deliver the same parcel.
 */
export class Outbox {
  readonly #spool: Spool;
  readonly #blobs: RemoteBlobs;
  readonly #server: ServerClient;
  readonly #redis: Redis;
  readonly #log: Logger;
  readonly #pending = new Map<string, Delivery>();

  constructor(spool: Spool, blobs: RemoteBlobs, server: ServerClient, redis: Redis, log: Logger) {
    this.#spool = spool;
    this.#blobs = blobs;
    this.#server = server;
    this.#redis = redis;
    this.#log = log;
  }

  /** Keeps the result, and holds it back until `send`. With a full disk it is still delivered from memory. */
  async keep(keys: Keyring, report: Report, plain: PlainFiles): Promise<Delivery> {
    const { runId } = report.ticket;
    const files = await sealFiles(keys, runId, plain);
    const { name, sealed } = sealParcel(keys, { runId, report, files });
    const own = { report, sealed, files: sealed.length < PIECE_BYTES ? files : undefined };
    const delivery: Delivery = { name, runId, own, spooled: false, stored: false, reported: false, busy: true };
    this.#pending.set(name, delivery);
    try {
      await this.#spool.write({ name, sealed });
      delivery.spooled = true;
    } catch (error) {
      const facts = { runId, fault: faultName(error) };
      this.#log.error(facts, "A result could not be written to the outbox. Check PLANLOCK_DATA_DIR.");
    }
    return delivery;
  }

  /** Makes one attempt. `flush` retries what fails. The spool keeps all until all has arrived. */
  async send(delivery: Delivery): Promise<void> {
    delivery.busy = true;
    try {
      if (Date.now() >= (delivery.delay?.until ?? 0)) await this.#attempt(delivery);
      if (!delivery.stored || !delivery.reported) return;
      if (delivery.spooled) await this.#spool.remove(delivery.name);
      this.#pending.delete(delivery.name);
    } finally {
      delivery.busy = false;
    }
  }

  /** Retries this worker's results, and takes on those that any other wrote before `adoptBefore`. */
  async flush(adoptBefore: number): Promise<void> {
    try {
      for (const name of await this.#spool.list(adoptBefore)) this.#adopt(name);
    } finally {
      const idle = [...this.#pending.values()].filter((delivery) => !delivery.busy);
      await Promise.all(idle.map((delivery) => this.send(delivery)));
    }
  }

  get undelivered(): number {
    return this.#pending.size;
  }

  get refused(): number {
    return [...this.#pending.values()].filter(({ refusedWith, reported }) => refusedWith && !reported).length;
  }

  #adopt(name: string): void {
    if (this.#pending.has(name)) return;
    const runId = name.slice(0, name.indexOf("-"));
    this.#pending.set(name, { name, runId, spooled: true, stored: false, reported: false, busy: false });
  }

  /** Nearly every result takes only the first request. The last is for one whose files cannot get through. */
  async #attempt(delivery: Delivery): Promise<void> {
    const { own } = delivery;
    if (own?.files !== undefined) {
      const answer = await this.#server.result({ ...own.report, files: own.files });
      own.files = undefined;
      if (answer.kind === "unanswered") return;
      delivery.reported = answer.kind === "answered";
      delivery.stored = answer.kind === "answered" && answer.reply.stored === true;
    }
    if (!delivery.stored || own === undefined) await this.#sendParcel(delivery);
    if (delivery.reported || own === undefined) return;
    const answer = await this.#server.result(own.report);
    delivery.reported = answer.kind === "answered";
    if (answer.kind === "refused") this.#noteRefusal(delivery, answer.status);
  }

  async #sendParcel(delivery: Delivery): Promise<void> {
    const { name, own } = delivery;
    try {
      const sealed = own?.sealed ?? (await this.#spool.read(name));
      if (sealed === undefined) {
        [delivery.stored, delivery.reported] = [true, true];
        return;
      }
      const reply = await this.#blobs.putParcel(name, sealed, own?.report);
      if (reply.kind === "unreadable") {
        if (delivery.reported || own === undefined) putOff(delivery);
        const why = "It is of a later version or another installation, or its key is not in the servers' PLANLOCK_KEY.";
        return this.#noteUnstored(delivery, "unreadable", why);
      }
      delivery.stored ||= reply.unstored === null;
      delivery.reported ||= reply.reported;
      if (reply.unstored !== null) this.#noteUnstored(delivery, "unstored", reply.unstored);
      if (!reply.reported && own === undefined) this.#noteRefusal(delivery, 400);
    } catch (error) {
      this.#noteUnstored(delivery, faultName(error), error instanceof StorageFault ? error.message : "");
      if (!(error instanceof UnexpectedAnswer) || !isRefusal(error.status)) return;
      if (delivery.reported) putOff(delivery);
      else if (own === undefined) this.#noteRefusal(delivery, error.status);
    }
  }

  #noteUnstored(delivery: Delivery, fault: string, details: string): void {
    const { runId, storeFault } = delivery;
    if (fault !== storeFault) this.#log.warn({ runId, fault }, `A run's log stays in the outbox. ${details}`.trim());
    delivery.storeFault = fault;
  }

  #noteRefusal(delivery: Delivery, status: number): void {
    const { runId, own, refusedWith } = delivery;
    delivery.refusedWith = status;
    putOff(delivery);
    if (status !== refusedWith) {
      const { summary, remedy } = refusedResult(status);
      const about = own && { ...this.#server.about(own.report.ticket), outcome: own.report.outcome.kind };
      this.#log.error({ runId, ...about, status }, `${summary} ${remedy}`);
    }
    // The connection reports its own outages, and the next refusal notes it again.
    void noteRefusedResult(this.#redis, runId, status).catch(() => {});
  }
}
