import { toMessage } from "../blockers/blocker.ts";
import { isFlag, typed } from "../text/typed-command.ts";
import type { Request } from "./command.ts";
import { code, didYouMean, shorten } from "../text/text.ts";

const NAMES = [
  "plan",
  "apply",
  "allow-destroy",
  "abandon",
  "accept-state",
  "unlock",
  "cancel",
  "promote",
  "probe",
  "override-freeze",
];
export const MAX_LINE_LENGTH = 20_000;
const MAX_REASON_LENGTH = 500;
const HELP = "Comment `/planlock help` to see the commands.";

/** A word in quotes is never a flag. One that looks like a flag becomes `./WORD`, which names the same stack. */
function split(line: string): string[] {
  return [...line.matchAll(/"((?:[^"\\]|\\.)*)"(?!\S)|\S+/g)].map(([word, quoted]) => {
    const text = quoted?.replace(/\\(.)/g, "$1");
    return text !== undefined && isFlag(text) ? `./${text}` : (text ?? word);
  });
}

export function invalid(summary: string, remedy: string): Request {
  return { kind: "invalid", blocker: toMessage({ code: "invalid-command", problem: { summary, remedy } }) };
}

function unknownFlag(name: string, flag: string, flags: readonly string[]): Request {
  const hint = didYouMean(flag, flags) || `Name stacks without a flag, as in ${typed(name, "STACK")}.`;
  return invalid(`${code(`/${name}`)} has no flag ${code(shorten(flag, 100))}.`, hint);
}

function parseApply(words: readonly string[]): Request {
  const rest = words.flatMap((word) => (/^--plan=/i.test(word) ? ["--plan", word.slice(7)] : word));
  const position = rest.findIndex((word) => word.toLowerCase() === "--plan");
  const planId = position === -1 ? null : (rest.splice(position, 2)[1] ?? "").toLowerCase();
  if (planId === "") return invalid("`--plan` needs a plan id.", "Copy the id from the summary comment.");
  const flag = rest.find(isFlag);
  if (flag?.toLowerCase() === "--plan") return invalid("`--plan` is given twice.", "Give one plan id, or name stacks.");
  return flag === undefined ? { kind: "apply", stacks: rest, planId } : unknownFlag("apply", flag, ["--plan"]);
}

function reasonOf(words: readonly string[]): string {
  return shorten(words.map((word) => word.replace(/^\.\/(?=[-–—])/, "")).join(" "), MAX_REASON_LENGTH);
}

/** A miscopied id is still taken for one, so that it is refused and not filed away as a reason. */
function looksLikePlanId(word: string): boolean {
  return /^[0-9a-f]{12}$|^(?=.*\d)(?=.*[a-f])[0-9a-f]{7,}$/i.test(word);
}

function parseAllowDestroy(words: readonly string[]): Request {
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

function parseRequest(name: string, words: readonly string[]): Request {
  switch (name) {
    case "apply":
      return parseApply(words);
    case "allow-destroy":
      return parseAllowDestroy(words);
    case "plan":
    case "promote":
    case "probe": {
      const flag = words.find(isFlag);
      return flag === undefined ? { kind: name, stacks: [...words] } : unknownFlag(name, flag, []);
    }
    case "abandon":
    case "accept-state":
    case "unlock": {
      const [stack, ...reason] = words;
      if (stack === undefined)
        return invalid(`${typed(name)} needs a stack.`, `Comment ${typed(name, "STACK", "[reason]")}.`);
      return isFlag(stack) ? unknownFlag(name, stack, []) : { kind: name, stack, reason: reasonOf(reason) };
    }
    case "cancel":
      if (words.length === 0) return { kind: "cancel" };
      return invalid("`/cancel` takes no stack: it stops every run of this pull request.", "Comment `/cancel` alone.");
    case "override-freeze":
      if (words.length > 0 && words.join() !== "REASON") return { kind: name, reason: reasonOf(words) };
      return invalid(`${typed(name)} needs a reason.`, "Say after it why this cannot wait.");
    case "help":
      return { kind: "help" };
    default:
      return invalid(`Planlock has no command ${code(shorten(name, 100))}.`, didYouMean(name, NAMES) || HELP);
  }
}

/** Reads a comment's first line. Any other slash command may be meant for another bot, and is left alone. */
export function parseCommand(body: string): Request | undefined {
  const line = body.trimStart().split(/[\r\n]/, 1)[0] ?? "";
  const first = /^\/(\S+)/.exec(line)?.[1]?.toLowerCase();
  if (first === undefined || (first !== "planlock" && !NAMES.includes(first))) return undefined;
  if (line.length > MAX_LINE_LENGTH) {
    return invalid(
      `A command may have ${MAX_LINE_LENGTH} characters.`,
      "Split it over several comments, or use a glob.",
    );
  }
  const words = split(line).slice(1);
  if (first !== "planlock") return parseRequest(first, words);
  const [name = "help", ...rest] = words;
  return parseRequest(name.toLowerCase().replace(/^\//, ""), rest);
}
