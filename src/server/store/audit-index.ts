import { sql } from "kysely";
import { ApplyOutcome, applyStepOf } from "../../domain/audit/applies.ts";
import type { AuditEvent } from "../../domain/audit/audit.ts";
import { groupBy } from "../../domain/collections/group-by.ts";
import { inBatches, type Database } from "../database/database.ts";
import type { Tables } from "../database/tables.ts";
import { fileApplies, type Apply } from "./audit-applies.ts";
import { keyOf, NO_STACK, POSITIONS_PER_BLOCK, wholeTime, type Topic } from "./audit-keys.ts";
import { entryOf, type StoredLine } from "./audit-lines.ts";
import { fileStacks } from "./audit-stacks.ts";

// Writes what is derived from the log's lines, in the transaction that stores those lines.

type Row = Tables["audit_index"];

/** Undefined stands for anyone. */
function peopleOf(events: readonly (AuditEvent | undefined)[]): (string | undefined)[] {
  const logins = events.flatMap((event) => [event?.actor, ...(event?.approvers ?? [])]);
  return [...new Set([undefined, ...logins.map((login) => login?.toLowerCase())])];
}

async function fileTimes(
  database: Database,
  repositoryId: number,
  entries: readonly { position: number; event: AuditEvent }[],
): Promise<void> {
  const blocks = groupBy(entries, ({ position }) => String(Math.floor(position / POSITIONS_PER_BLOCK)));
  const widened = (column: "earliest" | "latest", beyond: "<" | ">") => {
    const [given, stored] = [sql.ref(`excluded.${column}`), sql.ref(`audit_times.${column}`)];
    return sql<number>`case when ${given} ${sql.raw(beyond)} ${stored} then ${given} else ${stored} end`;
  };
  for (const [block, within] of blocks) {
    const times = within.map(({ event }) => wholeTime(event.at));
    await database.sql
      .insertInto("audit_times")
      .values({
        repository_id: repositoryId,
        block: Number(block),
        earliest: Math.min(...times),
        latest: Math.max(...times),
      })
      .onConflict((conflict) =>
        conflict
          .columns(["repository_id", "block"])
          .doUpdateSet({ earliest: widened("earliest", "<"), latest: widened("latest", ">") }),
      )
      .execute();
  }
}

async function unfileOutcome(database: Database, repositoryId: number, { row, first }: Apply): Promise<void> {
  const keys = peopleOf([first]).flatMap((person) =>
    ApplyOutcome.options.map((outcome) => keyOf(repositoryId, `outcome ${outcome}`, person)),
  );
  const rows = database.sql.deleteFrom("audit_index").where("repository_id", "=", repositoryId);
  await rows.where("position", "=", row.position).where("by_kind", "in", keys).execute();
}

/** An apply's result names nobody, so it is filed under the people who started and approved that apply. */
export async function indexLines(
  database: Database,
  repositoryId: number,
  lines: readonly StoredLine[],
): Promise<void> {
  const read = lines.map(({ position, line }) => ({ position, event: entryOf(line) }));
  const entries = read.flatMap(({ position, event }) => (event === undefined ? [] : [{ position, event }]));
  const mentions = entries.flatMap(({ position, event: { stackId: name } }) =>
    name === undefined ? [] : [{ position, name }],
  );
  const stacks = await fileStacks(database, repositoryId, mentions);
  const applies = await fileApplies(database, repositoryId, entries);
  await fileTimes(database, repositoryId, entries);

  const rowsOf = (position: number, topic: Topic, event?: AuditEvent, start?: AuditEvent): Row[] => {
    const stack = (event?.stackId === undefined ? undefined : stacks.get(event.stackId)) ?? NO_STACK;
    const [at, pull] = [wholeTime(event?.at ?? 0), event?.pull ?? null];
    return peopleOf([event, start]).map((person) => {
      const key = keyOf(repositoryId, topic, person);
      const byPull = pull === null ? null : keyOf(repositoryId, topic, person, pull);
      const keys = { by_kind: key, by_stack: stack === NO_STACK ? null : key, by_pull: byPull };
      return { repository_id: repositoryId, position, at, stack, ...keys };
    });
  };
  const rows = read.flatMap(({ position, event }) => {
    const step = event && applyStepOf(event);
    return rowsOf(position, event?.kind ?? "unreadable", event, step && applies.get(step.run)?.first);
  });
  for (const apply of applies.values()) {
    if (apply.filed) await unfileOutcome(database, repositoryId, apply);
    rows.push(...rowsOf(apply.row.position, `outcome ${apply.outcome}`, apply.first));
    if (apply.first.kind !== "apply-started")
      rows.push(...rowsOf(apply.row.position, "result without a start", apply.first));
  }
  for (const batch of inBatches(rows)) {
    // Rows are left behind when someone deletes lines by hand, and that must not stop the log.
    const insert = database.sql.insertInto("audit_index").values(batch);
    await insert.onConflict((conflict) => conflict.doNothing()).execute();
  }
}
