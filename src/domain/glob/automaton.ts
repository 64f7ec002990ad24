/**
 * Matches a text against a pattern in one pass. Every way in which the pattern could match is followed at once, so
 * nothing is tried twice and no alternative is expanded: a character costs at most one visit to each token.
 */

export type Matcher = (text: string) => boolean;

/** Told of the tokens that each new step visits, for a caller that bounds its work. */
export type Meter = (visits: number) => void;

type Accepts = (character: string) => boolean;

export type Token =
  | { kind: "text"; character: string }
  | { kind: "one" | "many"; accepts: Accepts }
  /** With the `/` that follows it, any number of whole names. At the end, anything. Else any part of a name. */
  | { kind: "directories" }
  /** Alternatives, which nest. Each `open` has its `close`. */
  | { kind: "open" | "or" | "close" };

export const anyCharacter: Accepts = () => true;
export const inName: Accepts = (character) => character !== "/";
const isSlash: Accepts = (character) => character === "/";

/** It reads one character that `accepts` takes, or none if that is null, and goes on to all of `next`. */
interface Node {
  id: number;
  accepts: Accepts | null;
  next: Node[];
}

/** The nodes that a text has reached, and where each character that was seen next has led. */
interface State {
  nodes: Node[];
  matches: boolean;
  after: Map<string, State>;
}

/** Built from the end, so that all alternatives lead to the same rest. */
function link(tokens: readonly Token[], end: Node): Node {
  let count = end.id;
  const node = (accepts: Accepts | null, next: Node[]): Node => ({ id: ++count, accepts, next });
  const many = (accepts: Accepts, rest: Node): Node => {
    const loop = node(null, [rest]);
    loop.next.push(node(accepts, [loop]));
    return loop;
  };
  const groups: { rest: Node; starts: Node[] }[] = [];
  return tokens.reduceRight((rest: Node, token): Node => {
    switch (token.kind) {
      case "text":
        return node(token.character === "/" ? isSlash : (character) => character === token.character, [rest]);
      case "one":
        return node(token.accepts, [rest]);
      case "many":
        return many(token.accepts, rest);
      case "directories":
        if (rest === end) return many(anyCharacter, rest);
        return rest.accepts === isSlash ? node(null, [many(anyCharacter, rest), ...rest.next]) : many(inName, rest);
      case "close":
        groups.push({ rest, starts: [] });
        return rest;
      case "or":
        groups.at(-1)?.starts.push(rest);
        return groups.at(-1)?.rest ?? rest;
      default:
        return node(null, [rest, ...(groups.pop()?.starts ?? [])]);
    }
  }, end);
}

export function automaton(tokens: readonly Token[], meter?: Meter): Matcher {
  const end: Node = { id: 0, accepts: null, next: [] };
  const first = link(tokens, end);
  // Remembered states make most characters one look-up. Some patterns have a vast number, so only so many are kept.
  const states = new Map<string, State>();
  const most = 1000 + 8 * tokens.length;
  let kept = 0;

  const stateOf = (reached: Set<Node>): State => {
    for (const node of reached) if (node.accepts === null) for (const next of node.next) reached.add(next);
    const nodes = [...reached].filter((node) => node.accepts !== null || node === end);
    const key = nodes.map(({ id }) => id).join();
    const known = states.get(key);
    if (known !== undefined) return known;
    const state = { nodes, matches: reached.has(end), after: new Map<string, State>() };
    states.set(key, state);
    kept += nodes.length;
    return state;
  };
  const start = stateOf(new Set([first]));

  const step = (from: State, character: string): State => {
    if (++kept > most) {
      start.after.clear();
      states.clear();
      kept = 0;
    }
    meter?.(from.nodes.length);
    const reached = new Set<Node>();
    for (const node of from.nodes) if (node.accepts?.(character)) for (const next of node.next) reached.add(next);
    const state = stateOf(reached);
    from.after.set(character, state);
    return state;
  };

  return (text) => {
    let state = start;
    for (const character of text) {
      state = state.after.get(character) ?? step(state, character);
      if (state.nodes.length === 0) return false;
    }
    return state.matches;
  };
}
