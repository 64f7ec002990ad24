import { onStack, type Blocker } from "../blockers/blocker.ts";
import { byWritingOrder, done, refuse, type Command, type Progress, type RequestOf } from "./command.ts";
import type { Discovery } from "../stacks/discovery.ts";
import { openSteps } from "../pulls/pull-request-record.ts";
import { audit, type Draft } from "../subjects/draft.ts";
import { mayApply, needsRole } from "../approval/commenter-rules.ts";
import { notFrozen, periodKey } from "../rollouts/freeze-rules.ts";
import { select } from "./selection.ts";
import type { RuleContext } from "../pulls/rule-context.ts";
import { type Affected, type AffectedStack, affectedStacks, isResolved, withoutLists } from "../pulls/stack-status.ts";
import { probeAgain } from "../rollouts/probes.ts";
import { some } from "../text/text.ts";
import { Rollout } from "../rollouts/waves.ts";

/** How far GitHub's clock may be behind the servers'. */
const CLOCK_SLACK_MS = 60_000;

function named(all: readonly Affected[], names: readonly string[]): { chosen: AffectedStack[]; blockers: Blocker[] } {
  const ids = all.map(({ stack }) => stack.id);
  const { chosen, blockers } = select(names, ids, "affected");
  return { chosen: withoutLists(all).filter(({ stack }) => names.length === 0 || chosen.has(stack.id)), blockers };
}

/** It starts only a wave that is waiting for it now, and the waves before are probed once more first. */
export function promote(
  draft: Draft & RuleContext,
  command: Command,
  request: RequestOf<"promote">,
  found: Discovery,
): Progress {
  const all = affectedStacks(draft, found);
  const rollout = new Rollout(found, all);
  const { chosen, blockers } = named(all, request.stacks);
  const held = openSteps(draft.record).flatMap(({ command: apply, step }) => {
    const affected = chosen.find(({ stack }) => stack.state === step.state);
    const holdUp = affected && byWritingOrder(apply, command) < 0 ? rollout.holdUp(affected, step) : undefined;
    return affected === undefined || holdUp === undefined ? [] : { step, affected, holdUp };
  });
  // A webhook can come late, and a command written during a bake was not meant for what the bake then showed.
  const bakedBefore = ({ stack }: AffectedStack): boolean =>
    (draft.record.entries[stack.state]?.watch?.since ?? 0) + (stack.rules.wave?.bakeMs ?? 0) <=
    command.at + CLOCK_SLACK_MS;
  const waiting = held.filter(
    ({ holdUp, affected }) => holdUp.kind === "promote" && rollout.earlierWaves(affected).every(bakedBefore),
  );
  if (waiting.length === 0 && blockers.length === 0) {
    const early = held.flatMap(({ step, holdUp }) => onStack(step.stackId, [holdUp.blocker]));
    return refuse({ code: "nothing-to-promote", applying: held.length > 0 }, ...early);
  }
  for (const { affected } of waiting) {
    const { stack, freezes } = affected;
    blockers.push(...onStack(stack.id, [...mayApply(draft.facts, stack, command.author), ...notFrozen(freezes)]));
  }
  if (blockers.length > 0) return refuse(...blockers);
  for (const { step, affected } of waiting) {
    const { stackId, planId } = step;
    step.promoted = true;
    probeAgain(draft, rollout.earlierWaves(affected));
    const detail = affected.stack.rules.wave?.name ?? "";
    audit(draft, { kind: "promoted", actor: command.author, commandId: command.id, stackId, planId, detail });
  }
  return done(`Going on with ${some(waiting.map(({ step }) => step.stackId))}.`);
}

export function probe(draft: Draft & RuleContext, request: RequestOf<"probe">, found: Discovery): Progress {
  const { chosen, blockers } = named(affectedStacks(draft, found), request.stacks);
  if (blockers.length > 0) return refuse(...blockers);
  const probed = probeAgain(draft, chosen).map(({ stack }) => stack.id);
  if (probed.length > 0) return done(`Probing ${some(probed)} again. The summary comment will show the result.`);
  return refuse({ code: "nothing-to-probe" });
}

/** It reaches only the freezes that were on when it was written. */
export function overrideFreeze(
  draft: Draft & RuleContext,
  command: Command,
  { reason }: RequestOf<"override-freeze">,
  found: Discovery,
): Progress {
  const periods = affectedStacks(draft, found)
    .filter((affected) => !isResolved(affected))
    .flatMap(({ freezes }) => freezes)
    .filter(({ from }) => from <= command.at + CLOCK_SLACK_MS);
  const blockers = needsRole(draft.facts, command.author, "admin");
  if (periods.length === 0) blockers.push({ code: "not-frozen" });
  if (blockers.length > 0) return refuse(...blockers);
  const revision = draft.record.revision?.serial ?? 0;
  const names = [...new Set(periods.map(({ freeze }) => freeze.name))];
  for (const period of new Set(periods.map(periodKey)))
    draft.record.freezeOverrides.push({ period, revision, by: command.author });
  const detail = `${names.join(", ")}: ${reason}`;
  audit(draft, { kind: "freeze-overridden", actor: command.author, commandId: command.id, detail });
  return done(`This commit may be applied during ${some(names)}. That still takes the usual approval and \`/apply\`.`);
}
