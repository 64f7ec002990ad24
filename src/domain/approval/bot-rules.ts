import type { Blocker } from "../blockers/blocker.ts";
import type { Command } from "../commands/command.ts";
import type { Situation } from "../pulls/rule-context.ts";
import { code } from "../text/text.ts";

type Asked = Pick<Situation, "docket" | "facts">;

/** A plan runs the pull request's providers with secrets, and nobody has chosen those that a bot brings. */
export function awaitsPerson({ docket, facts }: Asked): boolean {
  return facts.bot !== null && !facts.bot.autoplan && docket.revision?.plannedBy === undefined;
}

export function seenByPerson(situation: Asked): Blocker[] {
  if (!awaitsPerson(situation)) return [];
  return [
    {
      code: "not-requested",
      summary: `The bot ${code(situation.facts.author)} opened this pull request, and a plan would run its code with secrets.`,
      remedy: "Someone with write access can read the change, then comment `/plan`. Each push needs that again.",
    },
  ];
}

/** A comment names no commit, and the bot may have pushed since it was written. Times are whole seconds. */
export function pushedBefore({ docket, facts }: Asked, command: Command): Blocker[] {
  const pushedNoLaterThan = Math.min(docket.revision?.pushedNoLaterThan ?? Infinity, facts.lastPush?.at ?? Infinity);
  if (pushedNoLaterThan < command.at) return [];
  return [
    {
      code: "push-is-newer",
      summary: `The commit ${code(facts.head.slice(0, 7))} may have been pushed after this command was written.`,
      remedy: "Read the change as it is now, then comment `/plan` again.",
    },
  ];
}
