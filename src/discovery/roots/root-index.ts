import { isBelow } from "../../config/repository/patterns.ts";
import { groupBy } from "../../domain/collections/group-by.ts";
import type { Tree } from "../git/tree.ts";
import { memoize } from "../memoize.ts";
import type { Codebase } from "../modules/codebase.ts";
import type { Root } from "./root.ts";

/** The stacks of one tree, by id, by directory and by state. */
export class RootIndex {
  readonly codebase: Codebase;
  readonly tree: Tree;
  /** Sorted by id. */
  readonly roots: readonly Root[];
  readonly #byId: ReadonlyMap<string, Root>;
  readonly #byPath: ReadonlyMap<string, Root[]>;
  readonly #byState: ReadonlyMap<string, Root[]>;
  readonly unitsBelow = memoize((path: string): readonly Root[] =>
    this.roots.filter((root) => root.kind === "terragrunt" && isBelow(root.path, path)),
  );

  constructor(codebase: Codebase, roots: readonly Root[]) {
    this.codebase = codebase;
    this.tree = codebase.layout.tree;
    this.roots = roots;
    this.#byId = new Map(roots.map((root) => [root.id, root]));
    this.#byPath = groupBy(roots, (root) => root.path);
    this.#byState = groupBy(roots, ({ state }) => state.shared ?? state.id);
  }

  at(id: string): Root | undefined {
    return this.#byId.get(id);
  }

  /** The stacks of one directory. */
  within(path: string): readonly Root[] {
    return this.#byPath.get(path) ?? [];
  }

  /** The root that stands for a directory's `targets_from`, if it has one. */
  listOf(path: string): Root | undefined {
    const root = this.at(path);
    return root?.kind === "targets" ? root : undefined;
  }

  sharing(state: string): readonly Root[] {
    return this.#byState.get(state) ?? [];
  }

  /** The same stack as one from another tree, wherever it is in this one. */
  match({ state, id }: Root): Root | undefined {
    const sharers = this.sharing(state.shared ?? state.id);
    return (
      sharers.find((root) => root.id === id) ??
      sharers.find((root) => root.state.backend === state.backend) ??
      (state.shared === undefined ? sharers[0] : undefined)
    );
  }
}
