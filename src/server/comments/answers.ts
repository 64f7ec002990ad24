import { markdownTable } from "markdown-table";
import { onStack } from "../../domain/blockers/blocker.ts";
import type { Answer, Command, Step } from "../../domain/commands/command.ts";
import { COMMANDS } from "../../domain/commands/list.ts";
import type { Ending } from "../../domain/pulls/pull-request-record.ts";
import { paragraphs, prose } from "../../domain/text/markdown.ts";
import { code, plural, some } from "../../domain/text/text.ts";
import { blockerList } from "./blockers.ts";
import { BODY_BUDGET } from "./summary.ts";
import { boundedTable, type Row } from "./table.ts";

const HELP_TABLE = [
  ["Command", "Who", "Does"],
  ...Object.values(COMMANDS).map(({ help }) => [code(help.usage), help.who, help.does]),
];

const MAX_OUTPUT_NAMES = 5;
const UNAPPLIED = { failed: "❌ Failed", unknown: "❓ Outcome unknown", refused: "⛔ Not applied" };

function stepRow({ stackId: id, counts, planId, result }: Step): Row {
  if (result?.kind !== "applied") return { id, counts: null, status: UNAPPLIED[result?.kind ?? "refused"] };
  const { outputs } = result;
  const names = outputs.length > MAX_OUTPUT_NAMES ? plural(outputs.length, "output") : outputs.map(code).join(", ");
  return { id, counts, status: `✅ Applied plan ${code(planId)}${names === "" ? "" : `; recorded ${names}`}` };
}

function applied({ steps, later }: Extract<Answer, { kind: "applied" }>, regarding: string): string {
  const troubled = steps.filter(({ result }) => result?.kind !== "applied");
  const good = steps.filter(({ result }) => result?.kind === "applied");
  const blockers = troubled.flatMap(({ stackId, result }) =>
    result === null || result.kind === "applied" ? [] : onStack(stackId, result.blockers),
  );
  const untouched = steps.every(({ result }) => result?.kind === "refused");
  const tally =
    troubled.length === 0 ? plural(good.length, "stack") : `${good.length} of ${plural(steps.length, "stack")}`;
  return paragraphs(
    untouched ? `**Refused** ${regarding}. Nothing was applied.` : `**Applied ${tally}** for ${regarding}.`,
    untouched ? "" : boundedTable([...troubled, ...good].map(stepRow), BODY_BUDGET / 2),
    blockerList(blockers, BODY_BUDGET / 2 - 2000),
    later.length === 0
      ? ""
      : prose(`Left for later: ${some(later)}. The summary comment shows when to approve and \`/apply\` again.`),
  );
}

export function answerText({ author, request }: Command, answer: Answer): string {
  const regarding = `${request.kind === "invalid" ? "the command" : code(`/${request.kind}`)} from ${code(author)}`;
  switch (answer.kind) {
    case "help":
      return paragraphs(
        "**Planlock's commands** go on the first line of a new comment.",
        markdownTable(HELP_TABLE, { alignDelimiters: false }),
      );
    case "done":
      return `**Accepted** ${regarding}. ${prose(answer.message)}`;
    case "refused":
      return paragraphs(
        `**Refused** ${regarding}. Nothing was done, and it will not run later.`,
        blockerList(answer.blockers, BODY_BUDGET),
      );
    case "applied":
      return applied(answer, regarding);
  }
}

/** Posted as a new comment, because an edit to the summary notifies nobody. */
export function mergeWarning({ warnings }: Ending): string {
  return paragraphs(
    "**Merged with unapplied changes.** The base branch may now differ from what is running.",
    blockerList(warnings, BODY_BUDGET),
  );
}
