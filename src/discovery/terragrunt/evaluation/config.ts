import type { Expression } from "../../hcl/expression.ts";
import type { Values } from "../../hcl/values.ts";

export const HOOKS = ["before_hook", "after_hook", "error_hook"];

/** One Terragrunt file, evaluated. */
export interface Config {
  /** As the tree has it. */
  file: string;
  /** What a relative `config_path` starts from. */
  directory: string;
  body: Expression;
  includes: readonly Include[];
  /** The terragrunt.autoinclude.hcl beside it, which wins over it. */
  autoinclude: Config | null;
  /** Its blocks and attributes by name, merged with those of its includes. */
  value: Values;
}

export interface Include {
  /** Empty for an `include` without one. */
  label: string;
  strategy: string;
  /** Several when its path may be one of several. */
  configs: Config[];
  directories: string[];
  value: Values;
}

/** What a stack file lays over a unit's own configuration. All but `dependency` is evaluated in the stack file. */
export interface Autoinclude {
  file: string;
  body: Expression;
  value: Values;
}

/** A `unit` or `stack` block of a stack file, evaluated. */
export interface Declared {
  kind: "unit" | "stack";
  name: string;
  file: string;
  value: Values;
  /** Of a unit. */
  autoinclude: Autoinclude | null;
  /** Of a stack: the blocks that its `autoinclude` adds to its stack file, or replaces there. */
  injected: readonly Declared[];
}

/** A configuration with the files that are merged into it, the one that wins first. */
export function layersOf(config: Config): Config[] {
  const above = config.autoinclude === null ? [] : layersOf(config.autoinclude);
  return [...above, config, ...config.includes.flatMap(({ configs }) => configs)];
}

/** A configuration that includes nothing. */
export function configOf(file: string, directory: string, body: Expression, value: Values): Config {
  return { file, directory, body, includes: [], autoinclude: null, value };
}
