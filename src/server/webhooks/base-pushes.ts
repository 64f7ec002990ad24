import type { Push } from "../../domain/merges/base-moves.ts";
import { baseSubject, driftSubject } from "../../domain/subjects/subject.ts";
import { changesConfig, dependentsOf } from "../reconcile/base-dependents.ts";
import type { Store } from "../store/store.ts";

/** A branch has moved, or may have. Its own reconcile says which pull requests that concerns. */
export async function recordBranchMove(
  store: Store,
  repositoryId: number,
  { ref, isDefault, push }: { ref: string; isDefault: boolean; push?: Push | undefined },
): Promise<void> {
  const base = baseSubject(repositoryId, ref, isDefault);
  const dependents = await dependentsOf(store, base);
  if (dependents.some(({ kind }) => kind === "pull")) {
    if (push !== undefined) await store.pushes.add(base, push);
    await store.schedule.wake(base);
  }
  for (const subject of dependents)
    if (subject.kind === "merge-queue" || subject.kind === "drift") await store.schedule.wake(subject);
  // Drift gets a schedule from planlock.yml, or gets it back after a wipe. The sweep sees any push that this misses.
  const maySchedule =
    push?.paths === null || changesConfig(push?.paths ?? []) || !(await store.records.hasRepoRecord(repositoryId));
  if (!isDefault || push === undefined || !maySchedule) return;
  await store.pushes.add(driftSubject(repositoryId), push);
  await store.schedule.wake(driftSubject(repositoryId));
}
