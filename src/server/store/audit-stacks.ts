import { inBatches, type Database } from "../database/database.ts";
import type { Tables } from "../database/tables.ts";
import { digestOf, NO_STACK, storable } from "./audit-keys.ts";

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
      const named = { repository_id: repositoryId, digest: digestOf(repositoryId, name), name: storable(name) };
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
        conflict.column("digest").doUpdateSet(({ ref }) => ({ last_position: ref("excluded.last_position") })),
      )
      .execute();
  }
  return new Map([...stacks].map(([name, { id }]) => [name, id]));
}
