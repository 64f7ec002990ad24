import type { DriftReport, Finding } from "../../domain/drift/report.ts";
import { boundedList, bytes, htmlCode, leftOut, paragraphs, prose } from "../../domain/text/markdown.ts";
import { code, plural, shorten } from "../../domain/text/text.ts";
import { typed } from "../../domain/text/typed-command.ts";
import { changeBlock, otherCounts } from "./changes.ts";
import { boundedTable, type Row } from "./table.ts";

const TABLE_BYTES = 15_000;
const REASON_BYTES = 10_000;
const DETAIL_BYTES = 30_000;
const STACK_BYTES = 4000;
const HOLD_BYTES = 5000;

const HOLD_REMARKS = { held: "", orphaned: " (closed)", diverged: " (merged, diverged)" };

function rowOf({ stackId, verdict, heldBy }: Finding): Row {
  const counts = verdict?.kind === "drifted" ? verdict.counts : null;
  const word = verdict === null ? "Not checked yet" : counts === null ? "❓ Unknown" : "⚠️ Drifted";
  const remarks = [
    ...(counts ? otherCounts(counts) : []),
    ...(heldBy === null ? [] : [`held by #${heldBy.pull}${HOLD_REMARKS[heldBy.status]}`]),
  ];
  return { id: stackId, counts, status: [word, ...remarks].join(", ") };
}

/** These holds never end by themselves. */
function stuckHold({ stackId, heldBy }: Finding): string[] {
  if (heldBy === null || heldBy.status === "held") return [];
  const holder = `#${heldBy.pull}`;
  const unlock = `a maintainer can comment ${typed("unlock", heldBy.stackId)} on ${holder}`;
  const advice =
    heldBy.status === "orphaned"
      ? `${holder} applied it and was closed. Reopen and merge it, or ${unlock}.`
      : `${holder} merged, and the branch may lack what it applied. Once someone has compared the two, ${unlock}.`;
  return [prose(`${code(shorten(stackId, 300))}: ${advice}`)];
}

function details(findings: readonly Finding[]): string {
  const all = findings.flatMap(({ stackId, verdict }) => {
    if (verdict?.kind !== "drifted") return [];
    const block = changeBlock({ listed: verdict.changes, omitted: verdict.omitted }, STACK_BYTES);
    return paragraphs(`<details><summary>${htmlCode(shorten(stackId, 300))}</summary>`, block, "</details>");
  });
  let left = DETAIL_BYTES;
  const shown = all.filter((section) => (left -= bytes(section) + 2) >= 0);
  return paragraphs(...shown, leftOut(all.length - shown.length, "stack"));
}

function listUnder(heading: string, lines: string[], budget: number): string {
  return lines.length === 0 ? "" : paragraphs(heading, boundedList(lines, budget, "stack"));
}

function titleOf(drifted: number, { level }: DriftReport): string {
  if (level === "off" || level === "clean") return "Planlock: drift";
  return drifted > 0 ? `Planlock: drift in ${plural(drifted, "stack")}` : "Planlock: drift is unknown";
}

/** The issue's text has no time and no run id, so a check that finds the same drift again causes no edit. */
export function driftIssue(report: DriftReport): { title: string; body: string } {
  const { level, findings, fault } = report;
  const drifted = findings.filter(({ verdict }) => verdict?.kind === "drifted");
  const others = findings.filter(({ verdict }) => verdict?.kind !== "drifted");
  const title = titleOf(drifted.length, report);
  if (level === "off") return { title, body: "No stack has a `drift` schedule any more, so none is checked." };
  if (level === "clean") return { title, body: "Every scheduled stack matched the default branch at its last check." };
  const reasons = findings.flatMap(({ stackId, verdict }) =>
    verdict?.kind === "unknown" ? prose(`${code(shorten(stackId, 300))}: ${verdict.reason}`) : [],
  );
  const stuck = findings.flatMap(stuckHold);
  const example = drifted.find(({ stackId }) => stackId.length <= 300)?.stackId ?? "STACK";
  const body = paragraphs(
    fault === null
      ? ""
      : prose(`The default branch's stacks could not be found, so the drift of every stack is unknown. ${fault}`),
    findings.length === 0
      ? ""
      : "These stacks differ from the default branch, or are not known to match it. The counts are what an apply would do.",
    boundedTable([...drifted, ...others].map(rowOf), TABLE_BYTES),
    details(findings),
    listUnder("These could not be checked:", reasons, REASON_BYTES),
    listUnder("These stay held, and are neither checked nor applied, until someone acts:", stuck, HOLD_BYTES),
    `To repair a stack, comment ${typed("plan", example)} on a pull request, then approve, apply and merge it. To keep what is there instead, change the code to match.`,
    "Planlock never applies by itself. It keeps this issue current, and closes it when every stack is clean. A held stack is checked once its hold ends.",
  );
  return { title, body };
}
