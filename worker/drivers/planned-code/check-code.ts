import { statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join, relative } from "node:path";
import { LOCK_FILE, lockEntries } from "../../../src/discovery/settings/lock-file.ts";
import { type Checked, refusal } from "../../../src/domain/text/problem.ts";
import { some } from "../../../src/domain/text/text.ts";
import type { Baseline } from "../../bundle/baseline.ts";
import { readLock } from "../../providers/lock-file.ts";
import { readPlainFile, realOrNothing, resolveInside } from "../../run-directory/untrusted.ts";
import type { Commands } from "../commands/commands.ts";
import { isSameValue } from "../plan-file/agreement.ts";
import type { SavedPlan } from "../plan-file/saved-plan.ts";
import type { CodeLayout } from "./code-layout.ts";
import { compareModules, type Comparison, moduleFiles } from "./compare-modules.ts";
import { hasInstalledProviders } from "./installed-providers.ts";

const AUTO_LOADED = /^terraform\.tfvars(\.json)?$|\.auto\.tfvars(\.json)?$/;

const REPLACED_PROVIDER = refusal(
  "The plan replaced a provider that `init` had installed.",
  "Remove the hook or script that writes in `.terraform/providers`. To use a build of your own, publish it to a registry or the operator's `provider_mirror`.",
);

const OTHER_BACKEND = refusal(
  "The plan file would write to another backend than the one that `init` set up.",
  "Remove the hook or script that changes the backend or writes the plan file.",
);

const PARTIAL = refusal(
  "The plan file was made with `-target` or `-exclude`, so it may leave changes out.",
  "Remove that flag from the stack's wrapper, or the hook that writes the plan file.",
);

interface Subject {
  commands: Commands;
  baseline: Baseline;
  layout: CodeLayout;
}

function fileAt(path: string): string | undefined {
  const real = realOrNothing(path);
  return real !== undefined && statSync(real).isFile() ? real : undefined;
}

/** `init` may add providers and checksums, and drop providers. It moves no version, and the plan file has what it wrote. */
async function differingLocks(saved: SavedPlan, { baseline, layout }: Subject): Promise<string[]> {
  const [text, inPlan] = [layout.lock ?? "", saved.lock ?? ""];
  const versions = new Map(lockEntries(text).map(({ source, version }) => [source, version]));
  const isKept = [...lockEntries(baseline.lock ?? ""), ...lockEntries(inPlan)].every(
    ({ source, version }) => (versions.get(source) ?? version) === version,
  );
  const hasNoOthers = (inPlan.match(/"(h1|zh):[^"]*"/g) ?? []).every((checksum) => text.includes(checksum));
  const differing = isKept && hasNoOthers ? [] : [layout.lockFiles[0]?.directory ?? layout.directory];
  for (const { directory, texts } of layout.lockFiles) {
    if (!texts.includes(await readLock(baseline.tree, directory))) differing.push(directory);
  }
  return differing.map((directory) => join(directory, LOCK_FILE));
}

/** The apply takes its code from the plan file, but its `init` reads the root module's directory as the plan left it. */
async function differingOnDisk(saved: SavedPlan, { commands, baseline, layout }: Subject): Promise<string[]> {
  const { directory, copy, settingsFiles } = layout;
  if (resolveInside(baseline.tree, directory, "directory") === undefined) return [directory];
  const names = await readdir(directory);
  const planned = saved.modules.find(({ key }) => key === "")?.files ?? new Map<string, Buffer>();
  const differing: string[] = [];
  // A unit's hooks may tidy generated files away.
  for (const name of moduleFiles([...names, ...(copy ? [] : planned.keys())], commands.version)) {
    const [path, content] = [join(directory, name), planned.get(name)];
    const now = fileAt(path);
    const found = now && content && (await readPlainFile(now, content.length));
    const isSame = content === undefined ? now === undefined : found instanceof Buffer && found.equals(content);
    if (!isSame) differing.push(path);
  }
  // A unit may generate or decrypt others in its copy.
  const own = copy?.layers[0]?.from ?? directory;
  const autoLoaded = [...(copy ? [] : names), ...baseline.namesIn(own)].filter((name) => AUTO_LOADED.test(name));
  const written = [...settingsFiles, ...autoLoaded.map((name) => join(own, name))].filter((path) => {
    const original = baseline.file(path);
    return original === undefined ? fileAt(path) !== undefined : original.intact === undefined;
  });
  return [...differing, ...written];
}

/** The apply writes the state where the plan file says, whatever its own `init` set up. */
function hasInitialisedBackend({ backend: { type, config } }: SavedPlan, { backend, isHosted }: Commands): boolean {
  if (backend === undefined || type !== backend.type) return false;
  const settings = isHosted || !(config instanceof Map) ? [] : [...config];
  return settings.every(([name, value]) => isSameValue(value, backend.config[name]));
}

/** Refuses a plan file whose code, lock file, providers or backend are not those of the checkout. */
export async function checkCode(saved: SavedPlan, subject: Subject): Promise<Checked<Comparison>> {
  const { commands, baseline, layout } = subject;
  const { site } = commands.session;
  if (baseline.problems.length > 0) return { ok: false, problems: baseline.problems.slice(0, 1) };
  const comparison = await compareModules(saved.modules, { layout, baseline, version: commands.version });
  const others = [...(await differingLocks(saved, subject)), ...(await differingOnDisk(saved, subject))];
  const differing = [...new Set([...comparison.differing, ...others])];
  if (differing.length === 0) {
    if (!hasInstalledProviders(site, layout.initialisedAt)) return REPLACED_PROVIDER;
    if (saved.isPartial) return PARTIAL;
    return hasInitialisedBackend(saved, commands) ? { ok: true, value: comparison } : OTHER_BACKEND;
  }
  const inRepository = (path: string): string => relative(baseline.tree, path);
  site.log.write(["Not as it was checked out:", ...differing.slice(0, 100).map(inRepository)].join("\n  "));
  // A plan chooses the names of new files, and could put a secret in one.
  const committed = differing.filter((path) => baseline.checkedOutAt(path)).map(inRepository);
  return refusal(
    "The plan changed the stack's own configuration, modules, variable files or lock file, so it is not of the code " +
      `under review${committed.length > 0 ? `: ${some(committed)}` : ""}.`,
    "The run log lists the files. Commit them as they should be, or have a Terragrunt `generate` block write them, " +
      "rather than a hook, a wrapper or a data source.",
  );
}
