import type { Config } from "../../config/repository/config.ts";
import type { StackKeys } from "../../config/repository/stack-keys.ts";
import { isConfigFile } from "../inputs/input-set.ts";
import { digestOfFiles, type Inputs, inputsOf } from "../inputs/inputs.ts";
import { memoize } from "../memoize.ts";
import type { EffectiveConfig } from "./effective-config.ts";
import type { Roots } from "./find-roots.ts";
import type { Root } from "./root.ts";
import { RootIndex } from "./root-index.ts";

/** Every stack in one tree, with the settings that count for it. */
export class TreeScan extends RootIndex {
  readonly effectiveConfig: EffectiveConfig;
  readonly found: Roots;
  /** The directories whose `targets_from` has not been read. */
  readonly pending: ReadonlySet<string>;
  readonly inputs = memoize((root: Root): Promise<Inputs> => inputsOf(root, this.codebase, () => this.#digestOfTree()));
  #treeDigest: string | undefined;

  constructor(parts: Pick<TreeScan, "codebase" | "effectiveConfig" | "found" | "roots" | "pending">) {
    super(parts.codebase, parts.roots);
    this.effectiveConfig = parts.effectiveConfig;
    this.found = parts.found;
    this.pending = parts.pending;
  }

  /** The tree's own planlock.yml. */
  get own(): Config {
    return this.effectiveConfig.own;
  }

  ownKeys({ path, target }: Root): StackKeys {
    return this.own.keysFor(path, target?.name);
  }

  #digestOfTree(): string {
    const counts = (path: string): boolean => !isConfigFile(path) && !this.codebase.isPolicy(path);
    return (this.#treeDigest ??= digestOfFiles(this.codebase, [...this.tree.entries.keys()].filter(counts)));
  }
}
