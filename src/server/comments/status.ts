import { onStack, type BlockerMessage, labelOf, toMessage } from "../../domain/blockers/blocker.ts";
import { NEEDS_APPROVAL } from "../../domain/blockers/wordings/approval.ts";
import { lostResources, type Counts } from "../../domain/plans/changes.ts";
import type { Halt, Plan } from "../../domain/plans/entry.ts";
import type { Assessment, StackReport } from "../../domain/pulls/assess.ts";
import { isPlanning, isResolved } from "../../domain/pulls/stack-status.ts";
import type { Health } from "../../domain/rollouts/health.ts";
import { waveWithGroup } from "../../domain/rollouts/waves.ts";
import { code, moment, plural, shorten } from "../../domain/text/text.ts";
import type { Row } from "./table.ts";

export const HALT_LABELS: Record<Halt["kind"], string> = {
  "plan-failed": "❌ Plan failed",
  "lacks-outputs": "⏭️ Deferred",
  cancelled: "⏹️ Cancelled",
  "apply-failed": "❌ Apply failed",
  "apply-unknown": "❓ Apply outcome unknown",
};

export const FINAL_LABELS = {
  applied: "✅ Applied",
  "no-changes": "✅ No changes",
  abandoned: "✅ Abandoned",
  unapplied: "⚠️ Not applied",
} as const;

export function shownPlan({ status }: StackReport): Plan | null {
  return "plan" in status ? status.plan : null;
}

export function shownCounts(report: StackReport): Counts | null {
  return shownPlan(report)?.summary.counts ?? null;
}

export function warningsOn(report: StackReport): BlockerMessage[] {
  const warnings = shownPlan(report)?.summary.policy?.warnings ?? [];
  return warnings.map((warning) => toMessage({ code: "policy-warning", warning }));
}

/** Whether its plan was made before the last push, and is still to be acted on. */
export function isReused(report: StackReport): boolean {
  return report.status.kind !== "applied" && shownPlan(report)?.reusedFrom !== undefined;
}

export function withoutEmoji(status: string): string {
  return status.replace(/^\S+ /, "");
}

function plannedLabel(report: StackReport, ofPull: readonly BlockerMessage[]): string {
  if (report.heldBy !== undefined) return `⏸️ Preview, waiting for #${report.heldBy.pull}`;
  if (report.failing) return labelOf(report.planFaults);
  if (report.previewOnly) return "👀 Preview";
  const blockers = [...ofPull, ...report.blockers];
  return blockers.length > 0 ? labelOf(blockers) : "🟢 Ready to apply";
}

function healthLabel(health: Health): string | undefined {
  if (health.kind === "baking") return `⏲️ Applied; baking until ${moment(health.until)}`;
  if (health.kind === "probing") return "🔄 Applied; probing";
  return health.kind === "failing" ? "❌ Applied; probe failed" : undefined;
}

export function label(report: StackReport, ofPull: readonly BlockerMessage[]): string {
  const { status } = report;
  switch (status.kind) {
    case "fork":
      return "⛔ Not run: fork";
    case "planning":
      return "🔄 Planning";
    case "applying":
      if (report.rolloutBlock !== undefined)
        return report.rolloutBlock.kind === "promote" ? "✋ Waiting for `/promote`" : "⏳ Waiting for its turn";
      return status.plan === null ? "🔄 Applying earlier code" : "🔄 Applying";
    case "blocked":
      return labelOf(report.blockers);
    case "deferred":
      if (status.plan === null) return report.stack.kind === "targets" ? "⏭️ Targets deferred" : "⏭️ Deferred";
      return status.plan.summary.mocked.length > 0 ? "⏭️ Deferred; preview with mock outputs" : "⏭️ Deferred; preview";
    case "halted":
      return HALT_LABELS[status.halt.kind];
    case "planned":
      return plannedLabel(report, ofPull);
    case "no-changes":
      if (status.plan.summary.skipped !== undefined) return `⏭️ Skipped: ${shorten(status.plan.summary.skipped, 300)}`;
      return healthLabel(report.health) ?? FINAL_LABELS[status.kind];
    case "applied":
    case "abandoned":
      return healthLabel(report.health) ?? FINAL_LABELS[status.kind];
  }
}

export function remarksOn(report: StackReport): string[] {
  const counts = shownCounts(report);
  const wave = waveWithGroup(report.stack);
  return [
    ...(wave === null ? [] : [`wave ${code(wave.name)}`]),
    ...(isReused(report) ? ["plan reused"] : []),
    ...(report.stack.removed ? ["stack removed"] : []),
    ...(counts !== null && counts.forget > 0 ? [`forgets ${counts.forget}`] : []),
    ...(report.allowedBy === undefined ? [] : [`destroy allowed by ${code(report.allowedBy)}`]),
    ...(report.mayRevert === undefined ? [] : [`may revert #${report.mayRevert}`]),
  ];
}

export function rowOf(report: StackReport, { blockers }: Assessment): Row {
  const status = [label(report, blockers), ...remarksOn(report)].join("; ");
  return { id: report.stack.id, counts: shownCounts(report), status };
}

function sortRank(report: StackReport): number {
  const counts = shownCounts(report);
  if (report.failing || report.health.kind === "failing") return 0;
  if (isResolved(report)) return report.status.kind === "no-changes" ? 4 : 3;
  return counts !== null && lostResources(counts) > 0 ? 1 : 2;
}

/** Blocked and destroying stacks first, so that they are the last to be left out. */
export function worstFirst(stacks: readonly StackReport[]): StackReport[] {
  return stacks.toSorted((first, second) => sortRank(first) - sortRank(second));
}

export function allBlockers({ blockers, delays, stacks }: Assessment): BlockerMessage[] {
  return [...delays, ...blockers, ...worstFirst(stacks).flatMap((report) => onStack(report.stack.id, report.blockers))];
}

export function allWarnings({ stacks }: Assessment): BlockerMessage[] {
  return stacks.flatMap((report) => onStack(report.stack.id, warningsOn(report)));
}

/** The summary comment's heading, and what to do next. */
export function headlineOf({ discovering, stacks, blockers }: Assessment): { headline: string; next: string } {
  const count = (test: (report: StackReport) => boolean): number => stacks.filter(test).length;
  const [failing, waiting] = [count((report) => report.failing), count((report) => report.heldBy !== undefined)];
  const [applying, planning] = [count(({ status }) => status.kind === "applying"), count(isPlanning)];
  const unresolved = count((report) => !isResolved(report));
  if (discovering) return { headline: "Finding the affected stacks", next: "" };
  if (stacks.length === 0)
    return { headline: blockers.length > 0 ? "Nothing can be planned" : "No stack is affected", next: "" };
  const inHealth = (kind: Health["kind"]): number => count(({ health }) => health.kind === kind);
  if (stacks.some(({ rolloutBlock }) => rolloutBlock?.kind === "promote"))
    return { headline: "A wave is waiting for a person", next: "Comment `/promote` to go on, or `/cancel` to stop." };
  if (applying > 0 && inHealth("baking") > 0)
    return { headline: "Baking", next: "The next wave starts by itself. Comment `/cancel` to stop." };
  if (applying > 0) return { headline: "Applying", next: "Wait for the result, or comment `/cancel` to stop." };
  if (planning > 0) {
    const next = "Wait for the plans before you approve: an approval counts only for the plans published before it.";
    return { headline: `Planning ${plural(planning, "stack")}`, next };
  }
  if (failing > 0) return { headline: `${plural(failing, "stack")} blocked`, next: "" };
  if (inHealth("probing") > 0) return { headline: "Probing", next: "" };
  if (inHealth("failing") > 0) {
    const next = unresolved > 0 ? "Comment `/apply` to probe again and go on if that passes." : "Comment `/probe`.";
    return { headline: `${plural(inHealth("failing"), "stack")} failed a probe`, next };
  }
  if (unresolved === 0 && inHealth("baking") > 0) return { headline: "Baking", next: "" };
  if (unresolved === 0) return { headline: "Nothing is left to apply", next: "Merge the pull request." };
  if (blockers.some((blocker) => blocker.code === "plan-only")) return { headline: "Plan-only mode", next: "" };
  if (waiting > 0) return { headline: "Waiting for another pull request", next: "" };
  const due = stacks.filter((report) => !isResolved(report) && !report.later);
  if (due.length === 0) return { headline: "Waiting for upstream outputs", next: "" };
  if (due.some((report) => report.previewOnly)) return { headline: "Preview only", next: "" };
  if (due.some(({ freezes }) => freezes.length > 0)) return { headline: "Frozen", next: "" };
  const rest = unresolved > due.length ? `, ${unresolved - due.length} to follow` : "";
  const unmet = [...blockers, ...due.flatMap((report) => report.blockers)];
  if (unmet.length === 0)
    return { headline: `${plural(due.length, "stack")} ready to apply${rest}`, next: "Comment `/apply`." };
  const status = labelOf(unmet);
  if (status !== NEEDS_APPROVAL)
    return { headline: withoutEmoji(status), next: "Comment `/apply` once nothing stands in the way." };
  return {
    headline: `${plural(due.length, "stack")} awaiting approval${rest}`,
    next: "Have the pull request approved, then comment `/apply`.",
  };
}
