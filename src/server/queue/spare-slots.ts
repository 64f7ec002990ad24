import type { Database } from "../database/database.ts";
import { WorkingData } from "../store/working-data.ts";

interface Pool {
  name: string;
  /** Of all its workers. */
  slots: number;
}

/**
 * Background runs, such as drift checks, may take half of a pool's slots, across all repositories, and at least one.
 * This gives back the owner's slots for any other runs, and returns those of `runIds` that have one. A slot that is not
 * renewed lapses.
 */
export function takeSpareSlots(
  database: Database,
  pool: Pool,
  owner: string,
  runIds: readonly string[],
  keepMs: number,
): Promise<string[]> {
  const scope = `spare slots ${pool.name}`;
  return database.exclusive(scope, async (inside) => {
    const data = new WorkingData(inside);
    const [wanted, taken] = [new Set(runIds), new Set<string>()];
    for (const { name: runId, value } of await data.all(scope)) {
      if (value === owner && !wanted.has(runId)) await data.remove(scope, runId);
      else taken.add(runId);
    }
    const limit = Math.max(1, Math.floor(pool.slots / 2));
    for (const runId of runIds) if (taken.size < limit) taken.add(runId);
    const given = runIds.filter((runId) => taken.has(runId));
    for (const runId of given) await data.set(scope, runId, owner, keepMs);
    return given;
  });
}
