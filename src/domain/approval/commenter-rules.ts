import type { Blocker } from "../blockers/blocker.ts";
import type { Command } from "../commands/command.ts";
import type { Plan } from "../plans/entry.ts";
import { hasRole, isAmong, type PullFacts } from "../pulls/facts.ts";
import type { Stack } from "../stacks/stack.ts";

const LACKS = { write: "no-write-access", maintain: "not-maintainer", admin: "not-admin" } as const;

export function needsRole(facts: PullFacts, login: string, role: keyof typeof LACKS): Blocker[] {
  return hasRole(facts, login, role) ? [] : [{ code: LACKS[role], login }];
}

/**
 * A person in `appliers` needs no write access. They still need read access, because the list may name someone who has
 * left.
 */
export function mayApply(facts: PullFacts, stack: Stack, login: string): Blocker[] {
  const { appliers } = stack.rules;
  if (appliers.length === 0) return needsRole(facts, login, "write");
  if (hasRole(facts, login, "read") && isAmong(facts, login, appliers)) return [];
  return [{ code: "not-an-applier", login, appliers }];
}

/** GitHub's times are whole seconds, so a command in the very second of publication may have come first. */
export function publishedBefore(plan: Plan, command: Command): Blocker[] {
  return plan.publishedAt !== null && plan.publishedAt < command.at ? [] : [{ code: "plan-is-newer" }];
}
