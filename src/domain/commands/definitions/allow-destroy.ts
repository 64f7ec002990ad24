import { publishedBefore } from "../../approval/commenter-rules.ts";
import { onStack, type Blocker } from "../../blockers/blocker.ts";
import { exceedsLimit, mayOverride } from "../../plans/destroy-rules.ts";
import { type Affected, isAffectedStack } from "../../pulls/stack-status.ts";
import { audit, editEntry } from "../../subjects/draft.ts";
import { code } from "../../text/text.ts";
import { invalid, reasonOf } from "../arguments.ts";
import { done, refuse, type Command, type Progress, type RequestOf } from "../command.ts";
import { withStacks, type CommandDefinition, type WithStacks } from "../definition.ts";
import { findAffected } from "../selection.ts";

/** A miscopied id is still taken for one, so that it is refused and not filed away as a reason. */
function looksLikePlanId(word: string): boolean {
  return /^[0-9a-f]{12}$|^(?=.*\d)(?=.*[a-f])[0-9a-f]{7,}$/i.test(word);
}

function parseAllowDestroy(words: readonly string[]): RequestOf<"allow-destroy" | "invalid"> {
  const plans: { stack: string; planId: string }[] = [];
  for (;;) {
    const [stack, planId] = words.slice(plans.length * 2, plans.length * 2 + 2);
    if (stack === undefined || planId === undefined || !looksLikePlanId(planId)) break;
    plans.push({ stack, planId: planId.toLowerCase() });
  }
  if (plans.length > 0) return { kind: "allow-destroy", plans, reason: reasonOf(words.slice(plans.length * 2)) };
  return invalid(
    "`/allow-destroy` needs a stack and the id of its plan.",
    "Copy the `/allow-destroy STACK PLAN_ID` line from the summary comment.",
  );
}

function allowable(affected: Affected, planId: string, command: Command): Blocker[] {
  const { plan } = affected;
  if (plan?.id !== planId || !isAffectedStack(affected))
    return [{ code: "other-plan", command: "allow-destroy", planId }];
  if (plan.preview) return [{ code: "preview" }];
  if (!exceedsLimit(affected, plan)) return [{ code: "within-limit" }];
  return publishedBefore(plan, command);
}

function allowDestroy({ draft, command, request, all }: WithStacks<"allow-destroy">): Progress {
  const blockers: Blocker[] = [];
  const allowed: Affected[] = [];
  for (const { stack: name, planId } of request.plans) {
    const affected = findAffected(name, all);
    if ("code" in affected) {
      blockers.push(affected);
      continue;
    }
    const { stack } = affected;
    const own = [...mayOverride(draft.facts, stack, command.author), ...allowable(affected, planId, command)];
    allowed.push(affected);
    blockers.push(...onStack(stack.id, own));
  }
  if (blockers.length > 0) return refuse(...blockers);
  for (const { stack } of allowed) {
    const { plan } = editEntry(draft, stack.state);
    if (plan === null) continue;
    plan.allowedBy = command.author;
    const { counts } = plan.summary;
    audit(draft, {
      kind: "destroy-allowed",
      actor: command.author,
      stackId: stack.id,
      planId: plan.id,
      counts,
      detail: request.reason,
    });
  }
  const plans = allowed.map(({ stack, plan }) => `${code(stack.id)} (plan ${code(plan?.id ?? "")})`).join(", ");
  return done(`${plans} may exceed \`max_destroy\`. Applying still takes the usual approval and \`/apply\`.`);
}

export const ALLOW_DESTROY: CommandDefinition<"allow-destroy"> = {
  help: {
    usage: "/allow-destroy STACK PLAN_ID ... [reason]",
    who: "maintain or admin, not the author",
    does: "Lets exactly those plans exceed `max_destroy`.",
  },
  parse: parseAllowDestroy,
  handle: (input) => withStacks(input, allowDestroy),
};
