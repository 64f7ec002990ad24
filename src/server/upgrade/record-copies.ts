import { z } from "zod";
import { isSame } from "../../domain/collections/json.ts";
import { RepositoryRecord } from "../../domain/holds/repository-record.ts";
import { ChangeList } from "../../domain/plans/changes.ts";
import { plansOf } from "../../domain/plans/entry.ts";
import { subjectKey, type SubjectKind, type SubjectOf } from "../../domain/subjects/subject.ts";
import { hasEnded, type RecordOf } from "../../domain/subjects/subject-record.ts";
import type { Database } from "../database/database.ts";
import { Inbox } from "../store/inbox.ts";
import { RecordCache } from "../store/record-cache.ts";
import { LAYOUTS, REPOSITORY_LAYOUT, type Layout } from "../store/record-layouts.ts";
import { RecordRows } from "../store/record-rows.ts";
import { StoredRecord } from "../store/stored-record.ts";
import { Watches } from "../store/watches.ts";
import { rowCopy, type Copy, type Reader } from "./copy.ts";
import { fromStored, RedisRecord } from "./record-format.ts";
import { keyOf, lookUp, type OldKey } from "./redis-keys.ts";
import { wrongType } from "./refusals.ts";

/** Redis dropped a record this long after it ended. */
const KEPT_ENDED_MS = 30 * 24 * 60 * 60 * 1000;
/** Begins the field for a command that the record has answered and dropped. */
const FORGOTTEN = "command:";

/** Each has a cache of its own, so that what is compared has come from the database. */
function rowsOf<Value extends object>(
  database: Database,
  layout: Layout<Value>,
  key: string,
  repositoryId: number,
): StoredRecord<Value> {
  return new StoredRecord(new RecordRows(database, key, repositoryId), new RecordCache(layout));
}

function subjectCopy<Kind extends SubjectKind>(subject: SubjectOf<Kind>, record: RecordOf<Kind>, old: OldKey) {
  const [kind, key]: [Kind, string] = [subject.kind, subjectKey(subject)];
  const rows = (database: Database) => rowsOf(database, LAYOUTS[kind], key, subject.repositoryId);
  return {
    isStored: async (database: Database) => isSame((await rows(database).read()).value, record),
    async store(database: Database) {
      const own = rows(database);
      await own.write(await own.read(), record, hasEnded(record));
      await new Watches(database).save(subject, record);
      if (old.expiresAt === null || !hasEnded(record)) return;
      const ended = database.sql.updateTable("records").set({ ended_at: old.expiresAt - KEPT_ENDED_MS });
      await ended.where("key", "=", key).execute();
    },
  };
}

function forgottenCopy(old: OldKey, ids: readonly string[]): Copy {
  return {
    bytes: ids.join("").length,
    async isStored({ sql }) {
      const rows = await sql.selectFrom("forgotten_commands").select("id").where("subject", "=", old.name).execute();
      const stored = new Set(rows.map(({ id }) => id));
      return ids.every((id) => stored.has(id));
    },
    store: (database) => new Inbox(database).forget(old.subject(), ids),
  };
}

/** A plan's changes belong to the record that has the plan. Any others were left behind, and nothing shows them. */
async function* changesCopies(record: OldKey, planIds: readonly string[]): AsyncIterable<Copy> {
  const keys = planIds.map((id) => keyOf("changes", id));
  for (const old of await lookUp(record.redis, keys)) {
    if (old.type !== "string") throw wrongType(old, "string");
    const json = await old.text();
    if (json === null) continue;
    old.parse(ChangeList.extend({ v: z.literal(1) }), json);
    yield rowCopy("plan_changes", { plan_id: old.name }, { subject: record.name, json });
  }
}

export const subjectRecords: Reader = {
  type: "hash",
  async *copies(old) {
    const fields = new Map(await old.fields());
    if (fields.size === 0) return;
    const [subject, json] = [old.subject(), fields.get("json") ?? ""];
    const record = fromStored(subject.kind, old.parse(RedisRecord, json, "Its field `json`"));
    yield { bytes: json.length, ...subjectCopy(subject, record, old) };
    const forgotten = [...fields.keys()].filter((field) => field.startsWith(FORGOTTEN));
    const ids = forgotten.map((field) => field.slice(FORGOTTEN.length));
    if (ids.length > 0) yield forgottenCopy(old, ids);
    const planIds = "entries" in record ? plansOf(record).map(({ id }) => id) : [];
    yield* changesCopies(old, planIds);
  },
};

/** Undefined if the key has gone. */
export async function readRepoRecord(old: OldKey): Promise<RepositoryRecord | undefined> {
  const fields = new Map(await old.fields());
  return fields.size === 0 ? undefined : old.parse(RepositoryRecord, fields.get("json") ?? "", "Its field `json`");
}

export const repositoryRecords: Reader = {
  type: "hash",
  async *copies(old) {
    const [id, record] = [old.number(), await readRepoRecord(old)];
    if (record === undefined) return;
    const rows = (database: Database) => rowsOf(database, REPOSITORY_LAYOUT, `${id}:repository`, id);
    yield {
      bytes: JSON.stringify(record).length,
      isStored: async (database) => isSame((await rows(database).read()).value, record),
      async store(database) {
        const own = rows(database);
        await own.write(await own.read(), record, false);
      },
    };
  },
};
