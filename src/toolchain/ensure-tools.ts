import { delimiter, join } from "node:path";
import envPaths from "env-paths";
import { type Checked, type Problem, refusal } from "../domain/text/problem.ts";
import { code, messageOf } from "../domain/text/text.ts";
import { completedEntry, fillEntry } from "./cache-entry.ts";
import { brewInstall, condaClients } from "./package-managers.ts";
import { holdsProviders, MIRROR_ENTRY, mirrorFromConda, mirrorFromRegistry } from "./provider-mirror.ts";
import { isGoodOn, versionOn } from "./search-path.ts";
import { type ProgramName, PROGRAMS, type ToolName } from "./tools.ts";
import { which } from "./which.ts";

export interface Toolchain {
  /** The value of PATH that leads to every program asked for. */
  path: string;
  /** An unpacked provider mirror for both registry hosts, when `test-providers` was asked for. */
  mirror: string | undefined;
}

export interface ToolchainOptions {
  /** Default: this process's PATH. */
  path?: string;
  /** Default: `tools` in the user's cache directory for Planlock. */
  directory?: string;
  /** Last resorts. Each gives a directory that holds the program. */
  downloads?: Partial<Record<ProgramName, () => Promise<string>>>;
}

type Say = (line: string) => void;

/** One entry of the cache, and the ways that this machine has to fill it, best first. */
interface Need {
  title: string;
  entry: string;
  isUsable: (result: string) => Promise<boolean>;
  sources: { name: string; fill: () => Promise<string> }[];
}

function programNeed(name: ProgramName, directory: string, path: string): Need {
  const { title, condaSpec, formula } = PROGRAMS[name];
  const entry = join(directory, condaSpec.replace(/[>=]+/, "-"));
  const brew = which("brew", path);
  const sources = condaClients(path).map((client) => ({
    name: client.name,
    fill: async () => join(await client.install(entry, [condaSpec]), "bin"),
  }));
  if (brew !== undefined) {
    sources.push({ name: "Homebrew", fill: async () => join(await brewInstall(brew, formula, path), "bin") });
  }
  const isUsable = async (bin: string): Promise<boolean> =>
    which(name, bin) !== undefined && isGoodOn(bin + delimiter + path, name);
  return { title, entry, isUsable, sources };
}

function mirrorNeed(directory: string, path: string): Need {
  const entry = join(directory, MIRROR_ENTRY);
  const tofu = which("tofu", path);
  const sources = condaClients(path).map((client) => ({
    name: client.name,
    fill: () => mirrorFromConda(client, entry),
  }));
  if (sources.length === 0 && tofu !== undefined) {
    sources.push({ name: "OpenTofu", fill: () => mirrorFromRegistry(tofu, entry, path) });
  }
  return { title: "the test providers", entry, isUsable: async (mirror) => holdsProviders(mirror), sources };
}

/** Each failed attempt is added to `failures`. */
async function findOrInstall(need: Need, say: Say, failures: string[]): Promise<string | undefined> {
  const completed = await completedEntry(need.entry);
  if (completed !== undefined && (await need.isUsable(completed))) return completed;
  for (const source of need.sources) {
    say(`Installing ${need.title} with ${source.name}...`);
    try {
      return await fillEntry(need.entry, need.isUsable, source.fill);
    } catch (error) {
      failures.push(`Installing ${need.title} with ${source.name} failed: ${messageOf(error)}`);
    }
  }
  return undefined;
}

async function download(name: ProgramName, { downloads }: ToolchainOptions): Promise<string | undefined> {
  const bin = await downloads?.[name]?.();
  if (bin === undefined || (await isGoodOn(bin, name))) return bin;
  throw new Error("what it gave does not work");
}

async function describeMissing(name: ProgramName, path: string): Promise<string> {
  const found = await versionOn(path, name);
  const { title, oldest } = PROGRAMS[name];
  return `${title} ${oldest} or later (${code(name)} ${found === undefined ? "was not found" : `is ${found}`})`;
}

function whatToInstall(missing: readonly string[], failures: readonly string[]): Problem {
  const summary = `Planlock needs ${new Intl.ListFormat("en").format(missing)}.`;
  const byHand = `Install ${missing.length === 1 ? "that" : "those"} on \`PATH\``;
  const remedy =
    failures.length === 0
      ? `${byHand}, or install one of micromamba, mamba, conda, pixi and Homebrew so that Planlock can. Then run this again.`
      : `${byHand}, or put right what failed. Then run this again.`;
  return { summary: [summary, ...new Set(failures)].join("\n"), remedy };
}

/**
 * Takes each tool from PATH when it is good enough, else from the cache, else from a package manager or a download.
 * All that is still missing is reported as one problem. It changes nothing in this process's environment.
 */
export async function ensureTools(
  names: readonly ToolName[],
  say: Say,
  options: ToolchainOptions = {},
): Promise<Checked<Toolchain>> {
  const directory = options.directory ?? join(envPaths("planlock", { suffix: "" }).cache, "tools");
  let path = options.path ?? process.env.PATH ?? "";
  const missing: string[] = [];
  const failures: string[] = [];
  for (const name of new Set(names)) {
    if (name === "test-providers" || (await isGoodOn(path, name))) continue;
    const noteFailure = (error: unknown): undefined =>
      void failures.push(`Downloading ${PROGRAMS[name].title} failed: ${messageOf(error)}`);
    let bin = await findOrInstall(programNeed(name, directory, path), say, failures);
    if (missing.length === 0) bin ??= await download(name, options).catch(noteFailure);
    if (bin === undefined) missing.push(await describeMissing(name, path));
    else path = bin + delimiter + path;
  }
  let mirror: string | undefined;
  if (names.includes("test-providers") && missing.length === 0) {
    mirror = await findOrInstall(mirrorNeed(directory, path), say, failures);
    if (mirror === undefined) {
      const summary = ["The test providers could not be installed.", ...failures].join("\n");
      return refusal(summary, "Check the network, or install micromamba, which takes them from conda-forge.");
    }
  }
  if (missing.length > 0) return { ok: false, problems: [whatToInstall(missing, failures)] };
  return { ok: true, value: { path, mirror } };
}
