import type { LocalStack, LocalStackOrList } from "../../src/discovery/local/local.ts";
import type { Plan } from "../drivers/driver.ts";
import { type Blocker, toMessage } from "../../src/domain/blockers/blocker.ts";
import { lostResources } from "../../src/domain/plans/changes.ts";
import { type Consumer, outputContract } from "../../src/domain/layers/output-rules.ts";
import { code, plural, some } from "../../src/domain/text/text.ts";
import { changeLine } from "../../src/server/comments/changes.ts";
import type { Row } from "../../src/server/comments/table.ts";
import { printProblems } from "../../src/cli/problems.ts";
import type { Feed, Outlook } from "./upstream-outputs.ts";
import { type Laptop, printDetails, say } from "./laptop.ts";
import { policyReasons } from "./policy.ts";

/** What came of one stack: its row in the table, and what those downstream need to know. */
export interface Turn extends Omit<Row, "id">, Outlook {
  passed: boolean;
}

const UNPLANNED = { counts: null, outputs: undefined, unsettled: true };
const FAILED: Turn = { ...UNPLANNED, status: "failed", passed: false };

/** Short reasons for the table. The blockers themselves are printed in full. */
const REASONS: Readonly<Record<string, string>> = {
  "output-promised": "a promised output is missing",
  "output-consumed": "drops an output that is read",
  "output-sensitive": "a sensitive output would be passed on",
  "output-missing": "an input is missing",
  "targets-disagree": "an input's targets disagree",
  "not-targets": "its targets are not a list of names",
  "not-plannable": "it cannot be planned",
  "upstream-unreadable": "an upstream cannot be read",
};

function reasonsFor(blockers: readonly Blocker[]): string[] {
  const messages = blockers.map(toMessage);
  printProblems(messages);
  return [...new Set(messages.map((blocker) => REASONS[blocker.code] ?? blocker.summary))];
}

function printChanges({ changes: { listed, omitted } }: Plan): void {
  for (const change of listed) process.stdout.write(`  ${changeLine(change)}\n`);
  if (omitted > 0) say(`  and ${plural(omitted, "more change")}`);
}

function judge(stack: LocalStack, plan: Plan, consumers: readonly Consumer[], byPolicy: readonly string[]): Turn {
  const { counts, outputs } = plan;
  const { maxDestroy } = stack.rules;
  const lost = lostResources(counts);
  const reasons = [
    ...(lost > maxDestroy ? [`destroys ${lost}, and max_destroy is ${maxDestroy}`] : []),
    ...plan.unknownActions.map((word) => `unknown action ${code(word)}`),
    ...reasonsFor(outputContract({ ...stack, removed: false }, { ...outputs, known: {} }, consumers)),
    ...byPolicy,
  ];
  const passed = reasons.length === 0;
  const status = passed ? (plan.hasChanges ? "planned" : "no changes") : `blocked: ${reasons.join("; ")}`;
  return { counts, outputs, unsettled: false, status, passed };
}

/** A preview that fails says little: it may be the missing outputs that fail it. */
function deferred(awaited: readonly string[], preview?: Plan): Turn {
  const waiting = `deferred until ${some(awaited)} ${awaited.length === 1 ? "is" : "are"} applied`;
  if (preview === undefined) return { ...UNPLANNED, status: waiting, passed: true };
  const { counts, outputs, mocked } = preview;
  const status = `${waiting}; preview${mocked.length > 0 ? " with mock outputs" : ""}`;
  return { counts, outputs, unsettled: true, status, passed: true };
}

export async function takeTurn(
  stack: LocalStackOrList,
  { blockers, awaited, given }: Feed,
  consumers: readonly Consumer[],
  laptop: Laptop,
): Promise<Turn> {
  if (blockers.length > 0)
    return { ...UNPLANNED, status: `blocked: ${reasonsFor(blockers).join("; ")}`, passed: false };
  if (given === null || stack.kind === "targets") {
    if (awaited.length === 0) return FAILED;
    say("  There is no preview, as a value that it needs is not known yet.");
    return deferred(awaited);
  }
  const planned = await laptop.plan(stack, given);
  const lacking = planned.ok ? planned.value.plan.mocked : (planned.lacking ?? []);
  const waitsFor = [...new Set([...awaited, ...lacking])];
  if (!planned.ok && waitsFor.length === 0) return FAILED;
  if (!planned.ok) {
    if (planned.lacking !== undefined) say(`  There is no preview without the outputs of ${some(lacking)}.`);
    const turn = deferred(waitsFor);
    return planned.lacking === undefined ? { ...turn, status: `${turn.status}; its preview failed` } : turn;
  }
  if (waitsFor.length > 0) say("  A preview, which may differ from the plan:");
  const { plan, policy, policyErrorDetails } = planned.value;
  printChanges(plan);
  printDetails(policyErrorDetails);
  const byPolicy = policyReasons(policy);
  if (waitsFor.length === 0) return judge(stack, plan, consumers, byPolicy);
  const turn = deferred(waitsFor, plan);
  return { ...turn, status: [turn.status, ...byPolicy].join("; "), passed: byPolicy.length === 0 };
}
