import { isDeepStrictEqual } from "node:util";
import type { Config } from "../../config/repository/config.ts";
import type { Checked } from "../../domain/text/problem.ts";
import type { Listing } from "./listed-targets.ts";
import { establish } from "./populate.ts";
import type { Context } from "./root.ts";
import type { Survey } from "./survey.ts";
import { sameFiles, type Tree } from "../git/tree.ts";

type Lists = Listing["lists"];

/** All that a survey of the default branch follows from, besides its files. */
function factsOf(lists: Lists, { owner, repo, checkout }: Context): unknown {
  return { lists, owner, repo, checkout };
}

/** A survey that outlives its request. It reads files with the access, and heeds the signal, of the one that has it. */
class Kept {
  readonly #facts: unknown;
  readonly #tree: Tree;
  readonly #context: Context;
  #read: Tree["read"] | undefined;
  #survey: Promise<Checked<Survey>> | undefined;

  constructor(tree: Tree, lists: Lists, context: Context) {
    const { owner, repo, checkout, sources } = context;
    this.#facts = factsOf(lists, context);
    this.#context = { owner, repo, checkout, sources };
    this.#tree = {
      ...tree,
      read: (paths) => this.#read?.(paths) ?? Promise.reject(new Error("A survey was read after its request ended.")),
    };
  }

  isFor(lists: Lists, context: Context): boolean {
    return isDeepStrictEqual(this.#facts, factsOf(lists, context));
  }

  has(tree: Tree): boolean {
    return sameFiles(this.#tree, tree);
  }

  survey(config: Config, lists: Lists): Promise<Checked<Survey>> {
    return (this.#survey ??= establish(this.#tree, config, lists, this.#context));
  }

  bind(tree: Tree | undefined, signal: AbortSignal | undefined): void {
    this.#read = tree && ((paths) => tree.read(paths));
    this.#context.signal = signal;
  }
}

/**
 * The default branch's stacks as the last discovery found them, since the pull requests of a repository share that
 * branch. There is only one, and it is let go before another is made, so no discovery needs more memory for it.
 */
export class LastSurvey {
  #kept: Kept | undefined;

  /** `work` gets a context in which `rules` is surveyed only if the last request had other files there. */
  async lend<T>(rules: Tree, lists: Lists, context: Context, work: (context: Context) => Promise<T>): Promise<T> {
    const kept =
      this.#kept?.isFor(lists, context) && this.#kept.has(rules) ? this.#kept : new Kept(rules, lists, context);
    // It serves one request at a time. One that fails may leave rejected promises in it, and so does not give it back.
    this.#kept = undefined;
    kept.bind(rules, context.signal);
    const once: typeof establish = (tree, config, given, asking) =>
      tree === rules && kept.isFor(given, asking) ? kept.survey(config, given) : establish(tree, config, given, asking);
    const answer = await work({ ...context, establish: once });
    kept.bind(undefined, undefined);
    if (!context.signal?.aborted) this.#kept = kept;
    return answer;
  }
}
