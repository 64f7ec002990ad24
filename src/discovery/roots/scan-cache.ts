import { isDeepStrictEqual } from "node:util";
import type { Checked } from "../../domain/text/problem.ts";
import { sameFiles, type Tree } from "../git/tree.ts";
import type { Context } from "./context.ts";
import type { Listing } from "./listed-targets.ts";
import { scanDefaultBranch } from "./scan-tree.ts";
import type { TreeScan } from "./tree-scan.ts";

type Lists = Listing["lists"];

/** Everything besides the files that a scan of the default branch depends on. */
function cacheKey(lists: Lists, { owner, repo, checkout }: Context): unknown {
  return { lists, owner, repo, checkout };
}

/** A scan that outlives its request. Each request that uses it sets `tree.read` and `context.signal` to its own. */
interface CachedScan {
  key: unknown;
  tree: Tree;
  context: Context;
  scan?: Promise<Checked<TreeScan>>;
}

const readTooLate: Tree["read"] = () => Promise.reject(new Error("A scan was read after its request ended."));

/**
 * Keeps the last scan of a default branch, which all pull requests of a repository share. The old scan is dropped
 * before a new one is made, so the cache adds nothing to a discovery's peak memory.
 */
export class ScanCache {
  #cached: CachedScan | undefined;

  /** `work` gets a context in which `rules` is scanned only if the last request had other files there. */
  async use<T>(rules: Tree, lists: Lists, context: Context, work: (context: Context) => Promise<T>): Promise<T> {
    const { owner, repo, checkout, sources, signal } = context;
    const key = cacheKey(lists, context);
    const cached: CachedScan =
      this.#cached && isDeepStrictEqual(this.#cached.key, key) && sameFiles(this.#cached.tree, rules)
        ? this.#cached
        : { key, tree: { ...rules }, context: { owner, repo, checkout, sources } };
    // Take it out, so that it serves one request at a time. A request that fails may leave rejected promises in it, and
    // so does not put it back.
    this.#cached = undefined;
    cached.tree.read = (paths) => rules.read(paths);
    cached.context.signal = signal;
    const once: typeof scanDefaultBranch = (tree, config, given, asking) =>
      tree === rules && isDeepStrictEqual(key, cacheKey(given, asking))
        ? (cached.scan ??= scanDefaultBranch(cached.tree, config, given, cached.context))
        : scanDefaultBranch(tree, config, given, asking);
    const answer = await work({ ...context, scanDefaultBranch: once });
    cached.tree.read = readTooLate;
    cached.context.signal = undefined;
    if (!signal?.aborted) this.#cached = cached;
    return answer;
  }
}
