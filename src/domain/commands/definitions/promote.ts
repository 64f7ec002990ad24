import { mayApply } from "../../approval/commenter-rules.ts";
import { onStack } from "../../blockers/blocker.ts";
import { openSteps } from "../../pulls/pull-request-record.ts";
import { type AffectedStack, withoutLists } from "../../pulls/stack-status.ts";
import { notFrozen } from "../../rollouts/freeze-rules.ts";
import { probeAgain } from "../../rollouts/probes.ts";
import { Rollout } from "../../rollouts/waves.ts";
import { audit } from "../../subjects/draft.ts";
import { some } from "../../text/text.ts";
import { stackList } from "../arguments.ts";
import { byWritingOrder, done, refuse, type Progress, CLOCK_SLACK_MS } from "../command.ts";
import { withStacks, type CommandDefinition, type WithStacks } from "../definition.ts";
import { selectAffected } from "../selection.ts";

/** Starts only a wave that is waiting for a person now. The waves before it are probed once more first. */
function promote({ draft, command, request, all, found }: WithStacks<"promote">): Progress {
  const rollout = new Rollout(found, all);
  const { chosen, blockers } = selectAffected(request.stacks, all);
  const stacks = withoutLists(chosen);
  const delayed = openSteps(draft.record).flatMap(({ command: apply, step }) => {
    const affected = stacks.find(({ stack }) => stack.state === step.state);
    const rolloutBlock =
      affected && byWritingOrder(apply, command) < 0 ? rollout.rolloutBlock(affected, step) : undefined;
    return affected === undefined || rolloutBlock === undefined ? [] : { step, affected, rolloutBlock };
  });
  // A webhook can come late. A `/promote` written during a bake does not count: its author had not seen the result.
  const bakedBefore = ({ stack }: AffectedStack): boolean =>
    (draft.record.entries[stack.state]?.watch?.since ?? 0) + (stack.rules.wave?.bakeMs ?? 0) <=
    command.at + CLOCK_SLACK_MS;
  const waiting = delayed.filter(
    ({ rolloutBlock, affected }) =>
      rolloutBlock.kind === "promote" && rollout.earlierWaves(affected).every(bakedBefore),
  );
  if (waiting.length === 0 && blockers.length === 0) {
    const early = delayed.flatMap(({ step, rolloutBlock }) => onStack(step.stackId, [rolloutBlock.blocker]));
    return refuse({ code: "nothing-to-promote", applying: delayed.length > 0 }, ...early);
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

export const PROMOTE: CommandDefinition<"promote"> = {
  help: { usage: "/promote [STACK...]", who: "as for `/apply`", does: "Starts a wave that waits for a person." },
  parse: (words) => stackList("promote", words),
  handle: (input) => (input.draft.facts.limits.planOnly ? refuse({ code: "plan-only" }) : withStacks(input, promote)),
};
