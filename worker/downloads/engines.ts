import { rename } from "node:fs/promises";
import { join } from "node:path";
import type { EngineChoice, EngineUsed } from "../../src/domain/stacks/engine.ts";
import { code } from "../../src/domain/text/text.ts";
import { type FoundRelease, MAX_PLATFORMS, PlatformName } from "../../src/protocol/runs/engine-pins.ts";
import { fetchAsset, listedSums, TAMPERED_REMEDY, unzip } from "./asset.ts";
import type { Platform } from "./binaries.ts";
import type { Download, DownloadCache, Unpacked } from "./cache.ts";
import type { PinEngine } from "./engine-pins.ts";
import { DownloadRefused } from "./failures.ts";
import { GitHubReleases, type OwnGitHub } from "./github-releases.ts";
import { getText } from "./resource.ts";

export interface EngineSources {
  cache: DownloadCache;
  github: OwnGitHub;
  platform: Platform;
  /** Absent on a laptop, which belongs to no installation. */
  pinEngine?: PinEngine | undefined;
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

/** What SHA256SUMS lists for each platform. */
function platformsIn(listed: ReadonlyMap<string, string>, prefix: string): FoundRelease["others"] {
  const assets = [...listed].filter(([name]) => name.startsWith(`${prefix}_`) && name.endsWith(".zip"));
  return assets
    .map(([name, sha256]) => ({ platform: name.slice(prefix.length + 1, -".zip".length), sha256 }))
    .filter(({ platform }) => PlatformName.safeParse(platform).success)
    .slice(0, MAX_PLATFORMS);
}

function changedRelease(
  { source, type }: Pick<EngineChoice, "source" | "type">,
  { version, platform, sha256 }: Omit<FoundRelease, "others">,
  pinned: string,
): DownloadRefused {
  const flags = type === "rpc" ? "" : ` --type ${type}`;
  const command = code(`planlock engine accept ${source} ${version} ${platform} ${sha256}${flags}`);
  return new DownloadRefused(
    `The release ${code(version)} of the engine ${code(source)} has changed. For ${code(platform)} it is pinned to the SHA-256 ${code(pinned)}, and now has ${code(sha256)}.`,
    `Nothing of it was run. Find out who changed it. If the change is right, an operator runs ${command}. Then comment \`/plan\`.`,
  );
}

/** Gives only the bytes that the engine's own `sha256` and the installation's pin both allow. */
export async function downloadEngine(
  choice: Omit<EngineChoice, "meta">,
  { cache, github, platform: { os, arch }, pinEngine }: EngineSources,
  say: (line: string) => void,
  signal: AbortSignal,
): Promise<Download & { version: string }> {
  const { source, type, sha256: ownPin } = choice;
  const releases = new GitHubReleases(source, github);
  const version = choice.version ?? (await releases.latest(signal));
  const [prefix, platform] = [prefixOf(choice, version), `${os}_${arch}`];
  const stem = `${prefix}_${platform}`;
  const name = `${stem}.zip`;
  let listed = new Map<string, string>();

  /** `expected` is part of the key, so that other bytes in the cache cannot stand in the way of those that it names. */
  function obtain(expected: string | null): Promise<Download> {
    const fill = async (directory: string, scratch: string): Promise<Unpacked> => {
      say(`Downloading ${name} from ${source}`);
      const resource = await releases.files(version, signal);
      const asset = { name, sums: resource(`${prefix}_SHA256SUMS`), file: resource(name) };
      listed = listedSums(await getText(asset.sums, signal));
      const published = listed.get(name);
      if (published !== undefined) checkPin(name, published, ownPin);
      if (published !== undefined && expected !== null && published !== expected)
        throw changedRelease(choice, { version, platform, sha256: published }, expected);
      const sha256 = await fetchAsset(asset, listed, scratch, signal);
      return { sha256, ...(await mainOf(directory, await unzip(asset, scratch, directory), stem, type)) };
    };
    return cache.obtain(stem, [releases.site.toLowerCase(), name, expected ?? ""], fill, signal);
  }

  const download = await obtain(ownPin);
  const found = { version, platform, sha256: download.sha256 };
  const pinned = (await pinEngine?.({ ...found, others: platformsIn(listed, prefix) }, signal)) ?? found.sha256;
  if (pinned === found.sha256) return { ...download, version };
  if (ownPin !== null) throw changedRelease(choice, found, pinned);
  // The cache may be behind an operator's acceptance, or hold a change that the publisher has since undone.
  return { ...(await obtain(pinned)), version };
}
