import { rename } from "node:fs/promises";
import { join } from "node:path";
import type { EngineChoice, EngineUsed } from "../../src/domain/stacks/engine.ts";
import { code } from "../../src/domain/text/text.ts";
import { fetchAsset, listedSums, TAMPERED_REMEDY, unzip } from "./asset.ts";
import type { Platform } from "./binaries.ts";
import type { Download, DownloadCache, Unpacked } from "./cache.ts";
import { DownloadRefused } from "./failures.ts";
import { GitHubReleases, type OwnGitHub } from "./github-releases.ts";
import { getText } from "./resource.ts";

export interface EngineSources {
  cache: DownloadCache;
  github: OwnGitHub;
  platform: Platform;
}

export function checkPin(name: string, actual: string, pinned: string | null): void {
  if (pinned === null || pinned === actual) return;
  const summary = `${code(name)} has the SHA-256 ${code(actual)}, and the engine's \`sha256\` is ${code(pinned)}.`;
  throw new DownloadRefused(summary, `${TAMPERED_REMEDY} A \`sha256\` fits one version on one platform.`);
}

async function mainOf(
  directory: string,
  files: string[],
  stem: string,
  type: string,
): Promise<Omit<Unpacked, "sha256">> {
  const [only] = files;
  if (files.length === 1 && only !== undefined) {
    if (type === "rpc" || only.endsWith(".mjs")) return { main: only, files };
    // Node tells a module by its name.
    await rename(join(directory, only), join(directory, "engine.mjs"));
    return { main: "engine.mjs", files: ["engine.mjs"] };
  }
  const names = [...(type === "rpc" ? [stem, "engine"] : []), "engine.mjs"];
  const main = names.find((name) => files.includes(name));
  if (main !== undefined) return { main, files };
  const remedy = `Publish an archive with one file, or with one of ${names.map(code).join(", ")} at its top.`;
  throw new DownloadRefused(`${code(`${stem}.zip`)} does not show which of its files is the engine.`, remedy);
}

/** The names are Terragrunt's, so that one release serves both tools. */
function prefixOf({ source, type }: Pick<EngineChoice, "source" | "type">, version: string): string {
  return `terragrunt-iac-${source.replace(/^.*\/(terragrunt-)?/, "")}_${type}_${version}`;
}

/** Whether the release's SHA256SUMS lists both, each for its own platform. */
export async function areOneRelease(
  found: EngineUsed,
  recorded: EngineUsed,
  github: OwnGitHub,
  signal: AbortSignal,
): Promise<boolean> {
  const { source, version } = found;
  if (version === null) return false;
  const prefix = prefixOf(found, version);
  const resource = await new GitHubReleases(source, github).files(version, signal);
  const sums = listedSums(await getText(resource(`${prefix}_SHA256SUMS`), signal));
  return [found, recorded].every(({ platform, sha256 }) => sums.get(`${prefix}_${platform}.zip`) === sha256);
}

export async function downloadEngine(
  { source, type, version: wanted, sha256: pinned }: Omit<EngineChoice, "meta">,
  { cache, github, platform }: EngineSources,
  say: (line: string) => void,
  signal: AbortSignal,
): Promise<Download & { version: string }> {
  const releases = new GitHubReleases(source, github);
  const version = wanted ?? (await releases.latest(signal));
  const prefix = prefixOf({ source, type }, version);
  const stem = `${prefix}_${platform.os}_${platform.arch}`;
  const name = `${stem}.zip`;
  const fill = async (directory: string, scratch: string): Promise<Unpacked> => {
    say(`Downloading ${name} from ${source}`);
    const resource = await releases.files(version, signal);
    const asset = { name, sums: resource(`${prefix}_SHA256SUMS`), file: resource(name) };
    const listed = listedSums(await getText(asset.sums, signal));
    const published = listed.get(name);
    if (published !== undefined) checkPin(name, published, pinned);
    const sha256 = await fetchAsset(asset, listed, scratch, signal);
    return { sha256, ...(await mainOf(directory, await unzip(asset, scratch, directory), stem, type)) };
  };
  // A pin is part of the key, so that what was cached without one cannot stand in the way of the file that it names.
  const download = await cache.obtain(stem, [releases.site.toLowerCase(), name, pinned ?? ""], fill, signal);
  return { ...download, version };
}
