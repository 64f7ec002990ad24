import { needsRole } from "../../approval/commenter-rules.ts";
import { onStack, type Blocker, fromStored } from "../../blockers/blocker.ts";
import { notHeld } from "../../holds/hold-rules.ts";
import { MAX_HOLDS } from "../../holds/marker.ts";
import { takeHolds } from "../../holds/take-holds.ts";
import { behindDeferred, inOrder, notCircular, orderOf, stepsFor } from "../../layers/order.ts";
import { plansOf } from "../../plans/entry.ts";
import { hasRole } from "../../pulls/facts.ts";
import { commandGate, pullGate } from "../../pulls/gates.ts";
import { type RuleContext, currentDiscovery } from "../../pulls/rule-context.ts";
import {
  type Affected,
  type AffectedStack,
  isAffectedStack,
  isResolved,
  withoutLists,
  idsOf,
} from "../../pulls/stack-status.ts";
import { probeAgain, watchOver } from "../../rollouts/probes.ts";
import { Rollout } from "../../rollouts/waves.ts";
import { some } from "../../text/text.ts";
import { isFlag } from "../../text/typed-command.ts";
import { invalid, unknownFlag } from "../arguments.ts";
import { withSelector } from "../atlantis-selection.ts";
import { byWritingOrder, done, refuse, type Command, type Progress, type RequestOf } from "../command.ts";
import { whileRunnable, withStacks, type CommandDefinition, type WithStacks } from "../definition.ts";
import { selectAffected } from "../selection.ts";

function parseApply(words: readonly string[]): RequestOf<"apply" | "invalid"> {
  const rest = words.flatMap((word) => (/^--plan=/i.test(word) ? ["--plan", word.slice(7)] : word));
  const position = rest.findIndex((word) => word.toLowerCase() === "--plan");
  const planId = position === -1 ? null : (rest.splice(position, 2)[1] ?? "").toLowerCase();
  if (planId === "") return invalid("`--plan` needs a plan id.", "Copy the id from the summary comment.");
  const flag = rest.find(isFlag);
  if (flag?.toLowerCase() === "--plan") return invalid("`--plan` is given twice.", "Give one plan id, or name stacks.");
  return flag === undefined ? { kind: "apply", stacks: rest, planId } : unknownFlag("apply", flag, ["--plan"]);
}

function stackBlockers(context: RuleContext, affected: Affected, command: Command): Blocker[] {
  const { stack, status } = affected;
  switch (status.kind) {
    case "planned":
      return isAffectedStack(affected) ? commandGate(context, affected, status.plan, command) : [];
    case "planning":
      return onStack(stack.id, [{ code: "no-plan" }]);
    case "halted":
      return onStack(stack.id, fromStored(status.halt.blockers));
    case "blocked":
      return onStack(stack.id, status.blockers);
    case "applying":
      return onStack(stack.id, [{ code: "already-applying", command: "apply" }]);
    default:
      return [];
  }
}

function choose(all: readonly Affected[], request: RequestOf<"apply">): { chosen: Affected[]; blockers: Blocker[] } {
  const { chosen: named, blockers } = selectAffected(request.stacks, all);
  if (request.planId === null) return { chosen: named, blockers };
  const withId = named.filter(({ plan }) => plan?.id === request.planId);
  if (withId.length === 1 && (request.stacks.length === 0 || named.length === 1)) return { chosen: withId, blockers };
  return { chosen: [], blockers: [...blockers, { code: "other-plan", command: "apply", planId: request.planId }] };
}

/** An `/apply` whose webhook arrives late is refused if a `/cancel` was written after it. */
function notCancelledSince({ record }: RuleContext, command: Command): Blocker[] {
  const later = record.commands.some(
    (other) => other.request.kind === "cancel" && other.accepted && byWritingOrder(other, command) > 0,
  );
  return later ? [{ code: "cancelled", what: "late-apply" }] : [];
}

/** Holds are taken all at once or not at all, so one that is missing anywhere refuses even a narrow selection. */
function holdable(
  { repoRecord, facts }: RuleContext,
  toHold: readonly AffectedStack[],
  going: readonly Affected[],
): Blocker[] {
  if (toHold.reduce((sum, { movedFrom }) => sum + 1 + movedFrom.length, 0) > MAX_HOLDS) {
    return [{ code: "too-many-stacks", limit: MAX_HOLDS }];
  }
  const judged = new Set(going.filter(({ status }) => status.kind === "planned"));
  return toHold
    .filter((affected) => !judged.has(affected))
    .flatMap(({ stack, heldBy }) => onStack(stack.id, notHeld(repoRecord, facts.number, heldBy)));
}

/** Until a `targets_from` has been read, Planlock does not know which targets to hold. */
function targetsKnown(all: readonly Affected[]): Blocker[] {
  return all
    .filter(({ stack, status }) => stack.kind === "targets" && status.kind !== "deferred")
    .flatMap(({ stack }) => onStack(stack.id, [{ code: "unknown-targets" }]));
}

function apply({ draft, command, request, all, found }: WithStacks<"apply">): Progress {
  const { chosen, blockers: misnamed } = choose(all, request);
  const changing = chosen.filter((affected) => !isResolved(affected));
  const failing = withoutLists(chosen).filter(({ health }) => health.kind === "failing");
  if (changing.length === 0 && misnamed.length === 0) {
    if (failing.length > 0 && hasRole(draft.facts, command.author, "write")) {
      const ids = some(idsOf(probeAgain(draft, failing)));
      return done(`Nothing is left to apply. Probing ${ids} again.`);
    }
    const nothing: Blocker = { code: "nothing-to-apply", affected: all.length };
    return refuse(...needsRole(draft.facts, command.author, "write"), nothing);
  }
  const order = orderOf(found, all);
  const later = changing.filter(({ stack }) => order.later.has(stack.state));
  const going = changing.filter(({ stack }) => !order.later.has(stack.state));
  const toHold = withoutLists(all).filter((affected) => !isResolved(affected));
  const together = new Set(going);
  const waiting = (affected: Affected): Blocker[] =>
    affected.status.kind === "deferred" ? affected.status.blockers : behindDeferred(order, affected);
  const blockers = [
    ...misnamed,
    ...notCancelledSince(draft, command),
    ...pullGate(draft.facts, command.at),
    ...going.flatMap((affected) => stackBlockers(draft, affected, command)),
    ...going.flatMap((affected) => onStack(affected.stack.id, inOrder(order, affected, together))),
    ...(going.length > 0 ? [] : later.flatMap((affected) => onStack(affected.stack.id, waiting(affected)))),
    ...notCircular(order, going),
    ...targetsKnown(all.filter((affected) => !together.has(affected))),
    ...holdable(draft, toHold, going),
  ];
  if (blockers.length > 0) return refuse(...blockers);
  takeHolds(draft, draft.facts.number, command, toHold);
  // Probe the upstreams and earlier waves again: their last probe may be old, or they may have recovered since.
  const rollout = new Rollout(found, all);
  const toApply = withoutLists(going);
  const earlier = new Set(toApply.flatMap((each) => rollout.earlierWaves(each)));
  probeAgain(draft, [
    ...new Set([...failing, ...earlier, ...toApply.flatMap((each) => rollout.watchedUpstreams(each))]),
  ]);
  // An earlier wave with no changes may have got this very change from elsewhere, and never have been probed.
  for (const { stack, status } of earlier) if (status.kind === "no-changes") watchOver(draft, stack.state);
  return { kind: "applying", steps: stepsFor(order, toApply), later: idsOf(later), marked: false };
}

/** With nothing planned for this head, no later plan could be the one that was meant, so there is no use in waiting. */
function cameBeforeAnyPlan(context: RuleContext): boolean {
  const { record } = context;
  const planned = plansOf(record).some((plan) => plan.binding.revision === record.revision?.serial);
  return !planned && currentDiscovery(context).kind === "pending";
}

export const APPLY: CommandDefinition<"apply"> = {
  help: {
    usage: "/apply [STACK...] [--plan ID]",
    who: "`appliers` when set, else write access",
    does: "Applies the approved plans, in order. A STACK may be a glob.",
  },
  parse: parseApply,
  handle(input) {
    const { draft } = input;
    if (draft.facts.limits.planOnly) return refuse({ code: "plan-only" });
    if (cameBeforeAnyPlan(draft)) return whileRunnable(draft, () => refuse({ code: "no-plan" }));
    return withStacks(input, (known) =>
      withSelector(known.request, known.found, (request) => apply({ ...known, request })),
    );
  },
};
