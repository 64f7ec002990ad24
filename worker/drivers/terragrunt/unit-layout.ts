import { lstatSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import type { Baseline } from "../../bundle/baseline.ts";
import { asSeen } from "../../run-directory/run-paths.ts";
import { type CodeLayout, type Copy, dataOf } from "../planned-code/code-layout.ts";
import { cacheName } from "./cache-name.ts";
import { isLocal } from "./failures.ts";
import { ANY_FILE, generatedAs } from "./generated-files.ts";
import type { PlanVariables, Report } from "./supervisor/protocol.ts";
import type { UnitFiles } from "./unit-files.ts";
import type { UnitRun } from "./unit-run.ts";

interface Planned {
  call: NonNullable<Report["call"]>;
  variables: PlanVariables;
  /** The unit's lock file before Terragrunt ran. */
  committed: string | null;
  files: UnitFiles;
}

/** As Go writes the path of a URL. */
function escaped(path: string): string {
  return encodeURI(path).replace(/[!'()*?#]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}

/**
 * The directory of the checkout that is the unit's source, if one is. Terragrunt names the copy after it, and the apply
 * must come to the same name, so that counts before what its log says, which a hook could write.
 */
function localSource(name: string, { site, unit, downloads }: UnitRun, baseline: Baseline): string | undefined {
  const isSource = (directory: string): boolean =>
    cacheName(`file://${escaped(asSeen(site.paths, directory))}`) === name;
  if (isSource(unit)) return unit;
  for (const [each, { kind }] of baseline.checkedOut) {
    if (kind !== "file" && isSource(baseline.pathOf(each))) return baseline.pathOf(each);
  }
  const logged = downloads.find(isLocal);
  return (
    logged &&
    resolve(
      unit,
      logged.replace(/(%[\dA-F]{2})+/g, (bytes) => Buffer.from(bytes.replaceAll("%", ""), "hex").toString()),
    )
  );
}

/** What Terragrunt copied and generated to make the directory in which it ran the binary. A remote source is its own origin. */
function copyOf(unitRun: UnitRun, baseline: Baseline, { call: { directory }, variables, files }: Planned): Copy {
  const parts = directory.split("/");
  const cache = parts.indexOf(cacheName(asSeen(unitRun.site.paths, unitRun.unit)));
  const root = cache === -1 ? directory : parts.slice(0, cache + 2).join("/");
  const source = cache === -1 ? unitRun.unit : localSource(parts[cache + 1] ?? "", unitRun, baseline);
  const generators = [
    ...files.configurations.flatMap((configuration) => configuration.generators),
    ...(files.whole ? [] : [ANY_FILE]),
  ];
  return {
    root,
    layers: [
      { from: unitRun.unit, to: directory },
      { from: source ?? root, to: root },
    ],
    variableFiles: variables.files,
    mayOmit: files.configurations.some(({ omitsFiles }) => omitsFiles),
    generates(path, content) {
      const spellings = [relative(directory, path), `./${relative(directory, path)}`, asSeen(unitRun.site.paths, path)];
      return generatedAs(generators, spellings, content.toString());
    },
  };
}

/** Terragrunt writes this file as soon as it has fetched the source, before the hooks of `init`. */
function fetchedAt({ root }: Copy): number {
  return lstatSync(join(root, ".terragrunt-source-version"), { throwIfNoEntry: false })?.ctimeMs ?? Infinity;
}

/** After the plan. Terragrunt downloads in the same command as it plans, so what has not been written since counts as downloaded. */
export async function unitLayout(unitRun: UnitRun, baseline: Baseline, planned: Planned): Promise<CodeLayout> {
  const { commands, initialisedAt, site, unit } = unitRun;
  const { directory, lock = null } = planned.call;
  const copy = copyOf(unitRun, baseline, planned);
  const data = await dataOf(commands.session, baseline);
  const isFetched = copy.layers.some(({ from }) => from === copy.root);
  if (isFetched) await baseline.addDownloads(copy.root, Math.min(fetchedAt(copy), initialisedAt));
  await baseline.addDownloads(join(data.dataDirectory, "modules"), initialisedAt);
  // Terragrunt copies the one that `init` wrote to the unit.
  const lockFiles = [
    { directory: unit, texts: [planned.committed, lock] },
    { directory, texts: [lock] },
  ];
  const settingsFiles = [
    // A file that a command wrote for the unit to read holds only values, unless it says what to generate.
    ...planned.files.configurations
      .filter(({ role, generators, file }) => role !== "read" || generators.length > 0 || baseline.file(file))
      .map(({ file }) => file),
    ...site.settings.varFiles.map((file) => join(baseline.tree, file)),
  ];
  return { directory, ...data, initialisedAt, lock, lockFiles, settingsFiles, copy };
}
