import { posix } from "node:path";
import { tidyPath } from "../../config/repository/patterns.ts";
import { doublestar } from "../../domain/glob/glob.ts";
import { inSubmodule } from "../git/tree.ts";
import { type Codebase, isGenerated } from "../modules/codebase.ts";
import type { TreeScan } from "../roots/tree-scan.ts";
import { Draft } from "./draft.ts";
import type { AtlantisFile } from "./file.ts";
import type { Report } from "./report.ts";

const WATCHED = [
  "*.tf",
  "*.tf.json",
  "*.tfvars",
  "*.tfvars.json",
  "*.tofu",
  "*.tofu.json",
  "terragrunt.hcl",
  ".terraform.lock.hcl",
];

/** Atlantis plans a directory that it discovered when a file changes there, in its `env`, or below its `modules`. */
export const DISCOVERED_WHEN_MODIFIED = ["", "env/", "modules/**/"].flatMap((where) =>
  WATCHED.map((name) => where + name),
);

export function isDiscovering({ autodiscover, projects }: AtlantisFile): boolean {
  const mode = autodiscover?.mode ?? "auto";
  return mode === "auto" ? (projects ?? []).length === 0 : mode === "enabled";
}

export function isDirectoryGlob(dir: string): boolean {
  return /[*?[]/.test(dir);
}

/** Those with configuration or a terragrunt.hcl, each before those below it. */
export function configuredDirectories(codebase: Codebase): string[] {
  return codebase.layout
    .directories()
    .filter((dir) => codebase.standsAlone(dir) && !isGenerated(dir) && !inSubmodule(codebase.layout.tree, dir))
    .toSorted();
}

/** A glob that matches nothing is kept as it is. */
export function listedDrafts(file: AtlantisFile, codebase: Codebase, report: Report): Draft[] {
  const all = configuredDirectories(codebase);
  return (file.projects ?? []).flatMap((project, index) => {
    const dir = tidyPath(project.dir);
    const matched = isDirectoryGlob(dir) ? all.filter(doublestar(dir)) : [];
    return (matched.length > 0 ? matched : [dir]).map((each) => new Draft(each, project, ["projects", index], report));
  });
}

/** `scan` has what Planlock finds by itself. A module that something calls is planned through its callers. */
export function discoveredDrafts(
  file: AtlantisFile,
  listed: readonly Draft[],
  scan: TreeScan,
  report: Report,
): Draft[] {
  if (!isDiscovering(file)) return [];
  const { codebase, found } = scan;
  const taken = new Set(listed.map(({ dir }) => dir));
  const ignored = (file.autodiscover?.ignore_paths ?? []).map((pattern) => doublestar(pattern));
  const isProject = (dir: string): boolean =>
    !taken.has(dir) &&
    posix.basename(dir) !== "env" &&
    !dir.split("/").includes("modules") &&
    !ignored.some((matches) => matches(dir));
  const isRoot = (dir: string): boolean =>
    scan.within(dir).length > 0 || (codebase.sourcesIn(dir).length > 0 && !found.called.has(dir));
  return configuredDirectories(codebase)
    .filter((dir) => isProject(dir) && isRoot(dir))
    .map((dir) => new Draft(dir, undefined, ["autodiscover"], report));
}
