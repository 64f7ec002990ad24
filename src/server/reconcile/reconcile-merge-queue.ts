import { assessMergeQueue, decideMergeQueue, type MergeQueueFacts } from "../../domain/merges/merge-queue.ts";
import type { PullRequestRecord } from "../../domain/pulls/pull-request-record.ts";
import type { MergeQueueSubject } from "../../domain/subjects/subject.ts";
import { nextRunTime } from "../../domain/subjects/timers.ts";
import { mergeQueueChecks } from "../comments/checks.ts";
import { branchTip } from "../github/reads/branches.ts";
import { publishMergeQueueChecks } from "../publish/checks.ts";
import { heartbeatsOf } from "../runs/heartbeats.ts";
import { offerRuns } from "../runs/offers.ts";
import type { RepoServices } from "../services.ts";
import { transact } from "../transact.ts";
import { confirmTip, currentTip, currentDefaultBranch } from "./catch-up.ts";

/** A branch that was announced counts as there until a webhook says that it is gone, whatever a read shows. */
async function isInQueue({ store, github }: RepoServices, { head, headRef }: MergeQueueSubject): Promise<boolean> {
  const announcements = await store.announcements.about(github.repository.id, undefined, [headRef]);
  const announced = announcements.some((said) => said.kind === "commit" && said.commit === head);
  const left = announcements.some((said) => said.kind === "push" && said.before === head);
  return (announced && !left) || (await branchTip(github, headRef)) === head;
}

/** A commit that has landed is on the base branch, where its checks must stay as they were. */
async function readMergeQueue(
  services: RepoServices,
  subject: MergeQueueSubject,
): Promise<MergeQueueFacts & { defaultBranch: string }> {
  const { ancestry, github } = services;
  const { head, baseRef } = subject;
  const inQueue = await isInQueue(services, subject);
  const { defaultBranch, tip: defaultTip } = await currentDefaultBranch(services);
  const base = baseRef === defaultBranch ? defaultTip : ((await currentTip(services, baseRef)) ?? head);
  const landed = inQueue && (await ancestry.descends(github, base, head));
  if (landed === undefined) throw new Error("GitHub does not show the merge queue's commit.");
  const queued = inQueue && !landed;
  return { queued, head, baseRef, base, defaultBranch, defaultTip, limits: github.admission.limits };
}

/** One reconcile of a merge queue's commit. Returns when it next needs one. */
export async function reconcileMergeQueue(
  services: RepoServices,
  subject: MergeQueueSubject,
): Promise<number | undefined> {
  const { store, settings } = services;
  const facts = await readMergeQueue(services, subject);
  const heartbeats = await heartbeatsOf(services, subject);
  const now = Date.now();
  const decision = await transact(services, subject, (records) =>
    decideMergeQueue({ ...records, facts, heartbeats }, now),
  );
  if (decision.record.ended) return undefined;
  await offerRuns(services, subject, decision.record);

  const pulls = new Map<number, PullRequestRecord>();
  for (const open of await store.watches.watching(subject.repositoryId)) {
    if (open.kind === "pull") pulls.set(open.number, await store.records.record(open));
  }
  // A pull request that merged meanwhile is no longer among them, and its commit would look unapplied.
  if (facts.baseRef !== facts.defaultBranch) await confirmTip(services, facts.baseRef, facts.base);
  await confirmTip(services, facts.defaultBranch, facts.defaultTip);
  await publishMergeQueueChecks(services, subject, mergeQueueChecks(assessMergeQueue(decision, facts, pulls)));
  return nextRunTime(decision.record, settings.leaseMs, now);
}
