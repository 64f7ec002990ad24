import { toMessage } from "../blockers/blocker.ts";
import { code, didYouMean, shorten } from "../text/text.ts";
import { isFlag, typed } from "../text/typed-command.ts";
import type { RequestOf } from "./command.ts";

/** Parsers for the words after a command's name. */

export const MAX_LINE_LENGTH = 20_000;
const MAX_REASON_LENGTH = 500;
export const SEE_HELP = "Comment `/planlock help` to see the commands.";

type Invalid = RequestOf<"invalid">;

export function invalid(summary: string, remedy: string): Invalid {
  return { kind: "invalid", blocker: toMessage({ code: "invalid-command", problem: { summary, remedy } }) };
}

export function unknownFlag(name: string, flag: string, flags: readonly string[] = []): Invalid {
  const hint = didYouMean(flag, flags) || `Name stacks without a flag, as in ${typed(name, "STACK")}.`;
  return invalid(`${code(`/${name}`)} has no flag ${code(shorten(flag, 100))}.`, hint);
}

/** Free text. A quoted word that looks like a flag was given a `./`, which a reason does not want. */
export function reasonOf(words: readonly string[]): string {
  return shorten(words.map((word) => word.replace(/^\.\/(?=[-–—])/, "")).join(" "), MAX_REASON_LENGTH);
}

/** `[STACK...]` */
export function stackList<Name extends string>(
  kind: Name,
  words: readonly string[],
): { kind: Name; stacks: string[] } | Invalid {
  const flag = words.find(isFlag);
  return flag === undefined ? { kind, stacks: [...words] } : unknownFlag(kind, flag);
}

/** `STACK [reason]` */
export function stackAndReason<Name extends string>(
  kind: Name,
  [stack, ...reason]: readonly string[],
): { kind: Name; stack: string; reason: string } | Invalid {
  if (stack === undefined)
    return invalid(`${typed(kind)} needs a stack.`, `Comment ${typed(kind, "STACK", "[reason]")}.`);
  return isFlag(stack) ? unknownFlag(kind, stack) : { kind, stack, reason: reasonOf(reason) };
}
