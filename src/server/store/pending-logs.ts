import { endsApply, type AuditEvent } from "../../domain/audit/audit.ts";
import type { Database } from "../database/database.ts";

export interface PendingLog {
  runId: string;
  since: number;
}

export function logsForEvidence(event: AuditEvent): PendingLog[] {
  const ids =
    event.kind === "apply-started" ? [event.planId] : endsApply(event.kind) ? [event.planId, event.runId] : [];
  return ids.flatMap((runId) => (runId ? { runId, since: event.at } : []));
}

/**
 * The logs that evidence needs and that would still expire like any other. They are listed with the apply and kept later,
 * so that no apply waits for storage, and a log that a dead worker's successor stores is still caught.
 */
export class PendingLogs {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async add(logs: readonly PendingLog[]): Promise<void> {
    for (const { runId, since } of logs) {
      await this.#database.sql
        .insertInto("pending_logs")
        .values({ run_id: runId, since })
        .onConflict((conflict) => conflict.column("run_id").doUpdateSet({ since }))
        .execute();
    }
  }

  all(): Promise<PendingLog[]> {
    return this.#database.sql
      .selectFrom("pending_logs")
      .select(["run_id as runId", "since"])
      .orderBy("since")
      .execute();
  }

  /** Unless it has changed meanwhile: a late result brings a later log. */
  async remove({ runId, since }: PendingLog): Promise<void> {
    await this.#database.sql
      .deleteFrom("pending_logs")
      .where("run_id", "=", runId)
      .where("since", "=", since)
      .execute();
  }
}
