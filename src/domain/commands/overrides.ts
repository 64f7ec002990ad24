import { onStack, type Blocker } from "../blockers/blocker.ts";
import { done, refuse, type Command, type Progress, type RequestOf } from "./command.ts";
import { audit, editEntry, type Draft } from "../subjects/draft.ts";
import { publishedBefore } from "../approval/commenter-rules.ts";
import { notHeld } from "../holds/hold-rules.ts";
import { exceedsLimit, mayOverride } from "../plans/destroy-rules.ts";
import { resolveName, unknownStack } from "./selection.ts";
import type { RuleContext } from "../pulls/rule-context.ts";
import { type Affected, isAffectedStack } from "../pulls/stack-status.ts";
import { code } from "../text/text.ts";

export function findStanding(all: readonly Affected[], name: string): Affected | Blocker {
  const ids = all.map(({ stack }) => stack.id);
  const id = resolveName(name, ids);
  return all.find(({ stack }) => stack.id === id) ?? unknownStack(name, ids, "affected");
}

function liftable(affected: Affected, planId: string, command: Command): Blocker[] {
  const { plan } = affected;
  if (plan?.id !== planId || !isAffectedStack(affected))
    return [{ code: "other-plan", command: "allow-destroy", planId }];
  if (plan.preview) return [{ code: "preview" }];
  if (!exceedsLimit(affected, plan)) return [{ code: "within-limit" }];
  return publishedBefore(plan, command);
}

export function allowDestroy(
  draft: Draft & RuleContext,
  command: Command,
  request: RequestOf<"allow-destroy">,
  all: readonly Affected[],
): Progress {
  const blockers: Blocker[] = [];
  const allowed: Affected[] = [];
  for (const { stack: name, planId } of request.plans) {
    const affected = findStanding(all, name);
    if ("code" in affected) {
      blockers.push(affected);
      continue;
    }
    const { stack } = affected;
    allowed.push(affected);
    blockers.push(
      ...onStack(stack.id, [
        ...mayOverride(draft.facts, stack, command.author),
        ...liftable(affected, planId, command),
      ]),
    );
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

function abandonable({ repoRecord, facts }: RuleContext, { stack, status, heldBy }: Affected): Blocker[] {
  if (!stack.removed) return [{ code: "not-removed" }];
  if (status.kind === "applying" || status.kind === "applied")
    return [{ code: "already-applying", command: "abandon" }];
  return notHeld(repoRecord, facts.number, heldBy);
}

export function abandon(
  draft: Draft & RuleContext,
  command: Command,
  request: RequestOf<"abandon">,
  all: readonly Affected[],
): Progress {
  const affected = findStanding(all, request.stack);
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
