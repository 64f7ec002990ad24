import { sql } from "kysely";
import type { Keyring } from "../../config/environment/keyring.ts";
import type { Database } from "../database/database.ts";
import type { Tables } from "../database/tables.ts";
import type { OldKey } from "./redis-keys.ts";

/** Something that has been read from Redis, and how the database keeps it. */
export interface Copy {
  /** Roughly how much memory it takes. */
  bytes: number;
  /** For a value that is too large to hold. Its functions read Redis, and so must not be called in a transaction. */
  streams?: true;
  /** Reads it back, and compares. */
  isStored(database: Database): Promise<boolean>;
  /** Replaces whatever the database has in its place. */
  store(database: Database, keys: Keyring): Promise<void>;
}

/** How the keys of one kind are imported. */
export interface Reader {
  type: "string" | "hash" | "list" | "zset" | "stream";
  /** Its values are copied whatever they hold. */
  isOpaque?: true;
  copies(key: OldKey): AsyncIterable<Copy>;
}

/** True if it differed. */
export async function storeIfDifferent(copy: Copy, database: Database, keys: Keyring): Promise<boolean> {
  if (await copy.isStored(database)) return false;
  await copy.store(database, keys);
  return true;
}

/** A row, by its primary key. `times` are counted from now, so they differ a little at each reading, and are not compared. */
export function rowCopy<Table extends keyof Tables>(
  table: Table,
  primaryKey: Partial<Tables[Table]>,
  values: Partial<Tables[Table]>,
  times: Partial<Tables[Table]> = {},
): Copy {
  const equal = (columns: object) => Object.entries(columns).map(([name, value]) => sql`${sql.ref(name)} = ${value}`);
  const names = (columns: object) => sql.join(Object.keys(columns).map((name) => sql.ref(name)));
  return {
    bytes: Object.values(values).join("").length,
    async isStored(database) {
      const found = sql<Record<string, unknown>>`select ${names(values)} from ${sql.table(table)}
        where ${sql.join(equal(primaryKey), sql` and `)}`;
      const [row] = (await found.execute(database.sql)).rows;
      return row !== undefined && Object.entries(values).every(([name, value]) => row[name] === value);
    },
    async store(database) {
      const row = { ...primaryKey, ...values, ...times };
      await sql`insert into ${sql.table(table)} (${names(row)}) values (${sql.join(Object.values(row))})
        on conflict (${names(primaryKey)}) do update set ${sql.join(equal({ ...values, ...times }))}`.execute(
        database.sql,
      );
    },
  };
}

/** For a kind whose keys are strings. */
export function eachText(copy: (key: OldKey, text: string) => Copy): Reader {
  return {
    type: "string",
    async *copies(key) {
      const text = await key.text();
      if (text !== null) yield copy(key, text);
    },
  };
}

/** For a kind whose keys are hashes, with a row for each field. */
export function eachField(copy: (key: OldKey, field: string, text: string) => Copy): Reader {
  return {
    type: "hash",
    async *copies(key) {
      for (const [field, text] of await key.fields()) yield copy(key, field, text);
    },
  };
}

/** For a kind whose keys are sorted sets. */
export function eachMember(copy: (key: OldKey, member: string, score: number) => Copy): Reader {
  return {
    type: "zset",
    async *copies(key) {
      for (const [member, score] of await key.scored()) yield copy(key, member, score);
    },
  };
}

/** For a kind whose keys are lists that grow at their end, or with `newestFirst`, at their start. Counts from 1. */
export function eachItem(copy: (key: OldKey, text: string, serial: number) => Copy, newestFirst = false): Reader {
  return {
    type: "list",
    async *copies(key) {
      const items = await key.redis.lrange(key.key, 0, -1);
      yield* (newestFirst ? items.toReversed() : items).map((text, index) => copy(key, text, index + 1));
    },
  };
}
