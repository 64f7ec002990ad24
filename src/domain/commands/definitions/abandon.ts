import { onStack, type Blocker } from "../../blockers/blocker.ts";
import { notHeld } from "../../holds/hold-rules.ts";
import { mayOverride } from "../../plans/destroy-rules.ts";
import type { RuleContext } from "../../pulls/rule-context.ts";
import type { Affected } from "../../pulls/stack-status.ts";
import { audit, editEntry } from "../../subjects/draft.ts";
import { code } from "../../text/text.ts";
import { stackAndReason } from "../arguments.ts";
import { done, refuse, type Progress } from "../command.ts";
import { withStacks, type CommandDefinition, type WithStacks } from "../definition.ts";
import { findAffected } from "../selection.ts";

function abandonable({ repoRecord, facts }: RuleContext, { stack, status, heldBy }: Affected): Blocker[] {
  if (!stack.removed) return [{ code: "not-removed" }];
  if (status.kind === "applying" || status.kind === "applied")
    return [{ code: "already-applying", command: "abandon" }];
  return notHeld(repoRecord, facts.number, heldBy);
}

function abandon({ draft, command, request, all }: WithStacks<"abandon">): Progress {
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
  handle: (input) => withStacks(input, abandon),
};
