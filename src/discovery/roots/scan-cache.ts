import { isDeepStrictEqual } from "node:util";
import type { Config } from "../../config/repository/config.ts";
import type { Checked } from "../../domain/text/problem.ts";
import type { Listing } from "./listed-targets.ts";
import { scanDefaultBranch } from "./scan-tree.ts";
import type { Context } from "./context.ts";
import type { TreeScan } from "./tree-scan.ts";
import { sameFiles, type Tree } from "../git/tree.ts";

type Lists = Listing["lists"];

/** Everything besides the files that a scan of the default branch depends on. */
function cacheKey(lists: Lists, { owner, repo, checkout }: Context): unknown {
  return { lists, owner, repo, checkout };
}

/**
 * A scan that outlives its request. It reads files through the current request's tree, and obeys that request's signal.
 */
class CachedScan {
  readonly #key: unknown;
  readonly #tree: Tree;
  readonly #context: Context;
  #read: Tree["read"] | undefined;
  #scan: Promise<Checked<TreeScan>> | undefined;

  constructor(tree: Tree, lists: Lists, context: Context) {
    const { owner, repo, checkout, sources } = context;
    this.#key = cacheKey(lists, context);
    this.#context = { owner, repo, checkout, sources };
    this.#tree = {
      ...tree,
      read: (paths) => this.#read?.(paths) ?? Promise.reject(new Error("A scan was read after its request ended.")),
    };
  }

  isFor(lists: Lists, context: Context): boolean {
    return isDeepStrictEqual(this.#key, cacheKey(lists, context));
  }

  has(tree: Tree): boolean {
    return sameFiles(this.#tree, tree);
  }

  scan(config: Config, lists: Lists): Promise<Checked<TreeScan>> {
    return (this.#scan ??= scanDefaultBranch(this.#tree, config, lists, this.#context));
  }

  bind(tree: Tree | undefined, signal: AbortSignal | undefined): void {
    this.#read = tree && ((paths) => tree.read(paths));
    this.#context.signal = signal;
  }
}

/**
 * Keeps the last scan of a default branch, which all pull requests of a repository share. The old scan is dropped
 * before a new one is made, so the cache adds nothing to a discovery's peak memory.
 */
export class ScanCache {
  #cached: CachedScan | undefined;

  /** `work` gets a context in which `rules` is scanned only if the last request had other files there. */
  async use<T>(rules: Tree, lists: Lists, context: Context, work: (context: Context) => Promise<T>): Promise<T> {
    const cached =
      this.#cached?.isFor(lists, context) && this.#cached.has(rules)
        ? this.#cached
        : new CachedScan(rules, lists, context);
    // Take it out, so that it serves one request at a time. A request that fails may leave rejected promises in it, and
    // so does not put it back.
    this.#cached = undefined;
    cached.bind(rules, context.signal);
    const once: typeof scanDefaultBranch = (tree, config, given, asking) =>
      tree === rules && cached.isFor(given, asking)
        ? cached.scan(config, given)
        : scanDefaultBranch(tree, config, given, asking);
    const answer = await work({ ...context, scanDefaultBranch: once });
    cached.bind(undefined, undefined);
    if (!context.signal?.aborted) this.#cached = cached;
    return answer;
  }
}
