import { posix } from "node:path";
import { isBelow } from "../../config/repository/patterns.ts";
import { isGlob, splitTarget, stackGlob } from "../../config/repository/stack-ids.ts";
import { unicodeForms } from "../../domain/glob/glob.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code, didYouMean } from "../../domain/text/text.ts";
import type { TreeScan } from "../roots/tree-scan.ts";
import { MAX_NAMED } from "./limits.ts";

function matchesAStack(scan: TreeScan, typed: string): boolean {
  return unicodeForms(typed).some((pattern) => {
    const directory = splitTarget(pattern)?.path ?? pattern;
    if (!isGlob(pattern)) return (scan.within(pattern)[0] ?? scan.at(pattern) ?? scan.listOf(directory)) !== undefined;
    const [matches, inDirectory] = [stackGlob(pattern), stackGlob(directory)];
    return scan.roots.some(({ kind, path, target }) =>
      (kind === "targets" ? inDirectory : matches)(path, target?.name ?? null),
    );
  });
}

/** A freeze also covers what is below a directory. */
function freezesAStack(scan: TreeScan, pattern: string): boolean {
  return pattern === "." || matchesAStack(scan, `${pattern}/**`) || matchesAStack(scan, pattern);
}

function remedyFor({ roots }: TreeScan, pattern: string, key: "path" | "stacks"): string {
  const names = [...new Set(roots.flatMap((root) => [root.path, root.id]))];
  if (names.some((name) => isBelow(name, pattern)))
    return `Write ${code(posix.join(pattern, "**"))} for the stacks below it.`;
  return didYouMean(pattern, names) || `Correct its ${code(key)}, or remove it.`;
}

/** A typo in a `path` would leave a stack without its rules. */
export function unmatchedNotes(scan: TreeScan, file: string): Problem[] {
  const { named, raw } = scan.own;
  const frozen = (raw.freezes ?? []).flatMap(({ stacks }) => stacks).filter((name) => !freezesAStack(scan, name));
  return [...new Set([...named, ...frozen])]
    .filter((pattern) => !matchesAStack(scan, pattern))
    .slice(0, MAX_NAMED)
    .map((pattern) => ({
      summary: `The ${named.has(pattern) ? "entry" : "freeze"} for ${code(pattern)} matches no stack.`,
      remedy: remedyFor(scan, pattern, named.has(pattern) ? "path" : "stacks"),
      file,
    }));
}

/** Whoever wrote such a freeze believes that applies will stop, and none will. */
export function emptyFreezes(scan: TreeScan): Problem[] {
  return (scan.own.raw.freezes ?? []).flatMap(({ name, stacks }, index) => {
    const [first] = stacks;
    if (first === undefined || stacks.some((pattern) => freezesAStack(scan, pattern))) return [];
    return {
      summary: `The freeze ${code(name)} freezes nothing: ${stacks.length > 1 ? "none of its `stacks` matches a stack" : `${code(first)} matches no stack`}.`,
      remedy: remedyFor(scan, first, "stacks"),
      file: scan.own.file,
      line: scan.own.lineOf(["freezes", index, "stacks"]),
    };
  });
}
