import type { Config } from "../../config/repository/config.ts";
import type { StackKeys } from "../../config/repository/stack-keys.ts";
import { groupBy } from "../../domain/collections/group-by.ts";
import type { Codebase } from "../modules/codebase.ts";
import { isConfigFile } from "../inputs/input-set.ts";
import { digestOfFiles, type Inputs, inputsOf } from "../inputs/inputs.ts";
import type { EffectiveConfig } from "./effective-config.ts";
import type { Root } from "./root.ts";
import type { Roots } from "./find-roots.ts";
import type { Tree } from "../git/tree.ts";

/** Every stack in one tree, with the settings that count for it. */
export class TreeScan {
  readonly codebase: Codebase;
  readonly effectiveConfig: EffectiveConfig;
  readonly found: Roots;
  /** Sorted by id. */
  readonly roots: readonly Root[];
  /** The directories whose `targets_from` has not been read. */
  readonly pending: ReadonlySet<string>;
  readonly #byId: ReadonlyMap<string, Root>;
  readonly #byPath: ReadonlyMap<string, Root[]>;
  readonly #byState: ReadonlyMap<string, Root[]>;
  readonly #inputs = new Map<Root, Promise<Inputs>>();
  #treeDigest: string | undefined;

  constructor(parts: Pick<TreeScan, "codebase" | "effectiveConfig" | "found" | "roots" | "pending">) {
    this.codebase = parts.codebase;
    this.effectiveConfig = parts.effectiveConfig;
    this.found = parts.found;
    this.roots = parts.roots;
    this.pending = parts.pending;
    this.#byId = new Map(this.roots.map((root) => [root.id, root]));
    this.#byPath = groupBy(this.roots, (root) => root.path);
    this.#byState = groupBy(this.roots, ({ state }) => state.shared ?? state.id);
  }

  get tree(): Tree {
    return this.codebase.layout.tree;
  }

  /** The tree's own planlock.yml. */
  get own(): Config {
    return this.effectiveConfig.own;
  }

  ownKeys({ path, target }: Root): StackKeys {
    return this.own.keysFor(path, target?.name);
  }

  at(id: string): Root | undefined {
    return this.#byId.get(id);
  }

  /** The stacks of one directory. */
  within(path: string): readonly Root[] {
    return this.#byPath.get(path) ?? [];
  }

  /** The stack of kind `targets` that a directory has, if any. */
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

  inputs(root: Root): Promise<Inputs> {
    const treeDigest = (): string =>
      (this.#treeDigest ??= digestOfFiles(
        this.codebase,
        [...this.tree.entries.keys()].filter((path) => !isConfigFile(path) && !this.codebase.isPolicy(path)),
      ));
    const inputs = this.#inputs.get(root) ?? inputsOf(root, this.codebase, treeDigest);
    this.#inputs.set(root, inputs);
    return inputs;
  }
}
