import { code, didYouMean, shorten } from "../text/text.ts";
import { isFlag } from "../text/typed-command.ts";
import { invalid, MAX_LINE_LENGTH, SEE_HELP } from "./arguments.ts";
import type { Request, Selector } from "./command.ts";

const FLAGS = new Map<string, keyof Selector>([
  ["-d", "dir"],
  ["--dir", "dir"],
  ["-w", "workspace"],
  ["--workspace", "workspace"],
  ["-p", "project"],
  ["--project", "project"],
]);

/** Accepted and ignored: neither would change what Planlock does. */
const HARMLESS = ["--verbose", "--auto-merge-disabled"];

const USAGE = "Give `-p PROJECT`, or `-d DIR` and `-w WORKSPACE`, or nothing for every affected stack.";

const ALTERNATIVES = new Map([
  ["unlock", "A plan takes no lock. To clear the hold that an apply took, a maintainer comments `/unlock STACK`."],
  ["cancel", "Comment `/cancel`."],
  ["import", "Write an `import` block, which is planned and approved like any change."],
  ["state", "Write a `removed` or a `moved` block, which is planned and approved like any change."],
  ["approve_policies", "No comment overrides a policy. Change the code, or the policy on the default branch."],
  ["version", "The summary comment gives the binary's version with each plan."],
  ["help", SEE_HELP],
]);

function shown(word: string): string {
  return code(shorten(word, 100));
}

function wordsOf(line: string): string[] {
  return (line.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? []).map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}

function parseSelection(kind: "plan" | "apply", words: readonly string[]): Request {
  const selector: Selector = {};
  const rest = [...words];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    if (HARMLESS.includes(word)) continue;
    if (word === "--") {
      return invalid(
        "Planlock passes no arguments from a comment to the binary.",
        "Put variables in planlock.yml. To destroy, remove the code. There is no `-target`.",
      );
    }
    if (!isFlag(word)) return invalid(`${shown(word)} stands without a flag.`, USAGE);
    const [, flag = word, attached] = /^(--[^=]+|-[dwp])(?:=?(.+))?$/s.exec(word) ?? [];
    const field = FLAGS.get(flag);
    if (field === undefined) {
      const hint = flag.length > 3 ? didYouMean(flag, [...FLAGS.keys(), ...HARMLESS]) : "";
      return invalid(`${code(`atlantis ${kind}`)} has no flag ${shown(flag)} here.`, hint || USAGE);
    }
    const value = attached ?? rest.shift() ?? "";
    if (value === "" || value === "=" || isFlag(value)) return invalid(`${code(flag)} needs a value.`, USAGE);
    if (selector[field] !== undefined) return invalid(`${code(flag)} is given twice.`, "Write a comment for each.");
    selector[field] = value;
  }
  const given = Object.entries(selector).map(([field, value]) => `--${field} ${value}`);
  if (selector.project !== undefined && given.length > 1) return invalid("`-p` excludes `-d` and `-w`.", USAGE);
  // An empty `stacks` means every stack, so it holds the flags until `withSelector` resolves them.
  const selection = given.length === 0 ? { stacks: [] } : { stacks: [given.join(" ")], selector };
  return kind === "plan" ? { kind, ...selection } : { kind, ...selection, planId: null };
}

/** Reads `atlantis ...` on a comment's first line. A sentence that happens to start with the word is left alone. */
export function parseAtlantisCommand(body: string): Request | undefined {
  const [line = "", ...below] = body.trim().split(/[\r\n]+/);
  if (!/^atlantis(\s|$)/i.test(line)) return undefined;
  if (line.length > MAX_LINE_LENGTH) return invalid(`A command may have ${MAX_LINE_LENGTH} characters.`, USAGE);
  const [, written = "help", ...words] = wordsOf(line);
  const verb = written.toLowerCase();
  if (verb === "plan" || verb === "apply") {
    const continued = /^\s*[-–—]+[a-z]/i.test(below[0] ?? "");
    return continued
      ? invalid("A flag stands on the second line.", "Put the whole command on one line.")
      : parseSelection(verb, words);
  }
  const alternative = ALTERNATIVES.get(verb);
  if (alternative === undefined && words.length > 0 && !words.some(isFlag)) return undefined;
  return invalid(
    `Of Atlantis's commands, Planlock takes \`plan\` and \`apply\`, and not ${shown(written)}.`,
    alternative ?? (didYouMean(verb, ["plan", "apply"]) || SEE_HELP),
  );
}
