import { isDeepStrictEqual } from "node:util";
import type { Config } from "../../config/repository/config.ts";
import type { Target } from "../../config/repository/placeholders.ts";
import { SECRET_KEYS, TOOL_KEYS, withProposals } from "../../config/repository/resolve.ts";
import { stackId } from "../../config/repository/stack-ids.ts";
import type { StackKeys } from "../../config/repository/stack-keys.ts";
import type { Settings } from "../../domain/stacks/stack.ts";
import type { Codebase } from "../modules/codebase.ts";
import { applyOnlySecrets, withoutApplyOnlySecrets } from "../settings/borrowed-secrets.ts";
import { withEngine } from "../settings/engines.ts";
import { withVersionNote } from "../settings/tooling.ts";
import { yieldsToState } from "../settings/yields-to-state.ts";
import { buildRoot } from "./build-root.ts";
import { type RepositoryName, namesFor, type Root, type StackDirectory } from "./root.ts";
import type { RootIndex } from "./root-index.ts";

/** A stack that only moved is not new: it keeps the binary that wrote its state, and the names of its secrets. */
export const KEPT_ON_A_MOVE = [
  ["binary", "binary"],
  ["env_values", "envValues"],
  ["identity", "identity"],
  ...SECRET_KEYS,
] as const;

/**
 * Fields that are kept together. Without `binaryFrom`, an inferred binary would look like one that the `binary` key
 * names, and the worker would let it take over the other binary's state.
 */
const GOES_WITH: Partial<Record<keyof Settings, readonly (keyof Settings)[]>> = {
  binary: ["binaryFrom", "otherBinaryVersion"],
  binaryVersion: ["otherBinaryVersion"],
};

/**
 * The settings in effect for one tree: the default branch's planlock.yml (`trusted`), with those keys of the tree's own
 * file (`own`) that a pull request may set.
 */
export class EffectiveConfig {
  readonly trusted: Config;
  readonly own: Config;
  /** The default branch's stacks. Null while those are being scanned. */
  readonly defaultRoots: RootIndex | null;
  /** The `path` of each entry in either file. */
  readonly named: ReadonlySet<string>;
  readonly #prMaySet: readonly string[];
  readonly #applyOnly: ReadonlySet<string>;

  constructor(trusted: Config, own: Config, defaultRoots: RootIndex | null, prMaySet: readonly string[]) {
    this.trusted = trusted;
    this.own = own;
    this.defaultRoots = defaultRoots;
    this.named = new Set([...trusted.named, ...own.named]);
    this.#prMaySet = prMaySet;
    this.#applyOnly = defaultRoots === null ? new Set() : applyOnlySecrets(trusted, defaultRoots);
  }

  /** Without `autodiscover`, a pull request can add a directory to the default branch's, and cannot take one away. */
  admits(path: string): boolean {
    return this.trusted.raw.autodiscover !== false || this.trusted.lists(path) || this.own.lists(path);
  }

  /** The keys that say which stacks a directory has. */
  keysOfDirectory(path: string): StackKeys {
    return this.#keys(path, null, this.#isNewDirectory(path) ? null : this.#prMaySet);
  }

  keysFor(path: string, target: string | null): StackKeys {
    return this.#keys(path, target, this.settable(path, target));
  }

  /**
   * The keys that a pull request may set for this stack, or null for all of them. A new target may say where its state
   * is, but gets only the secrets that the default branch gives it.
   */
  settable(path: string, target: string | null): readonly string[] | null {
    if (this.#isNewDirectory(path)) return null;
    if (this.#sameId(path, target) !== undefined) return this.#prMaySet;
    return [...this.#prMaySet, "workspace", "backend", "backend_files", "env_values"];
  }

  async buildRoot(
    codebase: Codebase,
    directory: StackDirectory,
    target: Target | null,
    repository: RepositoryName,
  ): Promise<Root> {
    const name = target?.name ?? null;
    const keys = this.keysFor(directory.path, name);
    // The default branch's settings may use a label that this tree has dropped.
    const labels = { ...this.#sameId(directory.path, name)?.target?.labels, ...target?.labels };
    const names = namesFor(directory.path, target && { ...target, labels }, repository);
    const root = await buildRoot(codebase, directory, names, keys);
    const moved = this.formerly(root);
    const kept = {
      ...this.#keptTools(root, moved ?? this.#sameId(directory.path, name)),
      ...(moved && this.#fixed(KEPT_ON_A_MOVE, moved)),
    };
    const final = Object.keys(kept).length === 0 ? root : await buildRoot(codebase, directory, names, keys, kept);
    const judged = withEngine(withVersionNote(final, moved ? final : root), this.defaultRoots, codebase.layout.tree);
    return withoutApplyOnlySecrets(judged, this.#applyOnly, this.trusted);
  }

  #fixed(pairs: readonly (readonly [string, keyof Settings])[], { settings }: Root): Partial<Settings> {
    const fixed = pairs.filter(([key]) => !this.#prMaySet.includes(key));
    const fields = fixed.flatMap(([, field]) => [field, ...(GOES_WITH[field] ?? [])]);
    return Object.fromEntries(fields.map((field) => [field, settings[field]]));
  }

  /**
   * The default branch's tool settings that a pull request may not change. A version file changes no more than the key
   * that it stands for could. The exception is a stack's first hint at Terraform, such as a lock file: that counts at
   * once, because the worker still falls back to OpenTofu if OpenTofu wrote the state.
   */
  #keptTools({ settings: now }: Root, before: Root | undefined): Partial<Settings> {
    if (before === undefined) return {};
    const was = before.settings;
    const isFirstHint = was.binaryFrom?.source === "default" && yieldsToState(now);
    const isNowObeyed = now.binary === "terraform" && yieldsToState(was) && !yieldsToState(now);
    const differing = TOOL_KEYS.filter(([key, field]) => {
      if (key === "binary") return was.binary === now.binary ? isNowObeyed : !isFirstHint;
      return (
        was[field] !== now[field] || (key === "binary_version" && was.otherBinaryVersion !== now.otherBinaryVersion)
      );
    });
    return this.#fixed(differing, before);
  }

  /** What a stack is on the default branch, if it has since been moved, renamed or relabelled. */
  formerly(root: Root): Root | undefined {
    if (root.kind === "targets") return undefined;
    const byState = root.state.durable ? this.defaultRoots?.match(root) : undefined;
    const before = byState ?? this.#sameId(root.path, root.target?.name ?? null);
    return before?.id === root.id && isDeepStrictEqual(before.target, root.target) ? undefined : before;
  }

  #sameId(path: string, target: string | null): Root | undefined {
    const root = this.defaultRoots?.at(stackId(path, target));
    // A list of workspaces is itself run, with the directory's settings.
    const isRun = root?.kind !== "targets" || root.wiring.workspaces !== null;
    return root?.path === path && root.located && isRun ? root : undefined;
  }

  /** A root with no backend has never been applied, so the pull request that gives it one defines it. */
  #isNewDirectory(path: string): boolean {
    return !this.defaultRoots?.within(path).some(({ located }) => located);
  }

  #keys(path: string, target: string | null, settable: readonly string[] | null): StackKeys {
    const [given, own] = [this.trusted.keysFor(path, target), this.own.keysFor(path, target)];
    if (settable !== null) return withProposals(given, own, settable);
    const proposed = { ...own, engine: given.engine, when_modified: given.when_modified };
    // A new stack sets its own keys, except for `engine`, `when_modified`, and a `require_lock_file` that the default
    // branch has turned on.
    return given.require_lock_file === true && !this.#prMaySet.includes("require_lock_file")
      ? { ...proposed, require_lock_file: true }
      : proposed;
  }
}
