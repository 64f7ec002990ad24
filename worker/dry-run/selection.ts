import { posix } from "node:path";
import type { LocalStackOrList } from "../../src/discovery/local/local.ts";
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

/** A directory stands for all its targets. Any name may yet come of a `targets_from` whose list is not known. */
function named(
  all: readonly LocalStackOrList[],
  name: string,
  unlisted: readonly LocalStackOrList[],
): LocalStackOrList[] {
  const found = all.filter(({ id, path }) => id === name || path === name);
  return found.length > 0 ? found : unlisted.filter(({ path }) => name.startsWith(`${path}@`));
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
