import { withEarlierApplies } from "../../domain/states/record-lineages.ts";
import type { Subject } from "../../domain/subjects/subject.ts";
import { ensureChecked } from "../backup/check.ts";
import type { Services, RepoServices } from "../services.ts";

/** For work that must go on while GitHub is down, such as a freeze. A repository's first check makes its record. */
export async function ensureRepoRecord(services: RepoServices): Promise<void> {
  if (!(await services.store.records.hasRepoRecord(services.github.repository.id))) await ensureChecked(services);
}

/** Once for each repository record, so that a stack which was applied before it recorded lineages is never created again. */
export async function enterEarlierApplies({ store }: Services, subject: Subject): Promise<void> {
  if ((await store.records.repoRecord(subject.repositoryId))?.knowsEarlierApplies) return;
  const versions = await store.versions.latest(subject.repositoryId);
  await store.records.transact(subject, ({ record, repoRecord }) => ({
    record,
    repoRecord: withEarlierApplies(repoRecord, versions),
    audit: [],
  }));
}
