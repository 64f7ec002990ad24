import { sql } from "kysely";
import { z } from "zod";
import type { Keyring } from "../../config/environment/keyring.ts";
import { ChangeList } from "../../domain/plans/changes.ts";
import { RecordedOutputs } from "../../domain/runs/outcome.ts";
import type { Stack } from "../../domain/stacks/stack.ts";
import { subjectKey, type Subject } from "../../domain/subjects/subject.ts";
import { seal, unseal } from "../../protocol/artifacts/seal.ts";
import { inBatches, type Database } from "../database/database.ts";
import { removeRows } from "./busy-rows.ts";
import { parseStored } from "./stored.ts";

const StoredChanges = ChangeList.extend({ v: z.literal(1) });
const Withheld = z.object({ v: z.literal(1), secrets: z.array(z.string()), marks: z.array(z.string()) });

function secretsOf({ settings: { env, planEnv, applyEnv, secretVars } }: Stack): string[] {
  return [...new Set([env, planEnv, applyEnv, secretVars].flatMap((names) => Object.values(names)))];
}

/** What runs leave behind that is too large or too private for a record. It is written with the result that it came in. */
export class RunResults {
  readonly #database: Database;
  readonly #keys: Keyring;

  constructor(database: Database, keys: Keyring) {
    this.#database = database;
    this.#keys = keys;
  }

  /** They last while the subject's record shows the plan. */
  async saveChanges(subject: Subject, planId: string, changes: ChangeList): Promise<void> {
    const row = { plan_id: planId, subject: subjectKey(subject), json: JSON.stringify({ v: 1, ...changes }) };
    await this.#database.sql
      .insertInto("plan_changes")
      .values(row)
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }

  async changes(planIds: readonly string[]): Promise<Map<string, ChangeList>> {
    const [found, all] = [new Map<string, ChangeList>(), this.#database.sql.selectFrom("plan_changes")];
    for (const batch of inBatches(planIds)) {
      for (const row of await all.select(["plan_id", "json"]).where("plan_id", "in", batch).execute())
        found.set(row.plan_id, parseStored(StoredChanges, row.json, "A plan's list of changes"));
    }
    return found;
  }

  async dropChanges(planIds: readonly string[]): Promise<void> {
    for (const batch of inBatches(planIds))
      await this.#database.sql.deleteFrom("plan_changes").where("plan_id", "in", batch).execute();
  }

  /** Outputs are values, so they are stored encrypted. */
  async saveOutputs(repositoryId: number, state: string, outputs: RecordedOutputs): Promise<void> {
    const sealed = this.#seal(`outputs:${repositoryId}:${state}`, outputs);
    await this.#database.sql
      .insertInto("outputs")
      .values({ repository_id: repositoryId, state, sealed })
      .onConflict((conflict) => conflict.columns(["repository_id", "state"]).doUpdateSet({ sealed }))
      .execute();
  }

  async outputs(repositoryId: number): Promise<RecordedOutputs[]> {
    const all = this.#database.sql.selectFrom("outputs").select(["state", "sealed"]);
    return (await all.where("repository_id", "=", repositoryId).execute()).map(({ state, sealed }) => {
      const outputs = this.#unseal(`outputs:${repositoryId}:${state}`, sealed);
      if (outputs === undefined)
        throw new Error("No key in PLANLOCK_KEY opens the recorded outputs. Add the older key to its list.");
      return outputs;
    });
  }

  /** The next apply replaces a stack's outputs, so evidence has a copy of its own. */
  async saveApplyOutputs(repositoryId: number, runId: string, outputs: RecordedOutputs, keepMs: number): Promise<void> {
    const sealed = this.#seal(`apply-outputs:${repositoryId}:${runId}`, outputs);
    await this.#database.sql
      .insertInto("apply_outputs")
      .values({ run_id: runId, sealed, expires_at: Date.now() + keepMs })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }

  async applyOutputs(repositoryId: number, runId: string): Promise<RecordedOutputs | "unreadable" | undefined> {
    const kept = this.#database.sql.selectFrom("apply_outputs").select("sealed").where("expires_at", ">", Date.now());
    const row = await kept.where("run_id", "=", runId).executeTakeFirst();
    return row && (this.#unseal(`apply-outputs:${repositoryId}:${runId}`, row.sealed) ?? "unreadable");
  }

  async saveWithheld(repositoryId: number, stack: Stack, marks: readonly string[]): Promise<void> {
    const json = JSON.stringify({ v: 1, secrets: secretsOf(stack), marks });
    await this.#database.sql
      .insertInto("withheld")
      .values({ repository_id: repositoryId, state: stack.state, json })
      .onConflict((conflict) => conflict.columns(["repository_id", "state"]).doUpdateSet({ json }))
      .execute();
  }

  /** Marks lapse when the stack gives up a secret, or a value that was moved to `vars` could never be passed on. */
  async withheld(repositoryId: number, stack: Stack): Promise<string[]> {
    const all = this.#database.sql.selectFrom("withheld").select("json").where("repository_id", "=", repositoryId);
    const row = await all.where("state", "=", stack.state).executeTakeFirst();
    if (row === undefined) return [];
    const { secrets, marks } = parseStored(Withheld, row.json, "A stack's withheld outputs");
    return secrets.every((name) => secretsOf(stack).includes(name)) ? marks : [];
  }

  prune(now: number): Promise<void> {
    return removeRows(this.#database, "apply_outputs", ["run_id"], sql`expires_at <= ${now}`);
  }

  #seal(context: string, outputs: RecordedOutputs): string {
    return seal(this.#keys, context, Buffer.from(JSON.stringify(outputs))).toString("base64");
  }

  #unseal(context: string, sealed: string): RecordedOutputs | undefined {
    const plain = unseal(this.#keys, context, Buffer.from(sealed, "base64"));
    return plain && parseStored(RecordedOutputs, plain.toString(), "A stack's outputs");
  }
}
