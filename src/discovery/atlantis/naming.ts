import { stackId } from "../../config/repository/stack-ids.ts";
import { groupBy } from "../../domain/collections/group-by.ts";
import type { Draft } from "./draft.ts";

export interface Named {
  draft: Draft;
  id: string;
  target: string | null;
}

function asTargetName(text: string): string {
  const name = text.replace(/[^\w.-]+/g, "-").replace(/^[\W_]+/, "");
  return name.slice(0, 56) || "target";
}

/** Projects that share a directory are its targets, named after their workspaces where those tell them apart. */
export function nameStacks(drafts: readonly Draft[]): Named[] {
  return [...groupBy(drafts, ({ dir }) => dir)].flatMap(([dir, sharers]): Named[] => {
    if (sharers.length === 1) return sharers.map((draft) => ({ draft, id: dir, target: null }));
    const byWorkspace = new Set(sharers.map(({ workspace }) => workspace)).size === sharers.length;
    const taken = new Set<string>();
    return sharers.map((draft) => {
      const name = asTargetName(byWorkspace ? draft.workspace : (draft.project?.name ?? draft.workspace));
      let target = name;
      for (let count = 2; taken.has(target); count += 1) target = `${name}-${count}`;
      taken.add(target);
      return { draft, id: stackId(dir, target), target };
    });
  });
}
