import type { Config } from "../../config/repository/config.ts";
import type { StackKeys } from "../../config/repository/stack-keys.ts";
import { noLooserThan } from "../../domain/settings/rule-settings.ts";
import type { DiscoveryRequest, Limits } from "../../domain/stacks/discovery.ts";
import type { Rules } from "../../domain/stacks/stack.ts";
import type { Checked } from "../../domain/text/problem.ts";
import type { Tree } from "../git/tree.ts";
import { memoize } from "../memoize.ts";
import { applyCredentials, writtenCredentials } from "../settings/borrowed-secrets.ts";
import { readConfig, sameConfig } from "../settings/config-file.ts";
import { Rulebook } from "../settings/rules.ts";
import type { Context } from "./context.ts";
import { EffectiveConfig } from "./effective-config.ts";
import { type Listing, targetIn } from "./listed-targets.ts";
import type { Root } from "./root.ts";
import { scanDefaultBranch, scanTree } from "./scan-tree.ts";
import type { TreeScan } from "./tree-scan.ts";

type ScanRequest = Pick<DiscoveryRequest, "limits" | "lists">;

/** The default branch gives every rule, and decides which stacks of another tree count as new. */
export class DefaultBranch {
  readonly context: Context;
  readonly limits: Limits;
  readonly defaultScan: TreeScan;
  /** This request's tree object. `defaultScan` may be cached, and then has that of an earlier request. */
  readonly #tree: Tree;
  readonly #rulebook: Rulebook;
  readonly #lists: Listing["lists"];
  readonly #holdersOf = memoize((credential: string): readonly Root[] =>
    this.defaultScan.roots.filter((root) => root.located && applyCredentials(root).includes(credential)),
  );

  private constructor(tree: Tree, defaultScan: TreeScan, limits: Limits, lists: Listing["lists"], context: Context) {
    this.#tree = tree;
    this.limits = limits;
    this.defaultScan = defaultScan;
    this.#rulebook = new Rulebook(defaultScan, limits);
    this.#lists = lists;
    this.context = context;
  }

  static async of(
    tree: Tree,
    config: Config,
    { limits, lists }: ScanRequest,
    context: Context,
  ): Promise<Checked<DefaultBranch>> {
    const defaultScan = await (context.scanDefaultBranch ?? scanDefaultBranch)(tree, config, lists, context);
    if (!defaultScan.ok) return defaultScan;
    return { ok: true, value: new DefaultBranch(tree, defaultScan.value, limits, lists, context) };
  }

  /** As `of`, under the tree's own planlock.yml. */
  static async read(tree: Tree, request: ScanRequest, context: Context): Promise<Checked<DefaultBranch>> {
    const { config } = await readConfig(tree);
    return config.ok ? DefaultBranch.of(tree, config.value, request, context) : config;
  }

  /** Scans another tree under the default branch's rules. If that tree's planlock.yml is invalid, it is ignored. */
  async scan(tree: Tree, held: Listing["held"] = []): Promise<Checked<TreeScan>> {
    const { defaultScan } = this;
    const unlisted = ({ state, stackId }: Listing["held"][number]): boolean =>
      defaultScan.listOf(targetIn(stackId)?.path ?? "") !== undefined && defaultScan.sharing(state).length === 0;
    if (tree === this.#tree && !held.some(unlisted)) return { ok: true, value: defaultScan };
    const config = sameConfig(tree, defaultScan.tree) ? null : (await readConfig(tree)).config;
    const own = config?.ok ? config.value : defaultScan.own;
    const effectiveConfig = new EffectiveConfig(defaultScan.own, own, defaultScan, this.limits.prMaySet);
    return scanTree(tree, effectiveConfig, { lists: this.#lists, held }, this.context);
  }

  /** Rules follow the state, so moving, renaming or relabelling a stack to where they are looser gains nothing. */
  #judgedAs(root: Root, base: TreeScan): Root {
    return this.defaultScan.match(root) ?? base.match(root) ?? root;
  }

  askedFor(root: Root, base: TreeScan): StackKeys {
    return this.defaultScan.ownKeys(this.#judgedAs(root, base));
  }

  /**
   * A new target runs with its directory's pool and secrets, and the pull request picks its name. So it is compared
   * with the stacks that already have the directory, the pool, or any one of the secrets.
   */
  #siblingsOf(root: Root, own: Rules): (readonly Root[])[] {
    const { defaultScan } = this;
    if (defaultScan.match(root) !== undefined) return [];
    const siblings = defaultScan.within(root.path).filter(({ located }) => located);
    if (siblings.some(({ id, kind }) => id === root.id && kind !== "targets")) return [];
    return [
      siblings,
      siblings.filter((peer) => this.#rulebook.rulesFor(peer).pools.apply === own.pools.apply),
      ...applyCredentials(root).map((name) => siblings.filter((peer) => applyCredentials(peer).includes(name))),
    ];
  }

  /** For each credential that the pull request chose for the stack: the stacks that have it on the default branch. */
  #lendersOf(root: Root): (readonly Root[])[] {
    const { defaultScan } = this;
    const before = defaultScan.match(root);
    const given = [...writtenCredentials(defaultScan.ownKeys(root)), ...(before ? applyCredentials(before) : [])];
    return applyCredentials(root).flatMap((name) => (given.includes(name) ? [] : [this.#holdersOf(name)]));
  }

  /** A stack is judged no more loosely than the loosest of each group that it is compared with. */
  rulesFor(root: Root, base: TreeScan): Rules {
    const own = this.#rulebook.rulesFor(this.#judgedAs(root, base));
    const listed = root.wiring.targetsFrom !== null && base.match(root) !== undefined;
    if (listed || root.kind === "targets") return own;
    const groups = [...this.#siblingsOf(root, own), ...this.#lendersOf(root)];
    if (groups.length === 0) return own;
    const compared = groups.map((group) => group.map((peer) => this.#rulebook.rulesFor(peer)));
    const policies = this.#rulebook.policies(compared.reduce(withPoliciesOfOne, own.policies?.paths ?? []));
    return { ...own, ...compared.reduce(noLooserThan, own), policies };
  }
}

/** Adds the fewest policy paths with which the stack has all the policies of one peer. */
function withPoliciesOfOne(own: string[], peers: readonly Rules[]): string[] {
  const lacking = peers.map(({ policies }) => (policies?.paths ?? []).filter((path) => !own.includes(path)));
  return [...own, ...(lacking.toSorted((a, b) => a.length - b.length)[0] ?? [])];
}
