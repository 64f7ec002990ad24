import type { Redis } from "ioredis";
import type { z } from "zod";
import { parseSubject, type Subject } from "../../domain/subjects/subject.ts";
import { messageOf } from "../../domain/text/text.ts";
import { parseStored } from "../store/stored.ts";
import { unreadable } from "./refusals.ts";

/** Releases that kept their records in Redis named each key `planlock:KIND` or `planlock:KIND:NAME`. */

const PREFIX = "planlock:";
/** Where the fence puts a value whose place it takes. */
const MOVED_PREFIX = "planlock:moved:";
const KEYS_PER_SCAN = 500;

export function keyOf(...parts: (string | number)[]): string {
  return PREFIX + parts.join(":");
}

export function movedKey(key: string): string {
  return MOVED_PREFIX + key.slice(PREFIX.length);
}

function partsOf(key: string): { kind: string; name: string } {
  const [kind = "", ...rest] = key.slice((key.startsWith(MOVED_PREFIX) ? MOVED_PREFIX : PREFIX).length).split(":");
  return { kind, name: rest.join(":") };
}

/** One key of an earlier release. What cannot be read of it throws a refusal that names it. */
export class OldKey {
  readonly redis: Redis;
  readonly key: string;
  readonly kind: string;
  readonly name: string;
  /** As Redis's `TYPE` names it. */
  readonly type: string;
  /** By this server's clock. Null for never. */
  readonly expiresAt: number | null;

  constructor(redis: Redis, key: string, type: string, leftMs: number) {
    ({ kind: this.kind, name: this.name } = partsOf(key));
    this.redis = redis;
    this.key = key;
    this.type = type;
    this.expiresAt = leftMs < 0 ? null : Date.now() + leftMs;
  }

  /** Null once it has expired. */
  text(): Promise<string | null> {
    return this.redis.get(this.key);
  }

  async fields(): Promise<[field: string, value: string][]> {
    return Object.entries(await this.redis.hgetall(this.key));
  }

  async scored(): Promise<[member: string, score: number][]> {
    const flat = await this.redis.zrangebyscore(this.key, "-inf", "+inf", "WITHSCORES");
    return flat.flatMap((member, index) => (index % 2 === 0 ? [[member, this.number(flat[index + 1])]] : []));
  }

  parse<Value>(schema: z.ZodType<Value>, json: string, what = "Its value"): Value {
    try {
      return parseStored(schema, json, what);
    } catch (error) {
      // The parser's own message quotes the text.
      throw unreadable(this.key, error instanceof SyntaxError ? `${what} is not JSON.` : messageOf(error));
    }
  }

  /** By default the repository's id, with which most names begin. */
  number(text = this.name.split(":", 1)[0]): number {
    const number = Math.ceil(Number(text));
    if (text !== "" && Number.isSafeInteger(number)) return number;
    throw unreadable(this.key, "It has something else where a number belongs.");
  }

  subject(text = this.name): Subject {
    const subject = parseSubject(text);
    if (subject !== undefined) return subject;
    throw unreadable(this.key, "It names no pull request or branch.");
  }
}

/** Those of `keys` that exist. */
export async function lookUp(redis: Redis, keys: readonly string[]): Promise<OldKey[]> {
  const found = await Promise.all(
    keys.map(async (key) => {
      const [type, leftMs] = await Promise.all([redis.type(key), redis.pttl(key)]);
      return type === "none" || leftMs === -2 ? [] : new OldKey(redis, key, type, leftMs);
    }),
  );
  return found.flat();
}

/** A page at a time. A key may come twice. */
export async function* scanKeys(redis: Redis, isWanted: (kind: string) => boolean): AsyncIterable<OldKey[]> {
  let cursor = "0";
  do {
    const [next, keys] = await redis.scan(cursor, "MATCH", `${PREFIX}*`, "COUNT", KEYS_PER_SCAN);
    yield lookUp(
      redis,
      keys.filter((key) => isWanted(partsOf(key).kind)),
    );
    cursor = next;
  } while (cursor !== "0");
}
