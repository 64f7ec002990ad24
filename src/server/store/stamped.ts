import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import { z } from "zod";
import { frozen } from "../../domain/collections/json.ts";
import type { Write } from "./keys.ts";
import { parseStored } from "./stored.ts";

/** Of JSON. In memory the records take two or three times as much. */
const MAX_BYTES = 8 * 1024 * 1024;

/** Answers with each key's stamp and JSON. The JSON is left out where the stamp is the one given for that key. */
export const READ_STAMPED = `
local replies = {}
for i, key in ipairs(KEYS) do
  local stamp = redis.call('HGET', key, 'stamp')
  replies[i] = {stamp, stamp ~= ARGV[i] and redis.call('HGET', key, 'json')}
end
return replies`;

export const StampedReply = z.tuple([z.string().nullable(), z.string().nullable()]);

/** A stamp is random rather than counted, so that a record made after a wipe never passes for an earlier one. */
export interface Stamped<Value> {
  stamp: string;
  value: Value;
}

/**
 * The records of one kind that this process has lately read or written. Redis is still asked for the stamp at every
 * read, so none is ever stale. They are frozen, since every reader gets the same objects.
 */
export class StampedRecords<Value> {
  readonly #schema: z.ZodType<Value>;
  readonly #encode: (value: Value) => string | Buffer;
  readonly #known = new LRUCache<string, Stamped<Value>>({ maxSize: MAX_BYTES });

  constructor(schema: z.ZodType<Value>, encode: (value: Value) => string | Buffer = JSON.stringify) {
    this.#schema = schema;
    this.#encode = encode;
  }

  /** The stamp to give `READ_STAMPED`, and what turns its answer into the record. */
  prepareRead(key: string): { stamp: string; open(reply: z.infer<typeof StampedReply>): Stamped<Value> | undefined } {
    const asked = this.#known.get(key);
    return {
      stamp: asked?.stamp ?? "",
      open: ([stamp, json]) => {
        // A write of this process may have ended while Redis was being asked.
        const known = [asked, this.#known.get(key)].find((each) => each?.stamp === stamp);
        if (known !== undefined || json === null) return known;
        const read = { stamp: stamp ?? "", value: frozen(parseStored(this.#schema, json, key)) };
        if (stamp !== null) this.#known.set(key, read, { size: json.length });
        return read;
      },
    };
  }

  /** `value` must be just what reading its JSON would give. Call `keep` once the write has been run. */
  prepareWrite(key: string, value: Value): { write: Write; keep(): void } {
    const [stamp, json] = [randomUUID(), this.#encode(frozen(value))];
    return {
      write: ["HSET", key, "stamp", stamp, "json", json],
      keep: () => this.#known.set(key, { stamp, value }, { size: json.length }),
    };
  }
}
