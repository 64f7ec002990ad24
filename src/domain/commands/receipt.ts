import { plansOf } from "../plans/entry.ts";
import type { PullRequestRecord } from "../pulls/pull-request-record.ts";
import { copyRecord } from "../subjects/draft.ts";
import type { Progress } from "./command.ts";

/**
 * What the server has written to GitHub. It is stored after the writes. After a crash in between, the server finds them
 * on GitHub and does not write them again.
 */
export interface Receipt {
  reacted: readonly string[];
  answered: readonly string[];
  endingReported: boolean;
  summary:
    | {
        commentId: number;
        /** When GitHub says that the comment was last changed. */
        at: number;
        /** The serial of the revision that it showed. A reused plan counts as published only for the current one. */
        revision: number | undefined;
        planIds: readonly string[];
        /** The accepted commands whose holds its marker carries. */
        marked: readonly string[];
      }
    | undefined;
}

function afterAnswer(progress: Progress): Progress {
  const answer = "answer" in progress ? progress.answer : undefined;
  const inDoubt = answer?.kind === "applied" && answer.steps.some(({ result }) => result?.kind === "unknown");
  return { kind: "answered", ...(inDoubt && { answer }) };
}

export function withReceipt(
  stored: PullRequestRecord,
  { reacted = [], answered = [], endingReported = false, summary }: Partial<Receipt>,
): PullRequestRecord {
  const record = copyRecord(stored);
  for (const command of record.commands) {
    if (reacted.includes(command.id)) command.reacted = true;
    if (answered.includes(command.id)) command.progress = afterAnswer(command.progress);
    if (command.progress.kind === "applying" && summary?.marked.includes(command.id)) command.progress.marked = true;
  }
  if (endingReported && record.ending !== null) record.ending.reported = true;
  if (summary === undefined) return record;
  record.summaryCommentId = summary.commentId;
  const shown = new Set(summary.revision === record.revision?.serial ? summary.planIds : []);
  for (const plan of plansOf(record).filter(({ id }) => shown.has(id))) {
    plan.publishedAt ??= summary.at;
    if (!plan.preview) plan.approvableSince ??= summary.at;
  }
  return record;
}
