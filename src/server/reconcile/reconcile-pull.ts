import { isSame } from "../../domain/collections/json.ts";
import { withCommands } from "../../domain/commands/handle-commands.ts";
import { withReceipt, type Receipt } from "../../domain/commands/receipt.ts";
import { assess } from "../../domain/pulls/assess.ts";
import { decide } from "../../domain/pulls/decide.ts";
import { withInbox, type InboxRead } from "../../domain/pulls/forget-commands.ts";
import type { PullRequestRecord } from "../../domain/pulls/pull-request-record.ts";
import type { RuleContext } from "../../domain/pulls/rule-context.ts";
import { withAnswers } from "../../domain/restores/answered-commands.ts";
import { blockerCounts } from "../../domain/runs/activity.ts";
import type { PullSubject } from "../../domain/subjects/subject.ts";
import { nextWakeTime, rolloutTimes } from "../../domain/subjects/timers.ts";
import { ensureChecked, NotChecked, requireKnown } from "../backup/check.ts";
import { mergedChecks, pullChecks } from "../comments/checks.ts";
import { overviewOf } from "../comments/overview.ts";
import { hasGreenToWithdraw, publishPullChecks, publishUnfinished } from "../publish/checks.ts";
import { answeredBy, Conversation, listComments, SUMMARY_TAG } from "../publish/comments.ts";
import { saveStamp } from "../publish/marker.ts";
import { withdrawingIfSlow, withdrawOutdatedChecks } from "../publish/outdated-checks.ts";
import {
  assessmentBeforeMove,
  progressMarker,
  commentPostponedUntil,
  claimProgressEdit,
} from "../publish/postponed-writes.ts";
import { publishSummary } from "../publish/summary.ts";
import { heartbeatsOf } from "../runs/heartbeats.ts";
import { offerRuns } from "../runs/offers.ts";
import type { RepoServices } from "../services.ts";
import type { Reads } from "../store/recent-reads.ts";
import type { WriteAllowance } from "../budgets/write-budget.ts";
import { transact } from "../transact.ts";
import { confirmFacts } from "./catch-up.ts";
import { acknowledge, postAnswers } from "./command-replies.ts";
import { readPullRequest } from "./pull-reads.ts";
import { enterEarlierApplies } from "./rebuild-holds.ts";

const CROWD_SPREAD_MS = 5000;
/** After this many failed passes, the checks no longer wait for the comment. */
const TRIES_FOR_THE_COMMENT = 5;

/** What a reconcile starts from. */
interface ReconcileInputs {
  inbox: InboxRead;
  allowance: WriteAllowance;
  reacted: string[];
  reads: Reads;
  /** The ids of the commands that GitHub shows an answer to. It is asked only when one is pending. */
  answered: ReadonlySet<string>;
  /** The record as it was found. The reconcile adds what it decided. */
  seen: PullRequestRecord[];
}

async function readInputs(services: RepoServices, subject: PullSubject): Promise<ReconcileInputs> {
  const { store, github } = services;
  await ensureChecked(services);
  await enterEarlierApplies(services, subject);
  const stored = await store.records.record(subject);
  const inbox = { commands: await store.inbox.read(subject), forgottenBefore: stored.forgottenCommands };
  const known = withCommands(stored, inbox.commands);
  const allowance = await services.writeBudget.allowance(github.repository.installationId);
  const reacted = allowance.waitMs > 0 ? [] : await acknowledge(services, known);
  const reads = await readPullRequest(services, subject, known);
  const isAsked = known.commands.some(({ progress, commentId }) => progress.kind === "pending" && commentId !== null);
  const listed = isAsked ? (await listComments(services, subject.number, reads.lists)).listed : [];
  await requireKnown(services, subject.number, stored, listed);
  const answered = new Set(listed.flatMap((comment) => answeredBy(comment) ?? []));
  return { inbox, allowance, reacted, seen: [known], reads, answered };
}

async function decideAndPublish(
  services: RepoServices,
  subject: PullSubject,
  { inbox, allowance, reacted, seen, answered, reads: { facts, lists } }: ReconcileInputs,
): Promise<number | undefined> {
  const { store, settings } = services;
  const publishing = { ...services, facts, lists };
  const heartbeats = await heartbeatsOf(services, subject);
  const now = Date.now();

  const advance = async (
    receipt: Partial<Receipt>,
    arrived?: InboxRead,
  ): Promise<RuleContext & { unserved: string[] }> => {
    const { record, repoRecord } = await transact(
      services,
      subject,
      (records) => {
        const told = withReceipt(withInbox(records.record, arrived), receipt);
        const record = withAnswers(told, arrived === undefined ? new Set() : answered);
        return { ...decide({ ...records, record, facts, heartbeats }, now), before: records.record };
      },
      async (inside, decision) => {
        await saveStamp(inside, subject, decision.before, decision.record);
        await inside.inbox.remove(subject, arrived?.commands.map(({ id }) => id) ?? []);
      },
    );
    return { record, repoRecord, facts, now, unserved: await offerRuns(services, subject, record) };
  };

  const context = await advance({ reacted }, inbox);
  seen.push(context.record);
  // A check that changed just before it was first watched woke nobody, so the facts are compared with webhooks again.
  if (context.record.watchedChecks?.since === now) await confirmFacts(services, facts, { reviews: true });
  const assessment = facts.state === "open" ? assess(context, context.unserved) : undefined;
  await Promise.all([
    store.activity.saveBlockers(subject, assessment && blockerCounts(assessment)),
    store.overviews.save(subject, overviewOf(context, assessment)),
  ]);
  const checks = assessment && pullChecks(assessment);
  const wakeBy = (time: number): number => Math.min(time, nextWakeTime(context.record, settings.leaseMs, now) ?? time);
  const postponedUntil = commentPostponedUntil(context, assessment);
  if (postponedUntil !== undefined) {
    const before = await assessmentBeforeMove(store, subject, context);
    await publishUnfinished(
      publishing,
      (shown, check) => shown[check].level !== "success" || before?.[check] === "success",
    );
    return wakeBy(postponedUntil);
  }
  if (allowance.waitMs > 0 && checks !== undefined && !(await hasGreenToWithdraw(publishing, checks))) {
    // The waits are spread out, or all waiting pull requests would come back for the same write token.
    return wakeBy(now + allowance.waitMs + Math.random() * CROWD_SPREAD_MS);
  }

  let latest = context;
  let conversation: Conversation;
  try {
    conversation = await Conversation.read(services, subject.number, lists);
    await requireKnown(services, subject.number, context.record, lists.comments?.listed ?? []);
    const progress = assessment && progressMarker(context, assessment);
    const shown = conversation.find(SUMMARY_TAG, context.record.summaryCommentId)?.body;
    const onlyProgress = progress !== undefined && shown?.includes(`\n${progress}\n`) === true;
    if (!onlyProgress || (await claimProgressEdit(services, subject, context, allowance))) {
      // The comment goes first, so that whoever sees a finished check finds its plan published and can approve it.
      const summary = await publishSummary(services, conversation, context, assessment, progress);
      if (!isSame(withReceipt(context.record, { summary }), context.record)) latest = await advance({ summary });
    }
  } catch (error) {
    if (error instanceof NotChecked) throw error;
    // A comment that cannot be written must not keep an old green check from being withdrawn.
    await (checks === undefined || (await store.schedule.isFailing(subject, TRIES_FOR_THE_COMMENT))
      ? publishPullChecks(publishing, checks, mergedChecks(context.record))
      : publishUnfinished(publishing, (shown, check) => isSame(shown[check], checks[check])));
    throw error;
  }
  await publishPullChecks(publishing, checks, mergedChecks(context.record));
  const posted = await postAnswers(conversation, context.record);
  if (posted.answered?.length !== 0 || posted.endingReported === true) latest = await advance(posted);
  await conversation.removeRepeats(latest.record.summaryCommentId);
  // An apply is queued only after the comment is written, so only another reconcile can say that its pool has no
  // worker.
  return latest.unserved.some((pool) => !context.unserved.includes(pool))
    ? now
    : nextWakeTime(latest.record, settings.leaseMs, now, assessment && rolloutTimes(context, assessment));
}

/** One reconcile of one pull request. Returns when it next needs one. */
export async function reconcilePull(services: RepoServices, subject: PullSubject): Promise<number | undefined> {
  const { records, recentReads } = services.store;
  try {
    const inputs = await withdrawingIfSlow(services, subject.number, () => readInputs(services, subject));
    const nextAt = await decideAndPublish(services, subject, inputs);
    const { runs, outdatedSince } = await records.record(subject);
    // A result that arrives during this reconcile wakes another, which may still share these reads.
    const isPlanning = [{ runs }, ...inputs.seen].some((record) => record.runs.length > 0) || outdatedSince !== null;
    await (isPlanning ? recentReads.save(subject, inputs.reads) : recentReads.forget(subject));
    return nextAt;
  } catch (error) {
    await recentReads.forget(subject);
    await withdrawOutdatedChecks(services, subject.number);
    throw error;
  }
}
