import { Command } from "../../domain/commands/command.ts";
import { subjectKey, type Subject } from "../../domain/subjects/subject.ts";
import { inBatches, type Database } from "../database/database.ts";
import { checkItemName } from "./record-layouts.ts";
import { parseStored } from "./stored.ts";

/** Commands on their way from a webhook to a record. */
export class Inbox {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Refuses one that its record could not store, which would fail every reconcile from then on. */
  async add(subject: Subject, command: Command): Promise<void> {
    checkItemName("commands", command.id);
    const row = {
      subject: subjectKey(subject),
      id: command.id,
      received_at: Date.now(),
      json: JSON.stringify(command),
    };
    await this.#database.sql
      .insertInto("inbox")
      .values(row)
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }

  /** Oldest first. Leaves out, and deletes, the redelivered commands that the record has answered and dropped. */
  async read(subject: Subject): Promise<Command[]> {
    const rows = await this.#database.sql
      .selectFrom("inbox")
      .leftJoin("forgotten_commands as forgotten", (join) =>
        join.onRef("forgotten.subject", "=", "inbox.subject").onRef("forgotten.id", "=", "inbox.id"),
      )
      .select(["json", "forgotten.id as repeated"])
      .where("inbox.subject", "=", subjectKey(subject))
      .orderBy("received_at")
      .orderBy("inbox.id")
      .execute();
    await this.remove(
      subject,
      rows.flatMap(({ repeated }) => repeated ?? []),
    );
    return rows.flatMap(({ json, repeated }) => (repeated === null ? parseStored(Command, json, "A command") : []));
  }

  async remove(subject: Subject, ids: readonly string[]): Promise<void> {
    const ofSubject = this.#database.sql.deleteFrom("inbox").where("subject", "=", subjectKey(subject));
    for (const batch of inBatches(ids)) await ofSubject.where("id", "in", batch).execute();
  }

  /** Notes the commands that a record has dropped, for as long as the record lasts. */
  async forget(subject: Subject, ids: readonly string[]): Promise<void> {
    for (const batch of inBatches(ids)) {
      await this.#database.sql
        .insertInto("forgotten_commands")
        .values(batch.map((id) => ({ subject: subjectKey(subject), id })))
        .onConflict((conflict) => conflict.doNothing())
        .execute();
    }
  }
}
