import { fill } from "../../config/repository/placeholders.ts";
import { rulesOf } from "../../config/repository/resolve.ts";
import { waveOf } from "../../config/repository/waves.ts";
import type { Policies } from "../../domain/rollouts/rollout.ts";
import type { Limits } from "../../domain/stacks/discovery.ts";
import type { Rules } from "../../domain/stacks/stack.ts";
import { policiesIn } from "../inputs/policy-files.ts";
import type { Root } from "../roots/root.ts";
import type { TreeScan } from "../roots/tree-scan.ts";

/** The rules that one tree's planlock.yml and policy files give. */
export class Rulebook {
  readonly #scan: TreeScan;
  readonly #limits: Limits;
  readonly #policies = new Map<string, Policies>();

  constructor(scan: TreeScan, limits: Limits) {
    this.#scan = scan;
    this.#limits = limits;
  }

  /** By the path, name and labels of `root`, which may be another tree's. */
  rulesFor(root: Root): Rules {
    const keys = this.#scan.ownKeys(root);
    return {
      ...rulesOf(keys, this.#limits),
      knownAs: this.#scan.match(root)?.id ?? null,
      wave: waveOf(this.#scan.own.keysFor(root.path).waves ?? [], root.target),
      probes: (keys.probes ?? []).map((probe) => ({ ...probe, url: fill(probe.url, root.names) })),
      policies: this.policies(keys.policies ?? []),
    };
  }

  policies(written: readonly string[]): Policies | null {
    if (written.length === 0) return null;
    const paths = [...new Set(written)].toSorted();
    const name = paths.join("\0");
    const policies = this.#policies.get(name) ?? policiesIn(this.#scan.codebase.layout, paths);
    this.#policies.set(name, policies);
    return policies;
  }
}
