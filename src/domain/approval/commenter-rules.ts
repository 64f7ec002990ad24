import type { Blocker } from "../blockers/blocker.ts";
import type { Command } from "../commands/command.ts";
import { hasRole, isAmong, type PullFacts } from "../pulls/facts.ts";
import type { Stack } from "../stacks/stack.ts";
import { code } from "../text/text.ts";
import type { Plan } from "../plans/entry.ts";

const LACKS = {
  write: ["no-write-access", "write access"],
  maintain: ["not-maintainer", "the maintain or admin role"],
  admin: ["not-admin", "the admin role"],
} as const;

export function needsRole(facts: PullFacts, login: string, role: keyof typeof LACKS): Blocker[] {
  if (hasRole(facts, login, role)) return [];
  const [blockerCode, access] = LACKS[role];
  const remedy = `Ask someone with ${access} to give the command.`;
  return [{ code: blockerCode, summary: `${code(login)} lacks ${access}.`, remedy }];
}

/** Being listed stands in for write access, but not for access as such: a name outlasts its owner's job. */
export function mayApply(facts: PullFacts, stack: Stack, login: string): Blocker[] {
  const { appliers } = stack.rules;
  if (appliers.length === 0) return needsRole(facts, login, "write");
  if (hasRole(facts, login, "read") && isAmong(facts, login, appliers)) return [];
  return [
    {
      code: "not-an-applier",
      summary: `${code(login)} is not among the \`appliers\`, or has no access to the repository.`,
      remedy: `Ask ${appliers.map(code).join(" or ")} to give the command.`,
    },
  ];
}

/** GitHub's times are whole seconds, so a command in the very second of publication may have come first. */
export function publishedBefore(plan: Plan, command: Command): Blocker[] {
  if (plan.publishedAt !== null && plan.publishedAt < command.at) return [];
  return [
    {
      code: "plan-is-newer",
      summary: "The current plan was published after this command was written.",
      remedy: "Read the plan in the summary comment, then give the command again.",
    },
  ];
}
