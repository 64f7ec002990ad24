import { refuseStep } from "../../applies/advance-applies.ts";
import { toMessage, type Blocker } from "../../blockers/blocker.ts";
import { hashOf } from "../../collections/hash.ts";
import { openSteps } from "../../pulls/pull-request-record.ts";
import { currentDiscovery, wantedDiscovery, type RuleContext } from "../../pulls/rule-context.ts";
import { isPlanning, affectedStacks, withoutLists } from "../../pulls/stack-status.ts";
import { probesOf } from "../../rollouts/health.ts";
import { watchOver } from "../../rollouts/probes.ts";
import { stateOf } from "../../runs/run.ts";
import { storeInspection } from "../../states/inspections.ts";
import { dropRuns, editEntry, type Draft } from "../../subjects/draft.ts";
import { plural } from "../../text/text.ts";
import { invalid } from "../arguments.ts";
import { byWritingOrder, done, refuse, type Command, type Progress } from "../command.ts";
import { asWriter, type CommandDefinition, type Input } from "../definition.ts";

const CANCELLED: Blocker = { code: "cancelled", what: "planning" };
const PROBES_CANCELLED: Blocker = { code: "cancelled", what: "probes" };
const TAKEN_BACK: Blocker = { code: "cancelled", what: "command" };

function cancelPlanning(draft: Draft & RuleContext): number {
  const { record } = draft;
  const current = currentDiscovery(draft);
  record.added = [];
  const states = new Set(record.runs.flatMap((run) => (run.task.kind === "plan" ? (stateOf(run) ?? []) : [])));
  if (current.kind === "found") {
    for (const { stack } of affectedStacks(draft, current.found).filter(isPlanning)) states.add(stack.state);
  }
  for (const state of states) editEntry(draft, state).halt = { kind: "cancelled", blockers: [toMessage(CANCELLED)] };
  // Without a result, the next reconcile would ask for each inspection again.
  const inspections = record.runs.flatMap(({ task }) => (task.kind === "inspect" ? [task] : []));
  for (const task of inspections) {
    storeInspection(draft, task, { kind: "failed", blockers: [toMessage(CANCELLED)] });
    states.add(task.stack.state);
  }
  dropRuns(draft, (run) => run.task.kind !== "apply");
  if (current.kind !== "pending") return states.size;
  const result = { kind: "failed" as const, blockers: [toMessage(CANCELLED)] };
  record.discovery = { request: wantedDiscovery(draft), revision: record.revision?.serial ?? 0, result };
  return states.size + 1;
}

/** A cancelled probe counts as failed. So it is not queued again, and nothing that waits for it goes on. */
function cancelProbes(draft: Draft & RuleContext): number {
  const current = currentDiscovery(draft);
  const all = current.kind === "found" ? withoutLists(affectedStacks(draft, current.found)) : [];
  const probing = all.filter(({ health }) => health.kind === "probing");
  for (const { stack } of probing) {
    const verdict = { probes: hashOf(probesOf(stack)), at: draft.now, failures: [toMessage(PROBES_CANCELLED)] };
    Object.assign(watchOver(draft, stack.state), { verdict, again: false });
  }
  return probing.length;
}

/** Cancels only what was asked for before this comment was written, whatever order the webhooks came in. */
function cancel({ draft, command }: Input<"cancel">): Progress {
  const { record } = draft;
  const earlier = (other: Command): boolean => byWritingOrder(other, command) < 0;
  let dropped = 0;
  let interrupted = 0;
  for (const other of record.commands.filter((each) => each.progress.kind === "pending" && earlier(each))) {
    if (other.request.kind !== "apply" && other.request.kind !== "plan" && other.request.kind !== "promote") continue;
    other.progress = refuse(TAKEN_BACK);
    dropped += 1;
  }
  for (const { step } of openSteps(record).filter((open) => earlier(open.command))) {
    refuseStep(draft, step, [TAKEN_BACK]);
    const run = record.runs.find((each) => each.phase === "started" && stateOf(each) === step.state);
    if (run === undefined) dropped += 1;
    else interrupted += 1;
    if (run !== undefined) run.cancelled = true;
  }
  // A worker that went silent may yet come back, with its apply still going.
  for (const run of record.runs) if (run.phase === "lost") run.cancelled = true;
  const acceptedSince = (...kinds: Command["request"]["kind"][]): boolean =>
    record.commands.some((other) => kinds.includes(other.request.kind) && other.accepted && !earlier(other));
  const added = record.added.length;
  if (draft.facts.state === "open") {
    if (!acceptedSince("probe", "apply", "promote")) dropped += cancelProbes(draft);
    if (!acceptedSince("plan")) dropped += cancelPlanning(draft);
  }

  const parts = [
    ...(dropped > 0 ? [`Cancelled ${plural(dropped, "run")}.`] : []),
    ...(record.added.length < added ? [`Dropped the ${plural(added, "stack")} that \`/plan\` had added.`] : []),
    ...(interrupted > 0 ? ["The running apply gets one interrupt, and may take a while to save its state."] : []),
  ];
  return done(parts.join(" ") || "Nothing was queued or running.");
}

export const CANCEL: CommandDefinition<"cancel"> = {
  help: { usage: "/cancel", who: "write access", does: "Drops queued runs and interrupts running ones gracefully." },
  parse: (words) =>
    words.length === 0
      ? { kind: "cancel" }
      : invalid("`/cancel` takes no stack: it stops every run of this pull request.", "Comment `/cancel` alone."),
  handle: (input) => asWriter(input, () => cancel(input)),
};
