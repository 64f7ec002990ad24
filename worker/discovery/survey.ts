import { pathFilter } from "../../src/config/patterns.ts";
import type { StackKeys } from "../../src/config/repository.ts";
import { type Config, rulesOf, SECRET_KEYS, settingsOf, watchOf, withProposals } from "../../src/config/resolve.ts";
import type { Limits } from "../../src/core/discovery.ts";
import type { Checked } from "../../src/core/problem.ts";
import type { Rules, Settings } from "../../src/core/stack.ts";
import { rootValues, type RootValues } from "./calls.ts";
import { Codebase, type Reader } from "./codebase.ts";
import { readConfig } from "./config-file.ts";
import { isConfigFile } from "./input-set.ts";
import { digestOfFiles, type Inputs, inputsOf } from "./inputs.ts";
import { dialectOf, type Module } from "./module.ts";
import { findRoots, type Roots } from "./roots.ts";
import { identify, type StateIdentity } from "./state.ts";
import type { Tree } from "./tree.ts";

export interface Context extends Reader {
  owner: string;
  repo: string;
}

/** A stack as one tree has it. */
export interface Root {
  path: string;
  module: Module;
  settings: Settings;
  watch: string[];
  values: RootValues;
  state: StateIdentity;
}

export async function place(
  codebase: Codebase,
  path: string,
  keys: StackKeys,
  context: Context,
  kept: Partial<Settings> = {},
): Promise<Root> {
  const names = { stack: path, owner: context.owner, repo: context.repo };
  const settings = { ...settingsOf(keys, names), ...kept };
  const module = await codebase.module(codebase.layout.resolve(path).path, dialectOf(settings.binary));
  const values = await rootValues(codebase, module.directory, settings);
  return {
    path,
    module,
    settings,
    watch: watchOf(keys, names),
    values,
    state: identify(path, module, values, settings),
  };
}

/** A stack that only moved is not new: it keeps the binary that wrote its state, and the names of its secrets. */
export const KEPT_ON_A_MOVE = [["binary", "binary"], ...SECRET_KEYS] as const;

/** Every stack in one tree, with the settings that count for it. */
export class Survey {
  readonly codebase: Codebase;
  /** The tree's own planlock.yml. */
  readonly own: Config;
  readonly found: Roots;
  readonly roots: readonly Root[];
  readonly #byPath: ReadonlyMap<string, Root>;
  readonly #byState = new Map<string, Root[]>();
  readonly #inputs = new Map<Root, Promise<Inputs>>();
  #treeDigest: string | undefined;

  constructor(codebase: Codebase, own: Config, found: Roots, roots: readonly Root[]) {
    this.codebase = codebase;
    this.own = own;
    this.found = found;
    this.roots = roots;
    this.#byPath = new Map(roots.map((root) => [root.path, root]));
    for (const root of roots) this.#byState.set(root.state.id, [...this.sharing(root.state.id), root]);
  }

  get tree(): Tree {
    return this.codebase.layout.tree;
  }

  at(path: string): Root | undefined {
    return this.#byPath.get(path);
  }

  sharing(state: string): readonly Root[] {
    return this.#byState.get(state) ?? [];
  }

  /** The same stack as one from another tree, wherever it is in this one. */
  match({ state, path }: Root): Root | undefined {
    return this.sharing(state.id).find((root) => root.path === path) ?? this.sharing(state.id)[0];
  }

  inputs(root: Root): Promise<Inputs> {
    const treeDigest = (): string =>
      (this.#treeDigest ??= digestOfFiles(
        this.codebase,
        [...this.tree.entries.keys()].filter((path) => !isConfigFile(path)),
      ));
    const inputs = this.#inputs.get(root) ?? inputsOf(root, this.codebase, treeDigest);
    this.#inputs.set(root, inputs);
    return inputs;
  }
}

/** The default branch: the source of all rules, and the measure of which stacks are new. */
export class Authority {
  readonly context: Context;
  readonly limits: Limits;
  readonly #config: Config;
  readonly #established: Survey;

  private constructor(config: Config, established: Survey, limits: Limits, context: Context) {
    this.limits = limits;
    this.#config = config;
    this.#established = established;
    this.context = context;
  }

  static async of(tree: Tree, config: Config, limits: Limits, context: Context): Promise<Checked<Authority>> {
    const established = await survey(tree, config, config, null, [], context);
    return established.ok
      ? { ok: true, value: new Authority(config, established.value, limits, context) }
      : established;
  }

  /** A tree whose own planlock.yml is invalid proposes nothing. */
  async survey(tree: Tree): Promise<Checked<Survey>> {
    if (tree === this.#established.tree) return { ok: true, value: this.#established };
    const { config } = await readConfig(tree);
    const own = config.ok ? config.value : this.#config;
    return survey(tree, this.#config, own, this.#established, this.limits.prMaySet, this.context);
  }

  /** Rules follow the state, so moving a stack to a path with looser ones gains nothing. */
  askedFor(root: Root, base: Survey): StackKeys {
    return this.#config.keysFor((this.#established.match(root) ?? base.match(root) ?? root).path);
  }

  rulesFor(root: Root, base: Survey): Rules {
    return rulesOf(this.askedFor(root, base), this.limits);
  }

  movedFrom(root: Root): Root | undefined {
    return movedFrom(this.#established, root);
  }

  isNew(path: string): boolean {
    return isNew(this.#established, path);
  }
}

/** A root with no backend block has never been applied, so the pull request that gives it one defines it. */
function isNew(established: Survey, path: string): boolean {
  return (established.at(path)?.module.backend ?? null) === null;
}

function movedFrom(established: Survey | null, root: Root): Root | undefined {
  const before = root.state.durable ? established?.match(root) : undefined;
  return before?.path === root.path ? undefined : before;
}

async function survey(
  tree: Tree,
  trusted: Config,
  own: Config,
  established: Survey | null,
  prMaySet: readonly string[],
  context: Context,
): Promise<Checked<Survey>> {
  const loaded = await Codebase.of(tree, pathFilter(trusted.raw.ignore ?? []), context);
  if (!loaded.ok) return loaded;
  const codebase = loaded.value;
  const defines = (path: string): boolean => established === null || isNew(established, path);
  const keysAt = (path: string): StackKeys => {
    const [given, proposed] = [trusted.keysFor(path), own.keysFor(path)];
    if (!defines(path)) return withProposals(given, proposed, prMaySet);
    // A new stack defines itself, but cannot waive the default branch's demand for a lock file.
    return given.require_lock_file === true && !prMaySet.includes("require_lock_file")
      ? { ...proposed, require_lock_file: true }
      : proposed;
  };
  const named = new Set([...trusted.named, ...own.named]);
  const found = await findRoots(codebase, named, (path) => dialectOf(keysAt(path).binary ?? "tofu"));

  const fixed = KEPT_ON_A_MOVE.filter(([key]) => !prMaySet.includes(key));
  const roots: Root[] = [];
  for (const path of found.paths) {
    const root = await place(codebase, path, keysAt(path), context);
    const before = movedFrom(established, root)?.settings;
    const kept = before && Object.fromEntries(fixed.map(([, name]) => [name, before[name]]));
    roots.push(kept === undefined ? root : await place(codebase, path, keysAt(path), context, kept));
  }
  return { ok: true, value: new Survey(codebase, own, found, roots) };
}
