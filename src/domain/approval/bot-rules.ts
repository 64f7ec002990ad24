import type { Blocker } from "../blockers/blocker.ts";
import type { Command } from "../commands/command.ts";
import type { RuleContext } from "../pulls/rule-context.ts";
import { code } from "../text/text.ts";

type Asked = Pick<RuleContext, "record" | "facts">;

/** A plan runs the pull request's providers with secrets, and nobody has chosen those that a bot brings. */
export function awaitsPerson({ record, facts }: Asked): boolean {
  return facts.bot !== null && !facts.bot.autoplan && record.revision?.plannedBy === undefined;
}

export function seenByPerson(context: Asked): Blocker[] {
  if (!awaitsPerson(context)) return [];
  return [
    {
      code: "not-requested",
      summary: `The bot ${code(context.facts.author)} opened this pull request, and a plan would run its code with secrets.`,
      remedy: "Someone with write access can read the change, then comment `/plan`. Each push needs that again.",
    },
  ];
}

/** A comment names no commit, and the bot may have pushed since it was written. Times are whole seconds. */
export function pushedBefore({ record, facts }: Asked, command: Command): Blocker[] {
  const pushedNoLaterThan = Math.min(record.revision?.pushedNoLaterThan ?? Infinity, facts.lastPush?.at ?? Infinity);
  if (pushedNoLaterThan < command.at) return [];
  return [
    {
      code: "push-is-newer",
      summary: `The commit ${code(facts.head.slice(0, 7))} may have been pushed after this command was written.`,
      remedy: "Read the change as it is now, then comment `/plan` again.",
    },
  ];
}
