/** The strongly connected components, each after all that it leads to. Tarjan's method, with no recursion. */
export function components<T>(nodes: Iterable<T>, next: (node: T) => readonly T[]): T[][] {
  const found: T[][] = [];
  /** The order of discovery, and Infinity once a node is in a component. */
  const ranks = new Map<T, number>();
  const open: T[] = [];
  const path: { node: T; rank: number; low: number; start: number; rest: T[] }[] = [];
  const enter = (node: T): void => {
    const rank = ranks.size;
    ranks.set(node, rank);
    path.push({ node, rank, low: rank, start: open.push(node) - 1, rest: next(node).toReversed() });
  };

  for (const node of nodes) {
    if (!ranks.has(node)) enter(node);
    for (let top = path.at(-1); top !== undefined; top = path.at(-1)) {
      const child = top.rest.pop();
      if (child !== undefined) {
        const rank = ranks.get(child);
        if (rank === undefined) enter(child);
        else top.low = Math.min(top.low, rank);
        continue;
      }
      path.pop();
      const parent = path.at(-1);
      if (parent !== undefined) parent.low = Math.min(parent.low, top.low);
      if (top.low < top.rank) continue;
      const component = open.splice(top.start);
      for (const member of component) ranks.set(member, Infinity);
      found.push(component);
    }
  }
  return found;
}

/** A shortest way from a component's first member back to itself, with that member at both ends. Empty if there is none. */
export function cycleIn<T>(component: readonly T[], next: (node: T) => readonly T[]): T[] {
  const [start] = component;
  if (start === undefined) return [];
  const members = new Set(component);
  const cameFrom = new Map<T, T | undefined>([[start, undefined]]);
  for (const node of cameFrom.keys()) {
    for (const child of next(node)) {
      if (child === start) {
        const chain: T[] = [start];
        for (let at: T | undefined = node; at !== undefined; at = cameFrom.get(at)) chain.push(at);
        return chain.toReversed();
      }
      if (members.has(child) && !cameFrom.has(child)) cameFrom.set(child, node);
    }
  }
  return [];
}
