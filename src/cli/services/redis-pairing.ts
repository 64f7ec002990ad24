import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { z } from "zod";
import type { DatabaseAddress } from "../../config/environment/database-address.ts";
import { embeddedBytes } from "../../config/environment/embedded-directory.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { parseJson } from "../../protocol/json.ts";
import { openDatabase } from "../../server/database/open.ts";

const KEY = "planlock:database";
const RENEW_MS = 2000;
const RETRY_MS = 500;

const Note = z.object({ kind: z.enum(["embedded", "postgres"]), location: z.string(), process: z.string() });
type Note = z.infer<typeof Note>;

async function isNew(address: DatabaseAddress): Promise<boolean> {
  if (address.kind === "embedded") return embeddedBytes(address.directory) === 0;
  const database = await openDatabase(address);
  const tables = await database.sql.introspection.getTables().finally(() => database.close());
  return !tables.some(({ name }) => name === "records");
}

function pairedElsewhere(other: Note, own: Note): Problem {
  return {
    summary:
      `The Planlock that uses this Redis keeps its records in ${other.location}, and ` +
      (other.location === own.location ? "they are not there now." : `not in ${own.location}.`),
    remedy:
      "Set `DATABASE_URL` to where they are, or restore a backup with `planlock restore`. Several machines need one " +
      "PostgreSQL, and a container needs that or a volume at `PLANLOCK_DATA_DIR`. If this database is the right one, " +
      `stop the other Planlock, and delete the Redis key ${code(KEY)}.`,
  };
}

/**
 * `planlock start` creates a database where it finds none. On a second machine, or in a container that has lost its
 * files, it would then begin a second set of records for the same pull requests. What those have in common with the
 * first is the operator's Redis, so a note there says where the records are. A wipe costs nothing: it is written again.
 */
export class RedisPairing {
  readonly #redis: Redis;
  readonly #address: DatabaseAddress;
  readonly #own: Note;
  #claimed = false;

  constructor(redis: Redis, address: DatabaseAddress) {
    this.#redis = redis;
    this.#address = address;
    const location =
      address.kind === "postgres" ? address.location : `${code(address.directory)} on ${code(hostname())}`;
    this.#own = { kind: address.kind, location, process: randomUUID() };
  }

  /** Why this process must not start. Only a new embedded database waits for a Redis that is away. */
  async claim(): Promise<Problem | undefined> {
    const mustAsk = this.#address.kind === "embedded" && (await isNew(this.#address));
    for (; ; await sleep(RETRY_MS)) {
      const other = await this.#otherNote().catch(() => "away" as const);
      if (other === "away" && mustAsk) continue;
      if (other === "away" || other === undefined) return undefined;
      const mayReplace = this.#sharesWith(other) || (other.kind === "embedded" && !(await isNew(this.#address)));
      if (!mayReplace) return pairedElsewhere(other, this.#own);
      await this.#replace().catch(() => {});
      return undefined;
    }
  }

  /**
   * Resolves if this process has to stop, because one with another database has started. An embedded database gives
   * way to the later one: a container that keeps its volume looks just like another machine.
   */
  async displaced(stopped: AbortSignal): Promise<Problem | undefined> {
    while (await sleep(RENEW_MS, true, { signal: stopped }).catch(() => false)) {
      const other = await this.#otherNote().catch(() => undefined);
      if (other === undefined || this.#sharesWith(other)) continue;
      if (this.#own.kind === "embedded" && (this.#claimed || other.kind === "postgres")) {
        const summary = `Another Planlock uses this Redis, with its records in ${other.location}, so this one stops.`;
        return { summary, remedy: "To run both, give them the same PostgreSQL in `DATABASE_URL`." };
      }
      await this.#replace().catch(() => {});
    }
    return undefined;
  }

  /**
   * For `planlock server`, whose operator names the database. Only one that would be created now is in doubt: its path
   * may be mistyped, or its volume not mounted, and it would have none of the freezes or history.
   */
  async refuseNew(): Promise<Problem | undefined> {
    if (this.#address.kind !== "embedded" || !(await isNew(this.#address))) return undefined;
    const other = parseJson(Note, (await this.#redis.get(KEY).catch(() => null)) ?? "");
    return other && pairedElsewhere(other, this.#own);
  }

  /** Keeps the note there, whatever wipes Redis. */
  async keepNote(stopped: AbortSignal): Promise<void> {
    do await this.#replace().catch(() => {});
    while (await sleep(RENEW_MS, true, { signal: stopped }).catch(() => false));
  }

  /** One PostgreSQL has many spellings, and the operator has named it on purpose. */
  #sharesWith(other: Note): boolean {
    return other.kind === "postgres" && this.#own.kind === "postgres";
  }

  /** Leaves this process's note, unless another's is there. */
  async #otherNote(): Promise<Note | undefined> {
    await this.#redis.set(KEY, JSON.stringify(this.#own), "NX");
    const note = parseJson(Note, (await this.#redis.get(KEY)) ?? "");
    if (note?.process !== this.#own.process) return note;
    this.#claimed = true;
    return undefined;
  }

  async #replace(): Promise<void> {
    await this.#redis.set(KEY, JSON.stringify(this.#own));
    this.#claimed = true;
  }
}
