import { posix } from "node:path";
import { leavesRoot } from "../../../config/repository/patterns.ts";
import { code } from "../../../domain/text/text.ts";
import { ANYTHING, exactly, FAILS, firstGap, ROOT, strings, union, UNKNOWN, type Values } from "../../hcl/values.ts";
import { absolute, ancestorsOf, relative, SEGMENT } from "../../inputs/disk.ts";
import type { Caller, FileContext } from "./context.ts";

/** Terragrunt's functions that give a path. Undefined for any other. */
export function locationOf(
  context: FileContext,
  name: string,
  args: readonly Values[],
  { guarded, line }: Caller,
): Values | undefined {
  const { directory } = context;
  switch (name) {
    case "get_terragrunt_dir":
      return [absolute(directory)];
    case "get_original_terragrunt_dir":
      context.findings.usedUnit = true;
      return [absolute(context.unit)];
    case "get_working_dir":
      return [`${absolute(directory)}/.terragrunt-cache/${UNKNOWN}`];
    case "get_repo_root":
      return [ROOT];
    case "get_path_from_repo_root":
      return [directory];
    case "get_path_to_repo_root":
      return [relative(directory, ".")];
    case "get_parent_terragrunt_dir":
      return fromParent(context, args, absolute);
    case "path_relative_to_include":
      return fromParent(context, args, (parent) => relative(parent, directory));
    case "path_relative_from_include":
      return fromParent(context, args, (parent) => relative(directory, parent));
    case "find_in_parent_folders": {
      const [names = ["terragrunt.hcl"], fallback] = args;
      const found = union(strings(names).map((wanted) => findInParents(context, wanted, fallback ?? FAILS)));
      if (found.length === 0 && !guarded) {
        context.findings.missing.add({
          summary: `${code("find_in_parent_folders()")} finds no ${code(exactly(names) ?? "file")} above ${code(directory)}.`,
          remedy: "Commit the file in one of the directories above, or correct its name.",
          file: context.tree.disk.real(context.file),
          line,
        });
      }
      return found;
    }
    default:
      return undefined;
  }
}

function fromParent(
  { parents, directory }: FileContext,
  args: readonly Values[],
  result: (parent: string) => string,
): Values {
  if (parents.size === 0) return [result(directory)];
  const label = exactly(args[0]);
  const chosen = parents.size > 1 && label !== undefined ? (parents.get(label) ?? []) : [...parents.values()].flat();
  return chosen.length === 0 ? ANYTHING : union([chosen.map(result)]);
}

/** The file that is found counts, whatever is done with its path: a nearer one would change the result. */
function findInParents(context: FileContext, name: string, fallback: Values): Values {
  const { disk } = context.tree;
  const ancestors = ancestorsOf(context.directory);
  if (firstGap(name) === -1) {
    const within = (ancestor: string): string => posix.join(ancestor, name).replace(/\/$/, "");
    const holder = ancestors.find((ancestor) => {
      const candidate = within(ancestor);
      const exists = !leavesRoot(candidate) && disk.kind(candidate) !== "missing";
      if (!exists) context.findings.sought.add(candidate);
      return exists;
    });
    const path = holder === undefined ? undefined : within(holder);
    if (path !== undefined && disk.kind(path) !== "directory") context.findings.read(disk.real(path), "read");
    return path === undefined ? fallback : [absolute(path)];
  }
  return [...ancestors.map((ancestor) => `${absolute(ancestor)}/${name.replaceAll(UNKNOWN, SEGMENT)}`), ...fallback];
}
