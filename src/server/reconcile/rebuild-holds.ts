import { rebuildRepoRecord, type Mark } from "../../domain/holds/marks.ts";
import { withEarlierApplies } from "../../domain/states/record-lineages.ts";
import type { Subject } from "../../domain/subjects/subject.ts";
import { readHoldMarker } from "../../protocol/holds/marker.ts";
import { ownCommentsSince } from "../github/writes/comments.ts";
import { SUMMARY_TAG, tagOf } from "../publish/comments.ts";
import type { Services, RepoServices } from "../services.ts";

/** A new repository and a new database look alike, so every repository record begins as what GitHub's markers say. */
export async function ensureRepoRecord({ store, app, settings, log, github }: RepoServices): Promise<void> {
  const { id: repositoryId, owner, name } = github.repository;
  if (await store.records.hasRepoRecord(repositoryId)) return;
  await store.locks.exclusively(`rebuild-holds:${repositoryId}`, async () => {
    if (await store.records.hasRepoRecord(repositoryId)) return;
    const repository = `${owner}/${name}`;
    const marked: { pull: number; marks: Mark[] }[] = [];
    for await (const comment of ownCommentsSince(github, await app.createdAt())) {
      if (tagOf(comment) !== SUMMARY_TAG) continue;
      const { pull } = comment;
      const { marks, intact } = readHoldMarker(settings.keys, { repositoryId, pull }, comment.body);
      if (!intact)
        log.error(
          { repository, pull },
          "A hold marker was edited, or signed with a key that is not in PLANLOCK_KEY. Check what this pull request applied.",
        );
      if (marks.length > 0) marked.push({ pull, marks });
    }
    await store.records.adoptRepoRecord(repositoryId, rebuildRepoRecord(marked, Date.now()));
    if (marked.length > 0)
      log.warn(
        { repository, pulls: marked.map(({ pull }) => pull) },
        "The database had no holds, so they were rebuilt from GitHub.",
      );
  });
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
