import { groupBy } from "../../domain/collections/group-by.ts";
import { fileClauses } from "../../domain/plans/changed-files.ts";
import type { StackReport } from "../../domain/pulls/assess.ts";
import { boundedList, paragraphs, prose } from "../../domain/text/markdown.ts";
import { code, plural, shorten } from "../../domain/text/text.ts";
import { shownPlan } from "./status.ts";

const HEADING =
  "**Files that the plan changed.** The apply uses them as the plan left them, and not as the pull request shows them. " +
  "Each plan's log lists all of its own.";

/** Outside the stacks' folded sections. The stacks take turns, so that one cannot crowd out another's files with its own. */
export function changedFileLines(stacks: readonly StackReport[], budget: number): string {
  const found = stacks.flatMap((report) =>
    fileClauses(shownPlan(report)?.summary.files).map((clause, turn) => ({ id: report.stack.id, clause, turn })),
  );
  const inTurn = found.toSorted((first, second) => first.turn - second.turn);
  const lines = [...groupBy(inTurn, ({ clause }) => clause)].map(([clause, [first, ...others]]) => {
    const more = others.length > 0 ? ` and ${plural(others.length, "other stack")}` : "";
    return prose(`The plan of ${code(shorten(first?.id ?? "", 200))}${more} ${clause}.`);
  });
  return lines.length === 0 ? "" : paragraphs(HEADING, boundedList(lines, budget, "file"));
}
