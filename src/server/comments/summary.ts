import { fromProblems, toMessage } from "../../domain/blockers/blocker.ts";
import { groupBy } from "../../domain/collections/group-by.ts";
import type { Hold } from "../../domain/holds/repository-record.ts";
import { addedSentence } from "../../domain/plans/changed-files.ts";
import type { ChangeList } from "../../domain/plans/changes.ts";
import type { Assessment, StackReport } from "../../domain/pulls/assess.ts";
import type { Ending } from "../../domain/pulls/pull-request-record.ts";
import { describeEngine } from "../../domain/stacks/engine.ts";
import { boundedList, bytes, htmlCode, leftOut, paragraphs, prose } from "../../domain/text/markdown.ts";
import { code, plural, shorten } from "../../domain/text/text.ts";
import { blockerList } from "./blockers.ts";
import { changedFileLines } from "./changed-files.ts";
import { changeBlock, otherCounts } from "./changes.ts";
import { pullLink, rowLinks, stackLinks, type ConsoleLinks } from "./console-links.ts";
import { endedHeadline, keptHold, stacksAtEnd } from "./ending.ts";
import { graphBlock } from "./graph.ts";
import { allBlockers, allWarnings, worstFirst, isReused, headlineOf, rowOf, shownPlan } from "./status.ts";
import { boundedTable, countsPhrase } from "./table.ts";

/** GitHub refuses a comment or a check summary of about 65,000 bytes. The rest is for the lines that no budget covers. */
export const BODY_BUDGET = 62_000;

const MIN_SECTION_BYTES = 1500;

export interface OpenSummary {
  assessment: Assessment;
  head: string;
  baseRef: string;
  /** By plan id. */
  changes: ReadonlyMap<string, ChangeList>;
  /** Absent while the console is off. */
  links?: ConsoleLinks | undefined;
}

function section(report: StackReport, changes: OpenSummary["changes"], budget: number): string {
  const { stack } = report;
  const plan = shownPlan(report);
  const counts = plan?.summary.hasChanges
    ? [countsPhrase(plan.summary.counts), ...otherCounts(plan.summary.counts)]
    : [];
  const title = `<details><summary>${htmlCode(shorten(stack.id, 300))}${counts.length > 0 ? `: ${counts.join(", ")}` : ""}</summary>`;
  const through = plan?.summary.engine ? `, through the engine ${describeEngine(plan.summary.engine)}` : "";
  const earlier = plan?.reusedFrom && (plan.reusedFrom.head ?? plan.reusedFrom.base).slice(0, 7);
  const reused = earlier === undefined ? "" : `, reused from commit ${code(earlier)}`;
  const made =
    plan === null
      ? ""
      : ` ${plan.preview ? "Preview" : "Plan"} ${code(plan.id)}, by ${plan.summary.binaryVersion}${through}${reused}.`;
  const why = prose(
    `Affected because ${shorten(stack.reason, 600)}.${made} ${addedSentence(plan?.summary.files)}`.trimEnd(),
  );
  const list = plan === null ? undefined : changes.get(plan.id);
  const block = list === undefined ? "" : changeBlock(list, budget - bytes(title + why) - 100);
  return paragraphs(title, why, block, "</details>");
}

/** Each stack may take half of what is left, so that one huge plan cannot crowd out the others. */
function sections(stacks: readonly StackReport[], changes: OpenSummary["changes"], budget: number): string {
  const shown: string[] = [];
  let left = budget;
  for (const [index, report] of stacks.entries()) {
    const share = index === stacks.length - 1 ? left : Math.max(left / 2, Math.min(left, MIN_SECTION_BYTES));
    const text = section(report, changes, share);
    left -= bytes(text) + 2;
    if (left < 0) break;
    shown.push(text);
  }
  const missing = stacks.length - shown.length;
  const hint = missing > 0 ? " `planlock plan STACK` lists a stack's changes on your own machine." : "";
  return paragraphs(...shown, leftOut(missing, "stack section") + hint);
}

/** Engines are named outside the stacks' sections, because those are folded and may be left out. */
function engineLines(stacks: readonly StackReport[], budget: number): string {
  const used = stacks.flatMap((report) => {
    const engine = shownPlan(report)?.summary.engine;
    return engine ? { id: report.stack.id, name: `The ${engine.type} engine ${describeEngine(engine)}` } : [];
  });
  const lines = [...groupBy(used, ({ name }) => name)].map(([name, [first, ...others]]) => {
    const more = others.length > 0 ? ` and ${plural(others.length, "other stack")}` : "";
    return prose(`${name} took control of the binary for ${code(shorten(first?.id ?? "", 200))}${more}.`);
  });
  return boundedList(lines, budget, "engine");
}

function reuseLine(stacks: readonly StackReport[]): string {
  const count = stacks.filter(isReused).length;
  if (count === 0) return "";
  return `Reused ${plural(count, "plan")} from before the push, which changed only Markdown or inputs of other stacks. Earlier approvals do not carry over. \`/plan\` plans afresh.`;
}

export function openSummary({ assessment, head, baseRef, changes, links }: OpenSummary, budget: number): string {
  const stacks = worstFirst(assessment.stacks);
  const { headline, next } = headlineOf(assessment);
  const blockers = blockerList(allBlockers(assessment), budget * 0.25);
  const notes = blockerList(fromProblems("note", assessment.notes).map(toMessage), budget * 0.05);
  const warnings = blockerList(allWarnings(assessment), budget * 0.05);
  const overview = paragraphs(
    `### Planlock: ${headline}`,
    prose(`Commit ${code(head.slice(0, 7))}, merged onto ${code(shorten(baseRef, 200))}.`) + pullLink(links),
    boundedTable(
      stacks.map((report) => ({ ...rowOf(report, assessment), links: rowLinks(links, report) })),
      budget * 0.45,
    ),
    reuseLine(stacks),
    engineLines(stacks, budget * 0.03),
  );
  const advice = paragraphs(
    graphBlock(assessment, budget * 0.1),
    blockers === "" ? "" : paragraphs("**What stands in the way**", blockers),
    next === "" ? "" : `**Next:** ${next}`,
    warnings === "" ? "" : paragraphs("**Policy warnings**", warnings),
    notes === "" ? "" : paragraphs("**Notes**", notes),
  );
  const spare = (budget - bytes(overview + advice)) / 2;
  const top = paragraphs(overview, changedFileLines(stacks, Math.max(spare, budget * 0.03)), advice);
  return paragraphs(top, sections(stacks, changes, budget - bytes(top)));
}

/** `ending` is null while an apply is finishing or the merge is being looked at. */
export function endedSummary(
  state: "closed" | "merged",
  ending: Ending | null,
  holds: readonly Hold[],
  budget: number,
  links?: ConsoleLinks,
): string {
  const heading = `### Planlock: ${endedHeadline(state, ending)}`;
  if (ending === null) return heading;
  const rows = stacksAtEnd(ending, holds)
    .toSorted((first, second) => Number(second.finalStatus === "unapplied") - Number(first.finalStatus === "unapplied"))
    .map(({ id, counts, status }) => ({ id, counts, status, links: stackLinks(links, id) }));
  const kept = holds.map(keptHold).map(({ summary, remedy }) => prose(`${summary} ${remedy}`));
  return paragraphs(
    heading,
    boundedTable(rows, budget * 0.45),
    blockerList(ending.warnings, budget * 0.25),
    boundedList(kept, budget * 0.25, "hold"),
  );
}
