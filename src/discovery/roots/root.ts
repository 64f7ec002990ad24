import type { Placeholders, Target } from "../../config/repository/placeholders.ts";
import type { Wiring } from "../../config/repository/resolve.ts";
import type { StackKeys } from "../../config/repository/stack-keys.ts";
import type { Settings, Stack } from "../../domain/stacks/stack.ts";
import type { Problem } from "../../domain/text/problem.ts";
import type { RootValues } from "../modules/calls.ts";
import type { Module } from "../modules/module.ts";
import type { StateIdentity } from "../states/state.ts";
import type { Unit, UnitDescription } from "../terragrunt/unit.ts";

/** A directory that holds one stack, or one for each of its targets. */
export interface StackDirectory {
  path: string;
  unit: Unit | null;
}

/** A stack as one tree has it, or a directory's `targets_from` as a whole. */
export type Root = StackRoot | ListRoot;

export interface StackRoot extends RootFields {
  kind: Stack["kind"];
  state: StateIdentity;
  content: { kind: "module"; module: Module; values: RootValues } | { kind: "terragrunt"; unit: UnitDescription };
}

/** A directory's `targets_from`. It has a place in the graph, and no state or address of its own. */
export interface ListRoot extends RootFields {
  kind: "targets";
  /** `id` is its key in the graph and the records, and `places` are its targets'. A list of workspaces has a `backend`. */
  state: Omit<StateIdentity, "location" | "withSecrets" | "backend"> & { backend: string | null };
  /**
   * `samples` are made-up targets that stand for any that the list may give. For a list of workspaces, `defaultState`
   * is the state id of the workspace `default`.
   */
  content: { kind: "targets"; samples: StackRoot[]; defaultState?: string };
}

interface RootFields extends StackDirectory {
  id: string;
  target: Target | null;
  /** The keys that count for it, before placeholders are filled. */
  keys: StackKeys;
  names: Placeholders;
  settings: Settings;
  wiring: Wiring;
  watch: string[];
  /** Whether anything says where its state is. If not, it has never been applied. */
  located: boolean;
  /** Faults in its files that may hide where its state is. */
  problems: Problem[];
  /** What keeps it from being planned, while the other stacks of a change go ahead. */
  blocked?: Problem;
  /**
   * About its engine and versions: the files that chose them, the problems that block its plan, and notes on changes
   * that do not count yet.
   */
  tooling: { files: string[]; problems: Problem[]; notes: Problem[] };
  /** The hash of a `./` engine's file on the default branch, whatever this tree has there. */
  engineBlob?: string | undefined;
}

export interface RepositoryName {
  owner: string;
  repo: string;
}

export function hasState(root: Root): root is StackRoot & { state: { durable: true } } {
  return root.kind !== "targets" && root.state.durable;
}

export function namesFor(path: string, target: Target | null, { owner, repo }: RepositoryName): Placeholders {
  return { stack: path, owner, repo, target };
}
