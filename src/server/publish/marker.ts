import type { PullRequestRecord } from "../../domain/pulls/pull-request-record.ts";
import type { PullSubject } from "../../domain/subjects/subject.ts";
import { holdMarker, withHoldMarker } from "../../protocol/holds/marker.ts";
import { NotChecked, requireChecked } from "../backup/check.ts";
import { endAsRepeated, noteStart } from "../backup/start-notes.ts";
import { GitHubPaused, statusOf, unless } from "../github/client/failures.ts";
import type { RepoServices, Services } from "../services.ts";
import type { Lists } from "../store/recent-reads.ts";
import type { Store } from "../store/store.ts";
import { Conversation, SUMMARY_TAG, untagged } from "./comments.ts";

/** Inside the transaction of a decision. `before` is the record that it was made from. */
export async function saveStamp(
  inside: Store,
  { repositoryId }: PullSubject,
  before: PullRequestRecord,
  { marker }: PullRequestRecord,
): Promise<void> {
  await requireChecked(inside, repositoryId);
  if (marker !== undefined && marker.stamp !== before.marker?.stamp)
    await inside.markerStamps.add(repositoryId, [marker]);
}

export function markerLine({ settings }: Services, subject: PullSubject, { marker }: PullRequestRecord): string {
  if (marker === undefined) throw new Error("A summary can be written only after a decision.");
  return holdMarker(settings.keys, { repositoryId: subject.repositoryId, pull: subject.number }, marker);
}

/**
 * While applies can start, both their starts and the reconcile write the marker. They take turns, and each writes the
 * latest, so that none takes away the record of a start.
 */
export function withLatestRecord<Result>(
  { store }: Services,
  subject: PullSubject,
  write: (latest: PullRequestRecord) => Promise<Result>,
): Promise<Result> {
  return store.locks.exclusively(`summary:${subject.repositoryId}:${subject.number}`, async () => {
    const latest = await store.transaction(subject.repositoryId, async (inside) => {
      await requireChecked(inside, subject.repositoryId);
      return inside.records.record(subject);
    });
    return write(latest);
  });
}

/** A rate limit, or a locked conversation. Asking again would not help. */
function isRefusal(error: unknown): boolean {
  return error instanceof GitHubPaused || statusOf(error) === 403 || statusOf(error) === 429;
}

/**
 * Comes between an apply's start in the database and the answer to its worker. Without it, a backup from just before
 * the start would look like a server that crashed then, and the apply would be started again.
 *
 * The start is noted in Redis and in the marker, and this throws unless one of the two has it. So the marker is left to
 * the next edit when writes are scarce or refused: a limit on comments must not stop a rollout halfway.
 */
export async function markStart(
  services: RepoServices,
  subject: PullSubject,
  runId: string,
  lists: Lists,
): Promise<void> {
  const { store, writeBudget, github } = services;
  const run = await store.records.run(subject, runId);
  if (run?.task.kind !== "apply" || run.lease === null) throw new NotChecked();
  const note = await noteStart(services, run.task.planId, run.lease);
  if (note === "again") return endAsRepeated(services, subject, { runId, lease: run.lease });
  const { waitMs, spare } = await writeBudget.allowance(github.repository.installationId);
  if (note === "first" && (waitMs > 0 || !spare)) return;
  await withLatestRecord(services, subject, async (latest) => {
    // A failover may have lost the start already, with another server quick enough to check the standby.
    if (!latest.runs.some(({ id, phase }) => id === runId && phase === "started")) throw new NotChecked();
    const conversation = await Conversation.read(services, subject.number, lists);
    const known = conversation.find(SUMMARY_TAG, latest.summaryCommentId);
    const text = known === undefined ? "" : untagged(known);
    // It has been deleted, or an edit that got no answer leaves its text in doubt.
    if (text === "") await store.schedule.wake(subject);
    const listed = lists.comments?.listed.find(({ id }) => id === known?.id);
    const marked = withHoldMarker(text || (listed ? untagged(listed) : ""), markerLine(services, subject, latest));
    const written = conversation.keepCurrent(SUMMARY_TAG, latest.summaryCommentId, marked.trim());
    await (note === "first" ? unless(isRefusal, written) : written);
  });
}
