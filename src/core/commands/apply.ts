import { onStack, type Blocker } from "../blocker.ts";
import { byWritingOrder, refuse, type Command, type Progress, type RequestOf, type Step } from "../command.ts";
import type { Draft } from "../draft.ts";
import { commandGate, pullGate } from "../gates.ts";
import { needsRole } from "../rules/commander.ts";
import { notHeld } from "../rules/holds.ts";
import { select } from "../selection.ts";
import type { Situation } from "../situation.ts";
import { isSettled, type Standing } from "../standing.ts";
import { takeHolds } from "../steps/holds.ts";
import { code, shorten } from "../text.ts";

/** Their marker has to fit in the summary comment. */
export const MAX_HOLDS = 1000;

export const STILL_PLANNING: Blocker = {
  code: "no-plan",
  summary: "There is no plan for the current code yet.",
  remedy: "Wait for the plan, have it approved, then comment `/apply` again.",
};

function stackBlockers(situation: Situation, standing: Standing, command: Command): Blocker[] {
  const { stack, status } = standing;
  switch (status.kind) {
    case "planned":
      return commandGate(situation, standing, status.plan, command);
    case "planning":
      return onStack(stack.id, [STILL_PLANNING]);
    case "halted":
      return onStack(stack.id, status.halt.blockers);
    case "applying":
      return onStack(stack.id, [
        { code: "already-applying", summary: "It is being applied already.", remedy: "Wait for the result." },
      ]);
    default:
      return [];
  }
}

function choose(all: readonly Standing[], request: RequestOf<"apply">): { chosen: Standing[]; blockers: Blocker[] } {
  const ids = all.map(({ stack }) => stack.id);
  const { chosen, blockers } = select(request.stacks, ids, "stack that this pull request affects");
  const named = request.stacks.length === 0 ? [...all] : all.filter(({ stack }) => chosen.has(stack.id));
  if (request.planId === null) return { chosen: named, blockers };
  const insisted = named.filter(({ plan }) => plan?.id === request.planId);
  if (insisted.length === 1 && (request.stacks.length === 0 || named.length === 1))
    return { chosen: insisted, blockers };
  const summary = `${code(shorten(request.planId, 40))} is not the one current plan of the stacks named.`;
  return {
    chosen: [],
    blockers: [...blockers, { code: "other-plan", summary, remedy: "Copy the id from the summary comment." }],
  };
}

/** A webhook can come late. What was cancelled since it was written stays cancelled. */
function notCancelledSince({ docket }: Situation, command: Command): Blocker[] {
  const later = docket.commands.some(
    (other) => other.request.kind === "cancel" && other.accepted && byWritingOrder(other, command) > 0,
  );
  return later
    ? [{ code: "cancelled", summary: "A later `/cancel` took it back.", remedy: "Comment `/apply` again." }]
    : [];
}

/** Holds are taken all at once or not at all, so one that is missing anywhere refuses even a narrow selection. */
function holdable({ ledger, facts }: Situation, toHold: readonly Standing[], chosen: readonly Standing[]): Blocker[] {
  if (toHold.length > MAX_HOLDS) {
    return [
      { code: "too-many-stacks", summary: `One pull request may change ${MAX_HOLDS} stacks.`, remedy: "Split it." },
    ];
  }
  const judged = new Set(chosen.filter(({ status }) => status.kind === "planned"));
  return toHold
    .filter((standing) => !judged.has(standing))
    .flatMap(({ stack, heldBy }) => onStack(stack.id, notHeld(ledger, facts.number, heldBy)));
}

/** A state that a directory has left goes first, as its successor may want the same names. Other removals go last. */
function rank({ stack }: Standing): number {
  return !stack.removed ? 1 : stack.id === stack.path ? 2 : 0;
}

function stepOf({ stack, status }: Standing): Step[] {
  if (status.kind !== "planned") return [];
  return [
    { stackId: stack.id, state: stack.state, planId: status.plan.id, counts: status.plan.summary.counts, result: null },
  ];
}

export function apply(
  draft: Draft & Situation,
  command: Command,
  request: RequestOf<"apply">,
  all: readonly Standing[],
): Progress {
  const { chosen, blockers: misnamed } = choose(all, request);
  const changing = chosen.filter((standing) => !isSettled(standing));
  if (changing.length === 0 && misnamed.length === 0) {
    const summary =
      all.length === 0 ? "This pull request affects no stack." : "Every stack named is applied or has no changes.";
    const nothing = { code: "nothing-to-apply", summary, remedy: "There is nothing to apply." };
    return refuse(...needsRole(draft.facts, command.author, "write"), nothing);
  }
  const toHold = all.filter((standing) => !isSettled(standing));
  const blockers = [
    ...misnamed,
    ...notCancelledSince(draft, command),
    ...pullGate(draft.facts, command.at),
    ...changing.flatMap((standing) => stackBlockers(draft, standing, command)),
    ...holdable(draft, toHold, chosen),
  ];
  if (blockers.length > 0) return refuse(...blockers);
  takeHolds(draft, draft.facts.number, command, toHold);
  const steps = changing.toSorted((first, second) => rank(first) - rank(second)).flatMap(stepOf);
  return { kind: "applying", steps, marked: false };
}
