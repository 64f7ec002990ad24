import { code, didYouMean, shorten } from "../text/text.ts";
import { isFlag } from "../text/typed-command.ts";
import { invalid, MAX_LINE_LENGTH, SEE_HELP } from "./arguments.ts";
import type { Request } from "./command.ts";
import { COMMANDS } from "./list.ts";

/** `/help` alone may be meant for another bot, so that one needs `/planlock` before it. */
const NAMES = Object.keys(COMMANDS).filter((name) => name !== "help");

/** A word in quotes is never a flag. One that looks like a flag becomes `./WORD`, which names the same stack. */
function split(line: string): string[] {
  return [...line.matchAll(/"((?:[^"\\]|\\.)*)"(?!\S)|\S+/g)].map(([word, quoted]) => {
    const text = quoted?.replace(/\\(.)/g, "$1");
    return text !== undefined && isFlag(text) ? `./${text}` : (text ?? word);
  });
}

function parseRequest(name: string, words: readonly string[]): Request {
  const definition = Object.entries(COMMANDS).find(([each]) => each === name)?.[1];
  if (definition !== undefined) return definition.parse(words);
  return invalid(`Planlock has no command ${code(shorten(name, 100))}.`, didYouMean(name, NAMES) || SEE_HELP);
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
