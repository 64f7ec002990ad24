import { blockerCounts } from "../core/activity.ts";
import { assess, type Assessment } from "../core/assess.ts";
import { decide } from "../core/decide.ts";
import type { Docket } from "../core/docket.ts";
import { lookups } from "../core/lookups.ts";
import { withReceipt, type Receipt } from "../core/receipt.ts";
import type { Situation } from "../core/situation.ts";
import { withCommands } from "../core/steps/commands.ts";
import type { Subject } from "../core/subject.ts";
import { nextLook, rolloutTimes } from "../core/timers.ts";
import type { RepositoryApi } from "../github/app.ts";
import { react } from "../github/comments.ts";
import { readFacts } from "../github/pulls.ts";
import { answerText, mergeWarning } from "../views/answers.ts";
import { boardOf } from "../views/board.ts";
import { pullChecks } from "../views/checks.ts";
import { Conversation } from "./comments.ts";
import { publishPullChecks, withdrawApplyCheck } from "./publish-checks.ts";
import { publishSummary } from "./publish-summary.ts";
import type { Services } from "./services.ts";
import { offerRuns, transact } from "./transact.ts";

const QUIET_MS = 10_000;

async function acknowledge(github: RepositoryApi, docket: Docket): Promise<string[]> {
  const fresh = docket.commands.filter(({ reacted }) => !reacted);
  for (const { commentId } of fresh) if (commentId !== null) await react(github, commentId);
  return fresh.map(({ id }) => id);
}

/**
 * Each merge makes every open pull request look for its stacks again, and most find nothing new. Saying so on each
 * would use up GitHub's hourly writes. So for a moment only a green `planlock/apply`, which lets it merge, is withdrawn.
 */
function quietUntil({ docket, now }: Situation, assessment: Assessment | undefined): number | undefined {
  const baseMoved = assessment?.discovering === true && docket.discovery?.revision === docket.revision?.serial;
  const until = (docket.outdatedSince ?? 0) + QUIET_MS;
  const owesAnswer = docket.commands.some(({ progress }) => progress.kind === "answering");
  return baseMoved && !owesAnswer && now < until ? until : undefined;
}

async function postAnswers(conversation: Conversation, docket: Docket): Promise<Partial<Receipt>> {
  const answered: string[] = [];
  for (const command of docket.commands) {
    if (command.progress.kind !== "answering") continue;
    if (command.commentId !== null)
      await conversation.postOnce(`answer:${command.id}`, answerText(command, command.progress.answer));
    answered.push(command.id);
  }
  const { ending } = docket;
  if (ending?.reported === false) await conversation.postOnce("merged-unapplied", mergeWarning(ending));
  return { answered, endingReported: ending?.reported === false };
}

/** One pass over one pull request. Returns when it next needs one. */
export async function reconcilePull(
  services: Services,
  github: RepositoryApi,
  subject: Extract<Subject, { kind: "pull" }>,
): Promise<number | undefined> {
  const { store, settings } = services;
  const inbox = await store.inbox.read(subject);
  const known = withCommands(await store.records.docket(subject), inbox);
  const reacted = await acknowledge(github, known);
  const facts = await readFacts(github, subject.number, lookups(known));
  const heartbeats = await store.heartbeats.of(await store.records.docket(subject));
  const now = Date.now();

  const advance = async (
    receipt: Partial<Receipt>,
    commands: typeof inbox = [],
  ): Promise<Situation & { unserved: string[] }> => {
    const { docket, ledger } = await transact(
      services,
      subject,
      (records) =>
        decide(
          { ...records, docket: withReceipt(withCommands(records.docket, commands), receipt), facts, heartbeats },
          now,
        ),
      () => store.inbox.removal(subject, commands),
    );
    return { docket, ledger, facts, now, unserved: await offerRuns(services, subject, docket) };
  };

  const situation = await advance({ reacted }, inbox);
  const assessment = facts.state === "open" ? assess(situation, situation.unserved) : undefined;
  await Promise.all([
    store.activity.saveBlockers(subject, assessment && blockerCounts(assessment)),
    store.boards.save(subject, boardOf(situation, assessment)),
  ]);
  const quiet = quietUntil(situation, assessment);
  if (quiet !== undefined) {
    await withdrawApplyCheck(services, github, facts);
    return Math.min(quiet, nextLook(situation.docket, settings.leaseMs, now) ?? quiet);
  }

  let latest: typeof situation;
  let conversation: Conversation;
  try {
    conversation = await Conversation.read(github, subject.number);
    // The comment goes first, so that whoever sees a finished check finds its plan published and can approve it.
    const summary = await publishSummary(services, conversation, github.repository, situation, assessment);
    latest = await advance({ summary });
  } finally {
    // A comment that cannot be written must not leave an old green check standing.
    await publishPullChecks(services, github, facts, assessment && pullChecks(assessment));
  }
  const posted = await postAnswers(conversation, situation.docket);
  if (posted.answered?.length !== 0 || posted.endingReported === true) latest = await advance(posted);
  await conversation.removeRepeats(latest.docket.summaryCommentId);
  // An apply is queued only after the comment is written, so only another pass can say that its pool has no worker.
  return latest.unserved.some((pool) => !situation.unserved.includes(pool))
    ? now
    : nextLook(latest.docket, settings.leaseMs, now, assessment && rolloutTimes(situation, assessment));
}
