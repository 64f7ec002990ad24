import { publishedBefore } from "../../approval/commenter-rules.ts";
import { onStack, type Blocker } from "../../blockers/blocker.ts";
import { stateEntry } from "../../holds/repository-record.ts";
import { mayOverride } from "../../plans/destroy-rules.ts";
import type { RuleContext } from "../../pulls/rule-context.ts";
import type { Affected } from "../../pulls/stack-status.ts";
import { isStack } from "../../stacks/target-list.ts";
import { recordState } from "../../states/record-lineages.ts";
import { audit, editState } from "../../subjects/draft.ts";
import { code } from "../../text/text.ts";
import { typed } from "../../text/typed-command.ts";
import { stackAndReason } from "../arguments.ts";
import { done, refuse, type Command, type Progress } from "../command.ts";
import { withStacks, type CommandDefinition, type WithStacks } from "../definition.ts";
import { findAffected } from "../selection.ts";

/** A maintainer accepts only what they could have seen when they wrote the command. */
function acceptable({ repoRecord }: RuleContext, affected: Affected, command: Command): Blocker[] {
  const { stack, movedFrom, plan, stateBlockers } = affected;
  const unsaved = [stack, ...movedFrom].flatMap(({ state }) => stateEntry(repoRecord, state).unsaved ?? []);
  if (unsaved.some(({ appliedAt }) => appliedAt > command.at)) return [{ code: "apply-is-newer" }];
  if (unsaved.length > 0) return [];
  const unexpected = stateBlockers.some((blocker) => blocker.code === "unexpected-state");
  return plan !== undefined && unexpected ? publishedBefore(plan, command) : [{ code: "nothing-to-accept" }];
}

function acceptState({ draft, command, request, all }: WithStacks<"accept-state">): Progress {
  const affected = findAffected(request.stack, all);
  if ("code" in affected) return refuse(affected);
  const { stack, plan } = affected;
  const blockers = [...mayOverride(draft.facts, stack, command.author), ...acceptable(draft, affected, command)];
  if (blockers.length > 0) return refuse(...onStack(stack.id, blockers));

  const entries = [stack, ...affected.movedFrom].map(({ state }) => editState(draft, state));
  const wasUnsaved = entries.some(({ unsaved }) => unsaved !== undefined);
  for (const entry of entries) delete entry.unsaved;
  const facts = plan?.summary.state;
  if (facts !== undefined && !wasUnsaved && isStack(stack)) recordState(draft, stack, facts, true);
  audit(draft, { kind: "state-accepted", actor: command.author, stackId: stack.id, detail: request.reason });
  const caveat = wasUnsaved ? " It lacks what the unsaved apply did, so a plan may create that again." : "";
  const next =
    plan === undefined
      ? `Comment ${typed("plan", stack.id)} to plan it.`
      : "Applying still takes the usual approval and `/apply`.";
  return done(`The state of ${code(stack.id)} is accepted as the backend has it.${caveat} ${next}`);
}

export const ACCEPT_STATE: CommandDefinition<"accept-state"> = {
  help: {
    usage: "/accept-state STACK [reason]",
    who: "maintain or admin, not the author",
    does: "Accepts a state that is empty, another one, or without an apply that could not be saved.",
  },
  parse: (words) => stackAndReason("accept-state", words),
  handle: (input) => withStacks(input, acceptState),
};
