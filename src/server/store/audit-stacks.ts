import { stacksNamed } from "../../domain/audit/audit-filter.ts";
import { inBatches, type Database } from "../database/database.ts";
import type { Tables } from "../database/tables.ts";
import { digestOf, NO_STACK } from "./audit-keys.ts";
import type { Range } from "./audit-ranges.ts";

export interface StackSet {
  ids: number[];
  /** Its byte number `id`, counting from 1, is 1 for each of them. */
  mask: Buffer;
  /** All their entries are within it. */
  range: Range;
}

export type NoStack = { why: "no-match"; known: string[] } | { why: "too-costly" };

/** Among the stacks that the log names. */
export async function chooseStacks(
  { sql }: Database,
  repositoryId: number,
  typed: string,
): Promise<StackSet | NoStack> {
  const stacks = sql.selectFrom("audit_stacks").select(["id", "name", "first_position", "last_position"]);
  const all = await stacks.where("repository_id", "=", repositoryId).execute();
  const known = all.map(({ name }) => name);
  const names = stacksNamed(typed, known);
  if (names === "too-costly") return { why: names };
  const chosen = all.filter(({ name }) => names.has(name));
  if (chosen.length === 0) return { why: "no-match", known };
  const ids = chosen.map(({ id }) => id);
  const mask = Buffer.alloc(ids.reduce((highest, id) => Math.max(highest, id)));
  const range = { low: Infinity, high: 0 };
  for (const { id, first_position, last_position } of chosen) {
    mask[id - 1] = 1;
    [range.low, range.high] = [Math.min(range.low, first_position), Math.max(range.high, last_position)];
  }
  return { ids, mask, range };
}

/** Gives each name's id. Ids count up from 1, so that a set of them is small as a mask. */
export async function fileStacks(
  { sql }: Database,
  repositoryId: number,
  mentions: readonly { position: number; name: string }[],
): Promise<Map<string, number>> {
  const stacks = new Map<string, Tables["audit_stacks"]>();
  for (const { position, name } of mentions) {
    const known = stacks.get(name);
    if (known !== undefined) known.last_position = position;
    else {
      const named = { repository_id: repositoryId, digest: digestOf(repositoryId, name), name };
      stacks.set(name, { ...named, id: NO_STACK, first_position: position, last_position: position });
    }
  }
  for (const batch of inBatches([...stacks.values()])) {
    const digests = batch.map(({ digest }) => digest);
    const stored = await sql
      .selectFrom("audit_stacks")
      .select(["digest", "id"])
      .where("digest", "in", digests)
      .execute();
    const ids = new Map(stored.map(({ digest, id }) => [digest, id]));
    const highest = sql.selectFrom("audit_stacks").select("id").where("repository_id", "=", repositoryId);
    const taken = ids.size < batch.length ? await highest.orderBy("id", "desc").limit(1).executeTakeFirst() : undefined;
    let lastId = taken?.id ?? NO_STACK;
    for (const stack of batch) stack.id = ids.get(stack.digest) ?? ++lastId;
    await sql
      .insertInto("audit_stacks")
      .values(batch)
      .onConflict((conflict) =>
        conflict.column("digest").doUpdateSet((row) => ({ last_position: row.ref("excluded.last_position") })),
      )
      .execute();
  }
  return new Map([...stacks].map(([name, { id }]) => [name, id]));
}
