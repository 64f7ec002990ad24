import { dirname, join, resolve } from "node:path";
import { z } from "zod";
import { members } from "../../../../src/discovery/hcl/expression.ts";
import { resolveInside } from "../../../run-directory/untrusted.ts";
import type { Variables } from "../../site.ts";
import type { Launcher } from "../launcher.ts";
import { render } from "../render.ts";
import type { Configuration, UnitFiles } from "../unit-files.ts";

const Block = z.object({
  config_path: z.string().nullable(),
  enabled: z.boolean().nullish(),
  skip: z.boolean().nullish(),
  mock_outputs: z.record(z.string(), z.unknown()).nullish(),
  mock_outputs_allowed_terraform_commands: z.array(z.string()).nullish(),
  mock_outputs_merge_with_state: z.boolean().nullish(),
  mock_outputs_merge_strategy_with_state: z.string().nullish(),
});
type Block = z.infer<typeof Block>;

const Rendered = z
  .object({ dependency: z.record(z.string(), Block).nullish() })
  .transform((all) => all.dependency ?? {});

/** One `dependency` block, as Terragrunt evaluates it for a plan. */
export interface Dependency {
  name: string;
  /** Absolute. */
  directory: string;
  /** Whether it names a whole terragrunt.stack.hcl, and so gives the outputs of each of its units. */
  isStack: boolean;
  /** The setting that keeps its outputs from ever being read. */
  unread: "enabled = false" | "skip_outputs = true" | null;
  /** Empty when a plan may not use them. */
  mocks: Record<string, unknown>;
  merge: "none" | "shallow" | "deep";
  /** The paths into its outputs that the unit may use. An empty one is all of them. */
  uses: string[][];
}

function dependencyOf(name: string, block: Block, base: string, uses: string[][], tree: string): Dependency {
  const commands = block.mock_outputs_allowed_terraform_commands ?? [];
  const allowed = block.enabled === false || commands.length === 0 || commands.includes("plan");
  const strategy =
    block.mock_outputs_merge_strategy_with_state ?? (block.mock_outputs_merge_with_state ? "shallow" : "no_merge");
  const directory = resolve(base, block.config_path ?? "").replace(/\/[^/]+\.hcl(\.json)?$/, "");
  return {
    name,
    directory,
    isStack: resolveInside(tree, join(directory, "terragrunt.stack.hcl"), "file") !== undefined,
    unread: block.enabled === false ? "enabled = false" : block.skip === true ? "skip_outputs = true" : null,
    mocks: allowed ? (block.mock_outputs ?? {}) : {},
    merge: strategy === "no_merge" ? "none" : strategy === "shallow" ? "shallow" : "deep",
    uses,
  };
}

function namesIn(configuration: Configuration): string[] {
  return configuration.dependencies.flatMap((block) => members(block).map(([name]) => name));
}

/** The blocks, if each has only a literal `config_path`. That saves a run of `terragrunt render`. */
function plainBlocks(configuration: Configuration): Record<string, Block> | undefined {
  const blocks = configuration.dependencies.flatMap(members);
  const plain = blocks.flatMap(([name, body]): [string, Block][] => {
    const [[key, value] = [], ...others] = members(body);
    const isLiteral = key === "config_path" && value?.kind === "text" && others.length === 0;
    return isLiteral ? [[name, { config_path: value.value }]] : [];
  });
  return plain.length === blocks.length ? Object.fromEntries(plain) : undefined;
}

/** Undefined when Terragrunt would not say. */
export async function dependenciesOf(
  { configurations, references }: UnitFiles,
  launcher: Launcher,
  dependencyOutputs: Variables,
): Promise<Dependency[] | undefined> {
  const [unit, ...others] = configurations;
  if (unit === undefined) return undefined;
  const { tree } = launcher;
  const renderedBlocks = (file: string): Promise<Record<string, Block> | undefined> =>
    render(Rendered, file, launcher, dependencyOutputs);
  // A list of files that is not whole may lack one that has blocks.
  const inherits =
    references.some((reference) => reference.length === 0) ||
    others.some((other) => other.role === "include" && namesIn(other).length > 0);
  const own = (inherits ? undefined : plainBlocks(unit)) ?? (await renderedBlocks(unit.file));
  if (own === undefined) return undefined;
  const dependencies = Object.entries(own).map(([name, block]) => {
    const uses = references.filter(([first = name]) => first === name).map(([, ...keys]) => keys);
    return dependencyOf(name, block, dirname(unit.file), uses, tree);
  });
  for (const other of others) {
    if (namesIn(other).every((name) => other.role === "include" && Object.hasOwn(own, name))) continue;
    const blocks = plainBlocks(other) ?? (await renderedBlocks(other.file));
    if (blocks === undefined) return undefined;
    // A file that is read, or included without merging, is a value that can be passed on whole, so any output may be used.
    const base = dirname(other.role === "include" ? unit.file : other.file);
    for (const [name, block] of Object.entries(blocks)) dependencies.push(dependencyOf(name, block, base, [[]], tree));
  }
  return dependencies;
}
