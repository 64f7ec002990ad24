import { isGlob, splitTarget, stackGlob } from "../../config/repository/stack-ids.ts";
import { LISTED } from "../hcl/values.ts";
import { memoize } from "../memoize.ts";
import type { Root } from "../roots/root.ts";
import type { TreeScan } from "../roots/tree-scan.ts";

/**
 * Resolves the names in planlock.yml to stacks. A directory whose `targets_from` has not been read resolves to its
 * list.
 */
export class Names {
  readonly #scan: TreeScan;
  readonly #glob = memoize((pattern: string): Root[] => {
    const [matches, inDirectory] = [stackGlob(pattern), stackGlob(splitTarget(pattern)?.path ?? pattern)];
    const { roots } = this.#scan;
    const real = roots.filter(({ kind, path, target }) => kind !== "targets" && matches(path, target?.name ?? null));
    const covered = new Set(real.map(({ path }) => path));
    const lists = roots.filter(({ kind, path }) => kind === "targets" && !covered.has(path) && inDirectory(path, null));
    return [...real, ...lists];
  });

  constructor(scan: TreeScan) {
    this.#scan = scan;
  }

  /** An id, or a directory for all its targets. */
  exact(name: string): Root[] {
    const scan = this.#scan;
    if (name.includes(LISTED)) return this.matching(name);
    const whole = this.within(name);
    if (whole.length > 0) return whole;
    const root = scan.at(name) ?? scan.listOf(splitTarget(name)?.path ?? "");
    if (root !== undefined) return [root];
    return name === name.normalize() ? [] : this.exact(name.normalize());
  }

  within(path: string): Root[] {
    const all = this.#scan.within(path);
    const real = this.#scan.pending.has(path) ? [] : all.filter(({ kind }) => kind !== "targets");
    return real.length > 0 ? real : all.filter(({ kind }) => kind === "targets");
  }

  matching(name: string): Root[] {
    const pattern = name.replaceAll(LISTED, "*");
    return isGlob(pattern) ? this.#glob(pattern) : this.exact(pattern);
  }
}
