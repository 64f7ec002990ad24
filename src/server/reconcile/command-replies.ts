import type { Receipt } from "../../domain/commands/receipt.ts";
import { KEEP_ANNOUNCEMENTS_MS } from "../../domain/github-lag/announcements.ts";
import type { PullRequestRecord } from "../../domain/pulls/pull-request-record.ts";
import { answerText, mergeWarning } from "../comments/answers.ts";
import { react } from "../github/writes/comments.ts";
import { answerTag, Conversation } from "../publish/comments.ts";
import type { RepoServices } from "../services.ts";

/**
 * Reacts to new commands. A reconcile that waits for GitHub stores nothing, so a lock keeps its repeats from reacting
 * again.
 */
export async function acknowledge({ store, github }: RepoServices, record: PullRequestRecord): Promise<string[]> {
  const fresh = record.commands.filter(({ reacted }) => !reacted);
  for (const { commentId } of fresh) {
    if (commentId !== null && (await store.locks.once(`reacted:${commentId}`, KEEP_ANNOUNCEMENTS_MS)))
      await react(github, commentId);
  }
  return fresh.map(({ id }) => id);
}

/** Posts the answers that are due, and the warning about a merge that left something unapplied. */
export async function postAnswers(conversation: Conversation, record: PullRequestRecord): Promise<Partial<Receipt>> {
  const answered: string[] = [];
  for (const command of record.commands) {
    if (command.progress.kind !== "answering") continue;
    // A late result changes an answer that is there already.
    if (command.commentId !== null)
      await conversation.keepCurrent(answerTag(command.id), null, answerText(command, command.progress.answer));
    answered.push(command.id);
  }
  const { ending } = record;
  if (ending?.reported === false) await conversation.postOnce("merged-unapplied", mergeWarning(ending));
  return { answered, endingReported: ending?.reported === false };
}
