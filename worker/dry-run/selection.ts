import { posix } from "node:path";
import type { LocalStackOrList } from "../../src/discovery/local/local.ts";
import { resolveName } from "../../src/domain/commands/selection.ts";
import type { Checked } from "../../src/domain/text/problem.ts";
import { code, didYouMean } from "../../src/domain/text/text.ts";

export interface Candidates {
  /** Each after its upstreams. */
  all: readonly LocalStackOrList[];
  /** Those of kind `targets` whose list is not known. */
  unlisted: readonly LocalStackOrList[];
}

function tidy(name: string): string {
  return posix.normalize(name).replace(/(?<=.)\/$/, "");
}

/** A directory stands for all its targets. `DIRECTORY@TARGET` may name any target of a list that is not known yet. */
function named(
  all: readonly LocalStackOrList[],
  name: string,
  unlisted: readonly LocalStackOrList[],
): LocalStackOrList[] {
  const meant = resolveName(name, [...new Set(all.flatMap(({ id, path }) => [id, path]))]);
  if (meant !== undefined) return all.filter(({ id, path }) => id === meant || path === meant);
  const directory = resolveName(
    name.replace(/@[^@]*$/, ""),
    unlisted.map(({ path }) => path),
  );
  return unlisted.filter(({ path }) => path === directory);
}

/** In the order of `all`. A name is taken from `here`, as a shell completes it, or else from the root. */
export function select(
  { all, unlisted }: Candidates,
  typed: readonly string[],
  here: string,
): Checked<readonly LocalStackOrList[]> {
  if (typed.length === 0) return { ok: true, value: all };
  const matches = typed.map((name) => {
    const meanings = name === "" ? [] : [posix.join(here, name), name].map((each) => named(all, tidy(each), unlisted));
    return { name, stacks: meanings.find((stacks) => stacks.length > 0) ?? [] };
  });
  const ids = all.map(({ id }) => id);
  const problems = matches
    .filter(({ stacks }) => stacks.length === 0)
    .map(({ name }) => ({
      summary: `There is no stack ${code(name && tidy(name))}.`,
      remedy: `${didYouMean(name && tidy(name), ids)} \`planlock stacks\` lists them.`.trim(),
    }));
  const wanted = new Set(matches.flatMap(({ stacks }) => stacks));
  return problems.length > 0 ? { ok: false, problems } : { ok: true, value: all.filter((stack) => wanted.has(stack)) };
}
