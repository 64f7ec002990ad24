import { childrenOf, type Expression, UNREAD } from "../hcl/expression.ts";
import { memoize } from "../memoize.ts";

/** A name and the keys that follow it. Null is a key that is worked out. An empty one may be any. */
type Reference = readonly (string | null)[];

/** Memoized, since every unit looks through the same included files. */
const referencesIn = memoize(findReferences, new WeakMap());

/**
 * The names that follow `prefix` in references, or null when one stops short of a name. The prefix may itself follow
 * something, as in `include.root.dependency.vpc.outputs`. An index between its last two parts is passed over.
 */
export function outputsRead(expressions: readonly Expression[], prefix: readonly string[]): string[] | null {
  const names = new Set<string>();
  for (const chain of expressions.flatMap((expression) => referencesIn(expression))) {
    if (chain.length === 0) return null;
    const start = chain[0] === "include" ? chain.indexOf(prefix[0] ?? "") : 0;
    if (start === -1 || chain[start] !== prefix[0]) continue;
    const rest = chain.slice(start);
    if (prefix.slice(0, -1).some((part, index) => (rest[index] ?? part) !== part)) continue;
    const tail = rest.slice(prefix.length - 1);
    const position = tail.indexOf(prefix.at(-1) ?? "");
    if (tail[0] === "config_path") continue;
    const name = position === 0 || position === 1 ? tail[position + 1] : undefined;
    if (typeof name !== "string") return null;
    names.add(name);
  }
  return [...names].toSorted();
}

function findReferences(whole: Expression): Reference[] {
  const references: Reference[] = [];
  const pending = [whole];
  for (let expression = pending.pop(); expression !== undefined; expression = pending.pop()) {
    const keys: (string | null)[] = [];
    for (; expression.kind === "step"; expression = expression.target) {
      keys.unshift(expression.key.kind === "text" ? expression.key.value : null);
      pending.push(expression.key);
    }
    for (const child of childrenOf(expression)) pending.push(child);
    if (expression === UNREAD) references.push([]);
    if (expression.kind === "name") references.push([expression.name, ...keys]);
  }
  return references;
}
