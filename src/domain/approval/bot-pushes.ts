import { refuse, type Command, type Progress } from "../commands/command.ts";
import type { RuleContext } from "../pulls/rule-context.ts";
import type { Draft } from "../subjects/draft.ts";
import { awaitsPerson, pushedBefore } from "./bot-rules.ts";

/**
 * A push changes the pull request's `updated_at`, so the first value seen with a new head is no earlier than that push.
 */
export function notePush(draft: Draft & RuleContext): void {
  const { revision } = draft.record;
  if (revision !== null && awaitsPerson(draft)) revision.pushedNoLaterThan ??= draft.facts.updatedAt;
}

/**
 * An accepted `/plan` lets a bot's commit run, for all its stacks. The re-run button does not: it may belong to an
 * earlier commit, and GitHub does not say when it was pressed.
 */
export function allowBotCommit(draft: Draft & RuleContext, command: Command, plan: () => Progress): Progress {
  const { revision } = draft.record;
  if (revision === null || !awaitsPerson(draft) || command.commentId === null) return plan();
  const blockers = pushedBefore(draft, command);
  if (blockers.length > 0) return refuse(...blockers);
  const progress = plan();
  if (progress.kind === "answering" && progress.answer.kind === "done") revision.plannedBy = command.author;
  return progress;
}
