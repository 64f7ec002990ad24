import { posix } from "node:path";
import type { Package, Settings } from "../../src/domain/stacks/stack.ts";
import { didYouMean } from "../../src/domain/text/text.ts";
import type { Contents, Member } from "./contents.ts";
import { PackageRefused, quoted } from "./refusal.ts";

/** Inside the stack's directory. It holds the whole of a package that has a `module_dir`. */
export const PACKAGE_DIRECTORY = ".package";

const CONFIGURATION = /^[^.].*\.(tf|tofu)(\.json)?$/s;

/** Null when the root module is to be found, at the top or in the only directory. */
export function moduleDirOf({ moduleDir }: Package): string | null {
  const tidy = posix.normalize(moduleDir ?? ".").replace(/(?<=.)\/$/, "");
  return tidy === "." ? null : tidy;
}

/**
 * Where the binary runs, from the repository root. A module in `module_dir` runs among the rest of its package, so
 * that its `../modules/x` is the package's and never the repository's.
 */
export function workingPath({ path, settings: { source } }: { path: string; settings: Settings }): string {
  const moduleDir = source && moduleDirOf(source);
  return moduleDir === null ? path : posix.join(path, PACKAGE_DIRECTORY, moduleDir);
}

function moduleDirectories(contents: Contents): Set<string> {
  const files = [...contents].filter(
    ([path, { kind }]) => kind !== "directory" && CONFIGURATION.test(posix.basename(path)),
  );
  return new Set(files.map(([path]) => posix.dirname(path)));
}

function inside(directory: string, contents: Contents): Contents {
  const prefix = `${directory}/`;
  const kept = new Map<string, Member>();
  for (const [path, member] of contents) {
    if (!path.startsWith(prefix)) continue;
    if (member.kind === "link" && !`${member.target}/`.startsWith(prefix)) {
      const summary = `The package's link ${quoted(path)} leads out of ${quoted(directory)}, which alone is unpacked.`;
      throw new PackageRefused(summary, "Set `source.module_dir` to the module's whole path, to unpack all of it.");
    }
    const moved = member.kind === "link" ? { ...member, target: member.target.slice(prefix.length) } : member;
    kept.set(path.slice(prefix.length), moved);
  }
  return kept;
}

function noModule(moduleDir: string | null, choices: readonly string[]): PackageRefused {
  const where = moduleDir === null ? "at its top or in an only directory" : `in ${quoted(moduleDir)}`;
  const summary = `The package has no \`.tf\` files ${where}.`;
  if (choices.length === 0) return new PackageRefused(summary, "Point `source.url` at a package with a root module.");
  const guess = moduleDir === null ? "" : didYouMean(moduleDir, choices);
  const some = choices.slice(0, 5).map(quoted).join(", ");
  return new PackageRefused(
    summary,
    guess || `Set \`source.module_dir\` to the root module's directory, such as ${some}.`,
  );
}

/**
 * The contents, with the root module at `moduleDir`, or else at the top. An only directory is most often named for
 * the version, so `module_dir` need not spell it.
 */
export function rooted(contents: Contents, moduleDir: string | null): Contents {
  const modules = moduleDirectories(contents);
  if (modules.has(moduleDir ?? ".")) return contents;
  const [only, ...others] = [...contents].filter(([path, { kind }]) => kind === "directory" && !path.includes("/"));
  const wrapper = others.length === 0 ? only?.[0] : undefined;
  const prefix = wrapper === undefined ? "" : `${wrapper}/`;
  if (wrapper !== undefined && modules.has(moduleDir === null ? wrapper : prefix + moduleDir)) {
    return inside(wrapper, contents);
  }
  const choices = [...modules].map((path) => (path.startsWith(prefix) ? path.slice(prefix.length) : path));
  throw noModule(moduleDir, choices.toSorted());
}
