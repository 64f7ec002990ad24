import { posix } from "node:path";
import { unicodeForms } from "../../domain/glob/glob.ts";
import { unlessTooComplex } from "../hcl/budget.ts";
import { localSources } from "../modules/calls.ts";
import { type Codebase, isValuesLoadedAlways } from "../modules/codebase.ts";
import { type Dialect, loadedBy, managedBlocks, type Module } from "../modules/module.ts";
import { Scope } from "../modules/scope.ts";
import type { Root } from "./root.ts";

export interface Roots {
  paths: string[];
  /** The directories that something calls as a module. */
  called: ReadonlySet<string>;
  /** In every directory that is not ignored. */
  modules: Module[];
}

/** Finds the root modules. A call from an ignored directory does not turn a root module into a child module. */
export async function findRoots(
  codebase: Codebase,
  named: ReadonlySet<string>,
  usedByUnits: ReadonlySet<string>,
  dialectAt: (path: string) => Dialect,
): Promise<Roots> {
  const { layout } = codebase;
  const modules: Module[] = [];
  const called = new Set(usedByUnits);
  const shared = new Set<string>();
  for (const directory of codebase.directories()) {
    const module = await codebase.module(directory, dialectAt(directory));
    modules.push(module);
    const scope = Scope.standalone(module);
    const sources = unlessTooComplex(() =>
      [...module.calls.values()].flatMap((call) => localSources(scope, call) ?? []),
    );
    for (const { path } of (sources ?? []).map((source) => layout.resolve(source))) {
      if (path !== directory) called.add(path);
    }
    for (const { path } of codebase.sourcesIn(directory).map((name) => layout.resolve(name))) {
      if (posix.dirname(path) !== directory) shared.add(path);
    }
  }

  const isRoot = (module: Module): boolean => {
    const { directory, backend } = module;
    const manages = module.resources.size + module.calls.size > 0;
    const isLinkedTo = (file: string): boolean => shared.has(file) && posix.dirname(file) === directory;
    // Terragrunt fills in the backend block of a unit's source.
    if (usedByUnits.has(directory)) return false;
    // A directory that only holds files for others to symlink may have a backend block, but has no resources.
    if (backend !== null) return manages || !isLinkedTo(backend.file);
    if (called.has(directory)) return false;
    if (module.providerFiles.some((file) => !isLinkedTo(file))) return true;
    if (!manages || /(^|[/_-])modules?(\/|$)/.test(directory) || codebase.sourcesIn(directory).some(isLinkedTo))
      return false;
    // A directory that needs no variable, or has values or a state, can be run as it is. Calling it an unused module
    // would let a real root module go unplanned.
    const ready = (path: string): boolean => isValuesLoadedAlways(path) || path.endsWith(".tfstate");
    return module.variables.size === 0 || layout.children(directory).some(ready);
  };
  const isNamedRoot = (path: string): boolean =>
    !codebase.isIgnoredDirectory(path) &&
    loadedBy(dialectAt(path), codebase.sourcesIn(layout.resolve(path).path)).length > 0;

  const paths = [
    ...modules.filter(isRoot).map(({ directory }) => directory),
    ...[...named].flatMap(unicodeForms).filter(isNamedRoot),
  ];
  return { paths: [...new Set(paths)].toSorted(), called, modules };
}

/**
 * A unit's `generate` block often takes its text from a provider or backend file that is kept for the purpose. A
 * directory of such files manages nothing, and is no stack. That shows only once the units have been read.
 */
export function withoutSharedFileDirectories(roots: readonly Root[], named: ReadonlySet<string>): Root[] {
  const units = roots
    .flatMap((root) => (root.content.kind === "targets" ? root.content.samples : root))
    .flatMap(({ content }) => (content.kind === "terragrunt" ? content.unit : []));
  const isReadByUnit = (file: string): boolean =>
    units.some(({ files, widened }) => files.get(file) === "read" && !widened.has(file));
  const onlyHoldsSharedFiles = ({ path, content }: Root): boolean => {
    if (content.kind === "targets") return content.samples.every(onlyHoldsSharedFiles);
    if (content.kind !== "module" || named.has(path)) return false;
    const { backend, providerFiles } = content.module;
    const files = backend === null ? providerFiles : [backend.file];
    return managedBlocks(content.module).length === 0 && files.length > 0 && files.every(isReadByUnit);
  };
  return roots.filter((root) => units.length === 0 || !onlyHoldsSharedFiles(root));
}
