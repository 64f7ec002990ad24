import { UNKNOWN } from "../hcl/values.ts";

export type Variables = ReadonlyMap<string, string>;

const TOKEN =
  /(?<end>&&|[;|\n])|(?<redirect>\d?>[>&]?|<)|#.*|(?<word>(?:'[^']*'|"(?:\\[^]|[^"\\])*"|\\[^]|[^\s'"\\;|&<>()])+)|(?<other>\S)/g;
const PART = /'([^']*)'|"((?:\\[^]|[^"\\])*)"|((?:\\[^]|[^'"\\])+)/g;
const SPECIAL = /\\([^])|\$\{(\w+)\}|\$(\w+)|\$\{[^}]*\}?|\$\([^]*|`[^]*/g;

function expand(text: string, variables: Variables, quoted: boolean): string {
  return text.replace(SPECIAL, (match, escaped?: string, braced?: string, bare?: string) => {
    if (escaped !== undefined) return quoted && !'"\\$`'.includes(escaped) ? match : escaped;
    return variables.get(braced ?? bare ?? "") ?? UNKNOWN;
  });
}

/**
 * The words of each command in a piece of shell, which is read and never run. A variable that is not given becomes
 * UNKNOWN. Undefined for anything more than plain commands in a row.
 */
export function commandsIn(script: string, variables: Variables): string[][] | undefined {
  if (script.includes("||")) return undefined;
  const commands: string[][] = [[]];
  let redirected = false;
  for (const { groups: { end, redirect, word, other } = {} } of script.replaceAll("\\\n", "").matchAll(TOKEN)) {
    if (other !== undefined) return undefined;
    if (end !== undefined) commands.push([]);
    if (word !== undefined && !redirected) {
      const unquoted = word.replace(
        PART,
        (_, single?: string, double?: string, plain?: string) =>
          single ?? expand(double ?? plain ?? "", variables, double !== undefined),
      );
      commands.at(-1)?.push(unquoted);
    }
    redirected = redirect !== undefined;
  }
  return commands.filter((words) => words.length > 0);
}

/** Atlantis long passed `extra_args` through a shell, so an item may be one word as it stands, or quoted, or several. */
export function wordsIn(item: string, variables: Variables): string[] {
  if (!/^-[\w-]+\s|\s-\w|^[^[{]*['"]|^[^=]*=['"]/.test(item)) return [expand(item, variables, true)];
  const [words = [UNKNOWN], ...others] = commandsIn(item, variables) ?? [];
  return others.length === 0 ? words : [UNKNOWN];
}
