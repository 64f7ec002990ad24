import type { Blocker } from "../blockers/blocker.ts";
import type { Command } from "../commands/command.ts";
import type { RuleContext } from "../pulls/rule-context.ts";

type Asked = Pick<RuleContext, "record" | "facts">;

/**
 * Whether a bot's commit still needs a person's `/plan`. A plan runs the commit's providers with secrets, and no person
 * has reviewed them.
 */
export function awaitsPerson({ record, facts }: Asked): boolean {
  return facts.bot !== null && !facts.bot.autoplan && record.revision?.plannedBy === undefined;
}

export function seenByPerson(context: Asked): Blocker[] {
  return awaitsPerson(context) ? [{ code: "not-requested", why: "bot", bot: context.facts.author }] : [];
}

/** A comment names no commit, and the bot may have pushed since it was written. Times are whole seconds. */
export function pushedBefore({ record, facts }: Asked, command: Command): Blocker[] {
  const pushedNoLaterThan = Math.min(record.revision?.pushedNoLaterThan ?? Infinity, facts.lastPush?.at ?? Infinity);
  return pushedNoLaterThan < command.at ? [] : [{ code: "push-is-newer", head: facts.head }];
}
