import { z } from "zod";
import { BlockerMessage, fromProblems, toMessage } from "../../domain/blockers/blocker.ts";
import { holdsOf, type Hold } from "../../domain/holds/repository-record.ts";
import { Counts } from "../../domain/plans/changes.ts";
import { LEVELS, type Assessment, type StackReport } from "../../domain/pulls/assess.ts";
import { openSteps, type Ending } from "../../domain/pulls/pull-request-record.ts";
import type { RuleContext } from "../../domain/pulls/rule-context.ts";
import { isPlanning, isResolved } from "../../domain/pulls/stack-status.ts";
import { isWell } from "../../domain/rollouts/health.ts";
import { Wave } from "../../domain/rollouts/rollout.ts";
import { waveWithGroup } from "../../domain/rollouts/waves.ts";
import { endedHeadline, keptHold, stacksAtEnd, type EndedStack } from "./ending.ts";
import { label, headlineOf, remarksOn, shownPlan, withoutEmoji, warningsOn } from "./status.ts";

export const Tone = z.enum(["bad", "busy", "waiting", "ready", "good", "quiet"]);
export type Tone = z.infer<typeof Tone>;

export const StackOverview = z.object({
  id: z.string(),
  tone: Tone,
  status: z.string(),
  /** Whether it is being planned or applied, or is queued behind another stack's apply. */
  underWay: z.boolean(),
  remarks: z.array(z.string()),
  reason: z.string().nullable(),
  counts: Counts.nullable(),
  planId: z.string().nullable(),
  /** Waves are ordered within a `group`, which is a directory. */
  wave: Wave.extend({ group: z.string() }).nullable(),
  blockers: z.array(BlockerMessage),
  warnings: z.array(BlockerMessage),
});
export type StackOverview = z.infer<typeof StackOverview>;

/** What the summary comment says, in full, stored for the console. It holds no attribute or output values. */
export const PullRequestOverview = z.object({
  v: z.literal(1),
  at: z.number(),
  number: z.int(),
  title: z.string(),
  author: z.string(),
  state: z.enum(["open", "closed", "merged"]),
  head: z.string(),
  baseRef: z.string(),
  headline: z.string(),
  next: z.string(),
  checks: z.object({ plan: z.enum(LEVELS), apply: z.enum(LEVELS) }).nullable(),
  stacks: z.array(StackOverview),
  edges: z.array(z.object({ from: z.string(), to: z.string(), carriesOutputs: z.boolean() })),
  blockers: z.array(BlockerMessage),
  notes: z.array(BlockerMessage),
});
export type PullRequestOverview = z.infer<typeof PullRequestOverview>;

function toneOf(report: StackReport, pullBlocked: boolean): Tone {
  const { status, health, rolloutBlock } = report;
  if (report.failing || health.kind === "failing") return "bad";
  if (isResolved(report)) return isWell(health) ? "good" : "busy";
  if (status.kind === "applying") return rolloutBlock === undefined ? "busy" : "waiting";
  if (isPlanning(report)) return "busy";
  const unblocked = !pullBlocked && report.blockers.length === 0 && !report.previewOnly && !report.later;
  return status.kind === "planned" && unblocked ? "ready" : "waiting";
}

function openStack(report: StackReport, ofPull: readonly BlockerMessage[]): StackOverview {
  const [{ stack, blockers }, plan] = [report, shownPlan(report)];
  return {
    id: stack.id,
    tone: toneOf(report, ofPull.length > 0),
    status: withoutEmoji(label(report, ofPull)),
    underWay: isPlanning(report) || report.status.kind === "applying",
    remarks: remarksOn(report),
    reason: stack.reason,
    counts: plan?.summary.counts ?? null,
    planId: plan?.id ?? null,
    wave: waveWithGroup(stack),
    blockers,
    warnings: warningsOn(report),
  };
}

function endedTone(ending: Ending, { finalStatus, unfinished }: EndedStack): Tone {
  if (finalStatus !== "unapplied") return "good";
  return unfinished || ending.kind === "merged" ? "bad" : "quiet";
}

function endedStacks(ending: Ending, holds: readonly Hold[]): StackOverview[] {
  return stacksAtEnd(ending, holds).map((stack) => ({
    id: stack.id,
    tone: endedTone(ending, stack),
    status: withoutEmoji(stack.status),
    underWay: false,
    remarks: [],
    reason: null,
    counts: stack.counts,
    planId: null,
    wave: null,
    blockers: [],
    warnings: [],
  }));
}

/** `assessment` is absent once the pull request is no longer open. */
export function overviewOf(
  { record, repoRecord, facts, now }: RuleContext,
  assessment: Assessment | undefined,
): PullRequestOverview {
  const { number, title, author, state, head, baseRef } = facts;
  const pull = { v: 1, at: now, number, title, author, state, head, baseRef } as const;
  if (assessment === undefined) {
    const { ending } = record;
    const holds = holdsOf(repoRecord, number).map(({ hold }) => hold);
    const headline = endedHeadline(state === "merged" ? "merged" : "closed", ending);
    const blockers = ending === null ? [] : [...ending.warnings, ...holds.map(keptHold)];
    const stacks = ending === null ? [] : endedStacks(ending, holds);
    return { ...pull, headline, next: "", checks: null, stacks, edges: [], blockers, notes: [] };
  }
  const { plan, apply, stacks, edges, blockers, delays, notes } = assessment;
  // The comment calls these "Applying", so that it need not be edited as each one starts.
  const inLine = new Set(openSteps(record).flatMap(({ step }) => (step.begun ? [] : step.state)));
  const isInLine = ({ stack, status, rolloutBlock }: StackReport): boolean =>
    status.kind === "applying" && rolloutBlock === undefined && inLine.has(stack.state);
  return {
    ...pull,
    ...headlineOf(assessment),
    checks: { plan, apply },
    stacks: stacks.map((report) => ({
      ...openStack(report, blockers),
      ...(isInLine(report) && { tone: "waiting", status: "Waiting for its turn" }),
    })),
    edges,
    blockers: [...delays, ...blockers],
    notes: fromProblems("note", notes).map(toMessage),
  };
}
