import type { Redis } from "ioredis";
import type { Logger } from "pino";
import { refusedResult } from "../../src/domain/runs/refused-result.ts";
import { StorageFault } from "../../src/protocol/artifacts/blobs.ts";
import type { RunArtifacts } from "../../src/protocol/artifacts/run-artifacts.ts";
import { noteRefusedResult } from "../../src/protocol/runs/refused-results.ts";
import { faultName } from "../faults.ts";
import type { ServerClient } from "./server-client.ts";
import { type RunResult, spoolName, type Spool } from "./spool.ts";

const MAX_REFUSED_DELAY_MS = 5 * 60_000;

type Part = "errored state" | "diff" | "log";

export interface Delivery {
  readonly name: string;
  readonly result: RunResult;
  /** Whether it would survive this process. */
  spooled: boolean;
  /** What is stored already, and is not sent again. */
  readonly stored: Set<Part>;
  /** Why the rest could not be, as last logged. */
  storeFault?: string;
  reported: boolean;
  /** It is being sent, or is held back until `send`. */
  busy: boolean;
  /** A refused result can be large, so it is sent ever more rarely. */
  refusal?: { status: number; since: number; againAt: number };
}

/**
 * Gets each run's log, diff, errored state and result to the servers, however long they or the database are away. Every
 * step may be repeated, so it does no harm when two workers that share a spool deliver the same result.
 */
export class Outbox {
  readonly #spool: Spool;
  readonly #artifacts: RunArtifacts;
  readonly #server: ServerClient;
  readonly #redis: Redis;
  readonly #log: Logger;
  readonly #pending = new Map<string, Delivery>();
  readonly #unreadable = new Set<string>();

  constructor(spool: Spool, artifacts: RunArtifacts, server: ServerClient, redis: Redis, log: Logger) {
    this.#spool = spool;
    this.#artifacts = artifacts;
    this.#server = server;
    this.#redis = redis;
    this.#log = log;
  }

  /** Keeps the result, and holds it back until `send`. With a full disk it is still delivered from memory. */
  async keep(result: RunResult): Promise<Delivery> {
    const name = spoolName(result.runId);
    const delivery: Delivery = { name, result, spooled: false, stored: new Set(), reported: false, busy: true };
    this.#pending.set(name, delivery);
    try {
      await this.#spool.write(name, result);
      delivery.spooled = true;
    } catch (error) {
      const facts = { runId: result.runId, fault: faultName(error) };
      this.#log.error(facts, "A result could not be written to the outbox. Check PLANLOCK_DATA_DIR.");
    }
    return delivery;
  }

  /** Makes one attempt. `flush` retries what fails. */
  async send(delivery: Delivery): Promise<void> {
    const { name } = delivery;
    delivery.busy = true;
    try {
      // The state and the log go first, since the report points to them. If they fail, the report still goes: a bucket
      // that is away must not turn an apply's outcome into an unknown one. The spool keeps all until all has arrived.
      const stored = await this.#store(delivery);
      delivery.reported ||= await this.#report(delivery);
      if (!stored || !delivery.reported) return;
      if (delivery.spooled) await this.#spool.remove(name);
      this.#pending.delete(name);
    } finally {
      delivery.busy = false;
    }
  }

  /** Retries this worker's results, and takes on those that any other wrote before `adoptBefore`. */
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

  get refused(): number {
    return [...this.#pending.values()].filter(({ refusal, reported }) => refusal !== undefined && !reported).length;
  }

  async #report(delivery: Delivery): Promise<boolean> {
    const { result, refusal } = delivery;
    if (result.report === null) return true;
    if (refusal !== undefined && Date.now() < refusal.againAt) return false;
    const answer = await this.#server.result(result.report);
    if (answer.kind !== "refused") return answer.kind === "answered";

    const [{ status }, now] = [answer, Date.now()];
    const since = refusal?.since ?? now;
    delivery.refusal = { status, since, againAt: now + Math.min((now - since) / 4, MAX_REFUSED_DELAY_MS) };
    if (status !== refusal?.status) {
      const { summary, remedy } = refusedResult(status);
      const about = { ...this.#server.about(result.report.ticket), outcome: result.report.outcome.kind, status };
      this.#log.error(about, `${summary} ${remedy}`);
    }
    // The connection reports its own outages, and the next refusal notes it again.
    void noteRefusedResult(this.#redis, result.runId, status).catch(() => {});
    return false;
  }

  async #adopt(name: string): Promise<void> {
    if (this.#pending.has(name) || this.#unreadable.has(name)) return;
    const result = await this.#spool.read(name);
    if (result === "unreadable") {
      this.#unreadable.add(name);
      this.#log.warn({ name }, "A result in the outbox is of a later version, or its key is not in PLANLOCK_KEY.");
    } else if (result !== "gone" && !this.#pending.has(name)) {
      this.#pending.set(name, { name, result, spooled: true, stored: new Set(), reported: false, busy: false });
    }
  }

  /** The errored state comes first, as a database that is nearly full may have room for only one. */
  async #store(delivery: Delivery): Promise<boolean> {
    const { runId, report, log, erroredState, diff } = delivery.result;
    const [artifacts, unlessPresent] = [this.#artifacts, report?.outcome.kind === "retry"];
    const once = async (part: Part, store: () => Promise<void>): Promise<void> => {
      if (!delivery.stored.has(part)) await store();
      delivery.stored.add(part);
    };
    try {
      if (erroredState !== null) await once("errored state", () => artifacts.storeErroredState(runId, erroredState));
      await Promise.all([
        diff && once("diff", () => artifacts.storeDiff(diff.repositoryId, runId, diff.compressed)),
        once("log", () => artifacts.storeLog(runId, log, { unlessPresent })),
      ]);
      return true;
    } catch (error) {
      const [fault, details] = [faultName(error), error instanceof StorageFault ? ` ${error.message}` : ""];
      if (fault !== delivery.storeFault) this.#log.warn({ runId, fault }, `A run's log stays in the outbox.${details}`);
      delivery.storeFault = fault;
      return false;
    }
  }
}
