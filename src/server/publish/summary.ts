import { createHash } from "node:crypto";
import type { Receipt } from "../../domain/commands/receipt.ts";
import type { OwnComment } from "../../domain/github-lag/own-writes.ts";
import { holdsOf } from "../../domain/holds/repository-record.ts";
import { plansOf } from "../../domain/plans/entry.ts";
import type { Assessment } from "../../domain/pulls/assess.ts";
import { openSteps, type PullRequestRecord } from "../../domain/pulls/pull-request-record.ts";
import type { RuleContext } from "../../domain/pulls/rule-context.ts";
import { pullSubject } from "../../domain/subjects/subject.ts";
import { bytes } from "../../domain/text/markdown.ts";
import { worstFirst, shownPlan } from "../comments/status.ts";
import { BODY_BUDGET, endedSummary, openSummary } from "../comments/summary.ts";
import type { RepoServices } from "../services.ts";
import { SUMMARY_TAG, type Conversation } from "./comments.ts";
import { markerLine, withLatestRecord } from "./marker.ts";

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

async function summaryText(
  { store, settings, github: { repository } }: RepoServices,
  { record, repoRecord, facts }: RuleContext,
  assessment: Assessment | undefined,
  { planIds, budget }: { planIds: readonly string[]; budget: number },
): Promise<string> {
  const links = settings.console && { origin: settings.console.url, repository, pull: facts.number };
  if (assessment !== undefined) {
    const changes = await store.runResults.changes(planIds.slice(0, MAX_SECTIONS));
    return openSummary({ ...facts, assessment, links, changes }, budget);
  }
  const holds = holdsOf(repoRecord, facts.number).map(({ hold }) => hold);
  return endedSummary(facts.state === "merged" ? "merged" : "closed", record.ending, holds, budget, links);
}

/** `assessment` is absent once the pull request is no longer open. One that touches no stack gets no comment. */
export async function publishSummary(
  services: RepoServices,
  conversation: Conversation,
  context: RuleContext,
  assessment: Assessment | undefined,
  progress: string | undefined,
): Promise<Receipt["summary"]> {
  const { record, facts } = context;
  const subject = pullSubject(services.github.repository.id, facts.number);
  const holds = record.marker?.marks.length ?? 0;
  const existing = conversation.find(SUMMARY_TAG, record.summaryCommentId);
  if (!existing && holds === 0 && (assessment === undefined || !hasContent(assessment))) return undefined;
  // Only the comment still knows what that merge applied.
  if (record.ending?.restored && holds === 0 && existing?.body.includes(markerLine(services, subject, record)))
    return undefined;

  const planIds = worstFirst(assessment?.stacks ?? []).flatMap((report) => shownPlan(report)?.id ?? []);
  const write = async (latest: PullRequestRecord): Promise<OwnComment> => {
    const lines = [markerLine(services, subject, latest), plansMarker(record, planIds), progress];
    const markers = lines.filter((line) => line !== undefined).join("\n");
    const text = await summaryText(services, context, assessment, { planIds, budget: BODY_BUDGET - bytes(markers) });
    return conversation.keepCurrent(SUMMARY_TAG, record.summaryCommentId, `${markers}\n\n${text}`);
  };
  const comment = await (openSteps(record).length > 0 ? withLatestRecord(services, subject, write) : write(record));
  const marked = record.commands.filter(({ progress }) => progress.kind === "applying").map(({ id }) => id);
  return { commentId: comment.id, at: comment.updatedAt, revision: record.revision?.serial, planIds, marked };
}
