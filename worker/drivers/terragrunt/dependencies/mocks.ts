import { dirname, relative } from "node:path";
import { z } from "zod";
import { type Keyring, sign, verify } from "../../../../src/config/environment/keyring.ts";
import type { Checked, Problem } from "../../../../src/domain/text/problem.ts";
import { code } from "../../../../src/domain/text/text.ts";
import { isWithin } from "../../../run-directory/run-paths.ts";
import { canonicalJson, isObject } from "../../plan/exact-json.ts";
import type { Variables } from "../../site.ts";
import { type LiveOutputs, parseOutputs } from "../../state/outputs.ts";
import type { Report } from "../supervisor/protocol.ts";
import type { Dependency } from "./dependencies.ts";
import { overlap } from "./references.ts";

/** The outputs of one dependency that a plan used. Null stands for all of them. */
export const Used = z.object({ directory: z.string(), names: z.array(z.string()).nullable(), hash: z.string() });
export type Used = z.infer<typeof Used>;

function outputsOf(dependencyOutputs: Variables, directory: string): LiveOutputs | undefined {
  const printed = dependencyOutputs[directory];
  // Terragrunt too skips a warning that comes before the JSON.
  return printed === undefined ? undefined : parseOutputs(printed.slice(Math.max(0, printed.search(/^\{/m))));
}

/** Where a merge leaves a mock in place. A deep one also keeps a plain mock that meets a real map. */
export function mockedPaths(mocks: Record<string, unknown>, real: Record<string, unknown>, deep: boolean): string[][] {
  return Object.entries(mocks).flatMap(([key, mock]) => {
    if (!Object.hasOwn(real, key)) return [[key]];
    const value = real[key];
    if (!deep || !isObject(value) || mock === null) return [];
    return isObject(mock) ? mockedPaths(mock, value, true).map((path) => [key, ...path]) : [[key]];
  });
}

function usesMocks({ mocks, merge, uses }: Dependency, real: LiveOutputs): boolean {
  const values = Object.fromEntries(Object.entries(real).map(([name, { json }]) => [name, JSON.parse(json)]));
  if (merge === "none" && Object.keys(real).length > 0) return false;
  return mockedPaths(mocks, values, merge === "deep").some((path) => uses.some((use) => overlap(use, path)));
}

function describe(names: readonly string[] | null, outputs: LiveOutputs): string {
  const used = Object.entries(outputs).filter(([name]) => names?.includes(name) ?? true);
  return `dependency/1:${canonicalJson(Object.fromEntries(used.map(([name, { json }]) => [name, json])))}`;
}

function mocksNeverReplaced({ name, unread }: Dependency): Problem {
  return {
    summary: `The unit uses the \`mock_outputs\` of dependency ${code(name)}, which ${code(unread ?? "")} never replaces with real ones.`,
    remedy: "No mock is ever applied. Let Terragrunt read the outputs, or give those inputs their values directly.",
  };
}

function outputsNotSeen({ name }: Dependency): Problem {
  return {
    summary: `Planlock could not see what Terragrunt read from dependency ${code(name)}, and so could not tell when that changes.`,
    remedy: "Have its `config_path` lead to the directory of one unit, with no link on the way.",
  };
}

function mergedWithStack({ name }: Dependency): Problem {
  return {
    summary: `Dependency ${code(name)} merges mocks with the outputs of a whole stack, so Planlock cannot tell whether the plan used any.`,
    remedy: "Remove its `mock_outputs_merge_strategy_with_state`, or have its `config_path` lead to one unit.",
  };
}

/** The dependencies for which Terragrunt said that one of `files` was given mocks. It is silent about merged ones. */
function warnedOf({ messages }: Report, files: readonly string[]): string[] {
  return messages.flatMap(({ msg }) => {
    const [, config, holder = ""] =
      /^Config (.+) is a dependency of (.+) that has no outputs, but mock/.exec(msg) ?? [];
    return config !== undefined && files.includes(holder) ? [dirname(config)] : [];
  });
}

/** What a plan took from its dependencies. `files` are the unit's configuration files. */
export function checkDependencyUse(
  dependencies: readonly Dependency[],
  report: Report,
  { files, tree, keys }: { files: readonly string[]; tree: string; keys: Keyring },
): Checked<{ mocked: string[]; used: Used[] }> {
  const warned = warnedOf(report, files);
  const mocked = warned.filter(
    (directory) => !dependencies.some((other) => other.directory === directory && Object.keys(other.mocks).length > 0),
  );
  const used: Used[] = [];
  const problems: Problem[] = [];
  function use(directory: string, names: string[] | null): void {
    const hash = sign(keys, "fingerprint", describe(names, outputsOf(report.dependencyOutputs, directory) ?? {}));
    used.push({ directory, names, hash });
  }
  for (const dependency of dependencies.filter(({ uses }) => uses.length > 0)) {
    const { directory, unread, uses } = dependency;
    const real = outputsOf(report.dependencyOutputs, directory);
    const isWhole = dependency.isStack && real === undefined;
    const members = isWhole ? Object.keys(report.dependencyOutputs).filter((unit) => isWithin(directory, unit)) : [];
    if (unread !== null) {
      if (usesMocks(dependency, {})) problems.push(mocksNeverReplaced(dependency));
    } else if (members.length > 0 && !warned.includes(directory)) {
      // Only the stack's file says which name each unit has, so all their outputs count as used.
      if (dependency.merge !== "none" && Object.keys(dependency.mocks).length > 0)
        problems.push(mergedWithStack(dependency));
      for (const member of members) use(member, null);
    } else if (real === undefined && !warned.includes(directory)) {
      problems.push(outputsNotSeen(dependency));
    } else if (usesMocks(dependency, real ?? {})) {
      mocked.push(directory);
    } else {
      use(directory, uses.some((path) => path.length === 0) ? null : uses.flatMap((path) => path.slice(0, 1)));
    }
  }
  if (problems.length > 0) return { ok: false, problems };
  return { ok: true, value: { mocked: [...new Set(mocked)].map((path) => relative(tree, path) || ".").sort(), used } };
}

/** The directories of the dependencies that no longer give what the plan used. One that was not read is among them. */
export function changedSince(used: readonly Used[], dependencyOutputs: Variables, keys: Keyring): string[] {
  const changed = used.filter(({ directory, names, hash }) => {
    const outputs = outputsOf(dependencyOutputs, directory);
    return outputs === undefined || !verify(keys, "fingerprint", describe(names, outputs), hash);
  });
  return [...new Set(changed.map(({ directory }) => directory))];
}
