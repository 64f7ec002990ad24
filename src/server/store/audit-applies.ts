import { applyStepOf, type ApplyOutcome } from "../../domain/audit/applies.ts";
import type { AuditEvent } from "../../domain/audit/audit.ts";
import { inBatches, type Database } from "../database/database.ts";
import type { Tables } from "../database/tables.ts";
import { digestOf } from "./audit-keys.ts";
import { entriesAt } from "./audit-lines.ts";

export interface Apply {
  row: Tables["audit_applies"];
  first: AuditEvent;
  outcome: ApplyOutcome;
  /** It is in the index already, under an earlier outcome. */
  filed: boolean;
}

/** In the order of `positions`. */
export async function appliesAt(
  { sql }: Database,
  repositoryId: number,
  positions: readonly number[],
): Promise<Tables["audit_applies"][]> {
  const applies = sql.selectFrom("audit_applies").selectAll().where("repository_id", "=", repositoryId);
  const rows = new Map<number, Tables["audit_applies"]>();
  for (const batch of inBatches(positions))
    for (const row of await applies.where("position", "in", batch).execute()) rows.set(row.position, row);
  return positions.flatMap((position) => rows.get(position) ?? []);
}

export async function positionOfApply(
  { sql }: Database,
  repositoryId: number,
  runOrPlan: string,
): Promise<number | undefined> {
  const digest = digestOf(repositoryId, runOrPlan);
  const applies = sql.selectFrom("audit_applies").select("position");
  return (await applies.where((row) => row.or({ run: digest, plan: digest })).executeTakeFirst())?.position;
}

/** The stored applies of these runs, each with its first entry. */
async function appliesOfRuns(
  database: Database,
  repositoryId: number,
  runs: readonly string[],
): Promise<Map<string, { row: Tables["audit_applies"]; first: AuditEvent | undefined }>> {
  const found = new Map<string, { row: Tables["audit_applies"]; first: AuditEvent | undefined }>();
  for (const batch of inBatches([...new Set(runs)])) {
    const runOf = new Map(batch.map((run) => [digestOf(repositoryId, run), run]));
    const applies = database.sql.selectFrom("audit_applies").selectAll();
    const rows = await applies.where("run", "in", [...runOf.keys()]).execute();
    const positions = rows.map(({ position }) => position);
    const firsts = await entriesAt(database, repositoryId, positions);
    for (const row of rows) found.set(runOf.get(row.run) ?? "", { row, first: firsts.get(row.position) });
  }
  return found;
}

/** Joins each start and result to its apply. Gives the applies that changed, by their runs. */
export async function fileApplies(
  database: Database,
  repositoryId: number,
  entries: readonly { position: number; event: AuditEvent }[],
): Promise<Map<string, Apply>> {
  const steps = entries.flatMap(({ position, event }) => {
    const step = applyStepOf(event);
    return step === undefined ? [] : [{ ...step, position, event }];
  });
  const runs = steps.map(({ run }) => run);
  const stored = await appliesOfRuns(database, repositoryId, runs);
  const applies = new Map<string, Apply>();
  for (const { run, outcome, position, event } of steps) {
    const earlier = applies.get(run) ?? stored.get(run);
    const ids = {
      run: digestOf(repositoryId, run),
      plan: event.planId === undefined ? null : digestOf(repositoryId, event.planId),
    };
    const row = earlier?.row ?? { repository_id: repositoryId, position, ...ids, last_position: position, results: 0 };
    // A line that is adopted for the second time was counted already.
    if (outcome !== "running" && (earlier === undefined || position > row.last_position)) row.results += 1;
    row.last_position = Math.max(position, row.last_position);
    applies.set(run, { row, first: earlier?.first ?? event, outcome, filed: stored.has(run) });
  }
  for (const batch of inBatches([...applies.values()].map(({ row }) => row))) {
    await database.sql
      .insertInto("audit_applies")
      .values(batch)
      .onConflict((conflict) =>
        conflict.columns(["repository_id", "position"]).doUpdateSet((row) => ({
          run: row.ref("excluded.run"),
          last_position: row.ref("excluded.last_position"),
          results: row.ref("excluded.results"),
        })),
      )
      .execute();
  }
  return applies;
}
