import { onStack, type Blocker } from "../../blockers/blocker.ts";
import { notHeld } from "../../holds/hold-rules.ts";
import { mayOverride } from "../../plans/destroy-rules.ts";
import type { RuleContext } from "../../pulls/rule-context.ts";
import type { Affected } from "../../pulls/stack-status.ts";
import { audit, editEntry, type Draft } from "../../subjects/draft.ts";
import { code } from "../../text/text.ts";
import { stackAndReason } from "../arguments.ts";
import { done, refuse, type Command, type Progress, type RequestOf } from "../command.ts";
import { withStacks, type CommandDefinition } from "../definition.ts";
import { findAffected } from "../selection.ts";

function abandonable({ repoRecord, facts }: RuleContext, { stack, status, heldBy }: Affected): Blocker[] {
  if (!stack.removed) return [{ code: "not-removed" }];
  if (status.kind === "applying" || status.kind === "applied")
    return [{ code: "already-applying", command: "abandon" }];
  return notHeld(repoRecord, facts.number, heldBy);
}

function abandon(
  draft: Draft & RuleContext,
  command: Command,
  request: RequestOf<"abandon">,
  all: readonly Affected[],
): Progress {
  const affected = findAffected(request.stack, all);
  if ("code" in affected) return refuse(affected);
  const { stack } = affected;
  const blockers = [...mayOverride(draft.facts, stack, command.author), ...abandonable(draft, affected)];
  if (blockers.length > 0) return refuse(...onStack(stack.id, blockers));
  editEntry(draft, stack.state).abandoned = { digest: stack.digest, by: command.author };
  audit(draft, { kind: "abandoned", actor: command.author, stackId: stack.id, detail: request.reason });
  return done(
    `The resources of ${code(stack.id)} stay in place, and so does its state. Nothing will manage them after the merge.`,
  );
}

export const ABANDON: CommandDefinition<"abandon"> = {
  help: {
    usage: "/abandon STACK [reason]",
    who: "maintain or admin, not the author",
    does: "Leaves a removed stack's resources in place.",
  },
  parse: (words) => stackAndReason("abandon", words),
  handle: (draft, command, request) => withStacks(draft, (all) => abandon(draft, command, request, all)),
};
