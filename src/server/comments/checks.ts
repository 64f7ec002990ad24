import { z } from "zod";
import { onStack, isAboutChecks, type BlockerMessage } from "../../domain/blockers/blocker.ts";
import type { MergeQueueAssessment } from "../../domain/merges/merge-queue.ts";
import { LEVELS, type Assessment, type Level } from "../../domain/pulls/assess.ts";
import type { PullRequestRecord } from "../../domain/pulls/pull-request-record.ts";
import { lastFound } from "../../domain/subjects/shared-fields.ts";
import { paragraphs } from "../../domain/text/markdown.ts";
import { plural } from "../../domain/text/text.ts";
import { blockerList } from "./blockers.ts";
import { allBlockers, headlineOf, shownCounts } from "./status.ts";
import { BODY_BUDGET } from "./summary.ts";
import { countsPhrase, totals } from "./table.ts";

/** In the order in which they are written: the one that lets a pull request merge goes first. */
export const CHECKS = ["apply", "plan"] as const;

export const CheckView = z.object({ level: z.enum(LEVELS), title: z.string(), summary: z.string() });
export type CheckView = z.infer<typeof CheckView>;

export const CheckViews = z.object({ plan: CheckView, apply: CheckView });
export type CheckViews = z.infer<typeof CheckViews>;

const SEE_COMMENT = "The summary comment on the pull request lists each stack.";

/** Its text stays the same while plans come in, so that progress costs no requests to GitHub. */
export const WORKING: CheckView = { level: "pending", title: "Planning", summary: SEE_COMMENT };

export const CATCHING_UP: CheckView = {
  level: "pending",
  title: "Waiting for GitHub",
  summary: "GitHub has announced a change that its API does not show yet. Planlock goes on by itself once it does.",
};

/** What becomes of an unfinished check on a merged head. It is `undecided` until the record says how the merge ended. */
export type MergedChecks = { kind: "undecided" } | { kind: "withdrawn" } | { kind: "passed"; view: CheckView };

/**
 * For checks that are still pending after a merge. That happens when the merge's push arrives first, and the server
 * takes it for a move of the base.
 */
export function mergedChecks(record: PullRequestRecord): MergedChecks {
  const { ending } = record;
  if (ending === null) return { kind: "undecided" };
  const resolved =
    ending.warnings.length === 0 && ending.stacks.every(({ finalStatus }) => finalStatus !== "unapplied");
  const view: CheckView = { level: "success", title: "Merged", summary: "Nothing is left to apply." };
  return resolved && lastFound(record) !== undefined ? { kind: "passed", view } : { kind: "withdrawn" };
}

function isAboutPlan(blocker: BlockerMessage): boolean {
  return blocker.code !== "needs-approval" && blocker.code !== "frozen" && !isAboutChecks(blocker);
}

function planCheck(assessment: Assessment): CheckView {
  const { stacks, plan: level } = assessment;
  if (level === "pending") return WORKING;
  if (level === "failure") {
    const own = stacks.length === 0 || stacks.some(({ status }) => status.kind === "fork") ? assessment.blockers : [];
    const failing = stacks.filter((report) => report.failing);
    const reasons = failing.flatMap(({ stack, blockers }) => onStack(stack.id, blockers.filter(isAboutPlan)));
    const title = failing.length > 0 ? `${plural(failing.length, "stack")} blocked` : headlineOf(assessment).headline;
    return { level, title, summary: blockerList([...own, ...reasons], BODY_BUDGET) };
  }
  if (stacks.length === 0) return { level, title: "No stack is affected", summary: "There is nothing to plan." };
  const sum = totals(stacks.map((report) => ({ counts: shownCounts(report) })));
  const title = `${plural(stacks.length, "stack")}${sum === null ? "" : `: ${countsPhrase(sum)}`}`;
  return { level, title, summary: SEE_COMMENT };
}

function applyCheck(assessment: Assessment): CheckView {
  const { apply: level } = assessment;
  const { headline, next } = headlineOf(assessment);
  if (level === "pending")
    return assessment.plan === "pending" ? WORKING : { level, title: headline, summary: SEE_COMMENT };
  const summary = paragraphs(blockerList(allBlockers(assessment), BODY_BUDGET), next) || "There is nothing to apply.";
  return { level, title: headline, summary };
}

export function pullChecks(assessment: Assessment): CheckViews {
  return { plan: planCheck(assessment), apply: applyCheck(assessment) };
}

export function mergeQueueChecks({ level, stacks, blockers }: MergeQueueAssessment): CheckViews {
  const titles: Record<Level, string> = {
    success: stacks === 0 ? "No stack is affected" : `${plural(stacks, "stack")} as applied`,
    pending: "Finding the affected stacks",
    "action-required": "Not what was applied",
    failure: "Not what was applied",
  };
  const about = "A merge queue's commit passes when each affected stack has the inputs that a pull request applied.";
  const view = { level, title: titles[level], summary: paragraphs(about, blockerList(blockers, BODY_BUDGET)) };
  return { plan: view, apply: view };
}

/** A check belongs to a commit, so it shows the worst of the pull requests on it. Each of them renders the same text. */
export function sharedCheck(
  views: readonly { pull: number; view: CheckView }[],
): { pull: number; view: CheckView } | undefined {
  const rank = ({ view }: { view: CheckView }): number => LEVELS.indexOf(view.level);
  const [worst] = views.toSorted((first, second) => rank(second) - rank(first) || first.pull - second.pull);
  if (worst === undefined || views.length === 1) return worst;
  const shared = `${plural(views.length, "open pull request")} share this commit and its checks. This is the worst result, that of #${worst.pull}. Close all but one to judge it alone.`;
  const { level, title, summary } = worst.view;
  return { pull: worst.pull, view: { level, title: `#${worst.pull}: ${title}`, summary: paragraphs(shared, summary) } };
}
