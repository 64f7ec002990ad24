import { hashOf } from "../../domain/collections/hash.ts";
import { holdsOf } from "../../domain/holds/repository-record.ts";
import { positionOf } from "../../domain/merges/base-moves.ts";
import { assess, type Assessment } from "../../domain/pulls/assess.ts";
import type { PullRequestRecord } from "../../domain/pulls/pull-request-record.ts";
import type { RuleContext } from "../../domain/pulls/rule-context.ts";
import { baseSubject, subjectKey, type Subject } from "../../domain/subjects/subject.ts";
import type { Services } from "../services.ts";
import type { Store } from "../store/store.ts";
import type { WriteAllowance } from "../budgets/write-budget.ts";

/**
 * The writes to GitHub that can wait. A later reconcile writes only what is true by then, so those in between are
 * saved.
 */

const POSTPONE_MS = 10_000;
const MAX_LEASES_BETWEEN_EDITS = 10;

/**
 * A pull request whose base has moved looks for its stacks again, and often finds nothing new. So for a moment only
 * its green checks are withdrawn, and its comment is left as it is.
 */
export function commentPostponedUntil(
  { record, now }: RuleContext,
  assessment: Assessment | undefined,
): number | undefined {
  const baseMoved = assessment?.discovering === true && record.discovery?.revision === record.revision?.serial;
  const until = (record.outdatedSince ?? 0) + POSTPONE_MS;
  const owesAnswer = record.commands.some(({ progress }) => progress.kind === "answering");
  return baseMoved && !owesAnswer && now < until ? until : undefined;
}

/**
 * The pull request as of the base at which its stacks were last found, if each merge since is known not to bear on
 * them. Without this, the first review after an unrelated merge would take its green away for a moment.
 */
export async function assessmentBeforeMove(
  store: Store,
  { repositoryId }: Subject,
  context: RuleContext,
): Promise<Assessment | undefined> {
  const { record, facts } = context;
  const code = record.discovery?.request.code;
  if (code === undefined) return undefined;
  const tips = new Map([[facts.baseRef, facts.base]]).set(facts.defaultBranch, facts.defaultTip);
  for (const [ref, tip] of tips) {
    const base = baseSubject(repositoryId, ref, ref === facts.defaultBranch);
    if (positionOf(base, await store.records.record(base), { number: facts.number, record }) !== tip) return undefined;
  }
  return assess({ ...context, facts: { ...facts, base: code.base, defaultTip: code.rules } });
}

function unfinishedPlans({ runs }: PullRequestRecord): PullRequestRecord["runs"] {
  return runs.filter(({ task }) => task.kind === "plan");
}

/**
 * A hidden line for the comment while plans are unfinished. Two comments with the same line differ only in how far the
 * plans have come. A pull request with a hold or an open command has none: its comment is a record, and must always be
 * current.
 */
export function progressMarker({ record, repoRecord, facts }: RuleContext, assessment: Assessment): string | undefined {
  const { plan, discovering, stacks, delays } = assessment;
  if (plan !== "pending" || discovering || unfinishedPlans(record).length === 0) return undefined;
  if (holdsOf(repoRecord, facts.number).length > 0) return undefined;
  if (record.commands.some(({ progress }) => progress.kind !== "answered")) return undefined;
  const changes = [
    record.revision?.serial,
    record.commands.length + (record.forgottenCommands ?? 0),
    facts.draft,
    stacks.some(({ failing }) => failing),
    [...new Set(delays.map(({ code }) => code))],
  ];
  return `<!-- progress ${hashOf(changes)} -->`;
}

/** Whether progress may be written now. The next edit waits twice what the plans have taken, within bounds. */
export async function claimProgressEdit(
  { store, settings: { leaseMs } }: Services,
  subject: Subject,
  { record, now }: RuleContext,
  allowance: WriteAllowance,
): Promise<boolean> {
  const tookMs = now - unfinishedPlans(record).reduce((first, { notBefore }) => Math.min(first, notBefore), now);
  if (!allowance.spare || tookMs < leaseMs) return false;
  const gapMs = Math.round(Math.min(2 * tookMs, MAX_LEASES_BETWEEN_EDITS * leaseMs));
  return store.locks.once(`progress:${subjectKey(subject)}:${record.revision?.serial}`, gapMs);
}
