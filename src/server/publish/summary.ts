import { createHash } from "node:crypto";
import type { Receipt } from "../../domain/commands/receipt.ts";
import { marksOf } from "../../domain/holds/marks.ts";
import { holdsOf } from "../../domain/holds/repository-record.ts";
import { plansOf } from "../../domain/plans/entry.ts";
import type { Assessment } from "../../domain/pulls/assess.ts";
import type { PullRequestRecord } from "../../domain/pulls/pull-request-record.ts";
import type { RuleContext } from "../../domain/pulls/rule-context.ts";
import { bytes } from "../../domain/text/markdown.ts";
import { holdMarker } from "../../protocol/holds/marker.ts";
import { worstFirst, shownPlan } from "../comments/status.ts";
import { BODY_BUDGET, endedSummary, openSummary } from "../comments/summary.ts";
import type { RepoServices } from "../services.ts";
import { SUMMARY_TAG, type Conversation } from "./comments.ts";

/** More sections than this never fit. */
const MAX_SECTIONS = 300;

/**
 * A new plan must change the comment even when its row is left out, or it would count as published before it existed.
 * So must each reuse of one: pushes can come back to a commit while the comment is waiting to be written.
 */
function plansMarker(record: PullRequestRecord, planIds: readonly string[]): string {
  const reuse = plansOf(record).some(({ reusedFrom }) => reusedFrom !== undefined) ? [record.revision?.serial] : [];
  const shown = [...planIds.toSorted(), ...reuse].join();
  return `<!-- plans ${createHash("sha256").update(shown).digest("hex").slice(0, 16)} -->`;
}

function hasContent({ stacks, blockers, delays, notes }: Assessment): boolean {
  return stacks.length + blockers.length + delays.length + notes.length > 0;
}

/** `assessment` is absent once the pull request is no longer open. One that touches no stack gets no comment. */
export async function publishSummary(
  { store, settings, github: { repository } }: RepoServices,
  conversation: Conversation,
  { record, repoRecord, facts }: RuleContext,
  assessment: Assessment | undefined,
  progress: string | undefined,
): Promise<Receipt["summary"]> {
  const marks = marksOf(record, repoRecord, facts.number);
  const exists = conversation.find(SUMMARY_TAG, record.summaryCommentId) !== undefined;
  if (!exists && marks.length === 0 && (assessment === undefined || !hasContent(assessment))) return undefined;

  const planIds = worstFirst(assessment?.stacks ?? []).flatMap((report) => shownPlan(report)?.id ?? []);
  const holder = { repositoryId: repository.id, pull: facts.number };
  const held = marks.length > 0 ? holdMarker(settings.keys, holder, marks) : undefined;
  const markers = [held, plansMarker(record, planIds), progress].filter((marker) => marker !== undefined).join("\n");
  const budget = BODY_BUDGET - bytes(markers);
  const links = settings.console && { origin: settings.console.url, repository, pull: facts.number };
  const text =
    assessment === undefined
      ? endedSummary(
          facts.state === "merged" ? "merged" : "closed",
          record.ending,
          holdsOf(repoRecord, facts.number).map(({ hold }) => hold),
          budget,
          links,
        )
      : openSummary(
          { ...facts, assessment, links, changes: await store.runResults.changes(planIds.slice(0, MAX_SECTIONS)) },
          budget,
        );

  const comment = await conversation.keepCurrent(SUMMARY_TAG, record.summaryCommentId, `${markers}\n\n${text}`);
  const marked = record.commands.filter(({ progress }) => progress.kind === "applying").map(({ id }) => id);
  return { commentId: comment.id, at: comment.updatedAt, revision: record.revision?.serial, planIds, marked };
}
