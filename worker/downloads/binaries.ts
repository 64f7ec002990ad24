import { chmod, rename } from "node:fs/promises";
import { join } from "node:path";
import type { OperatorSettings } from "../../src/config/operator/operator.ts";
import { type BinaryMirrors, exactVersion, type Product, TITLES } from "../../src/config/repository/binaries.ts";
import { code, shorten } from "../../src/domain/text/text.ts";
import { versionText } from "../engines/versions.ts";
import { type Asset, fetchAsset, listedSums, TAMPERED_REMEDY, unzip } from "./asset.ts";
import type { Download, DownloadCache, Unpacked } from "./cache.ts";
import { DownloadRefused } from "./failures.ts";
import { MAKERS } from "./makers-keys.ts";
import { getBytes, type Resource } from "./resource.ts";
import { checkSignature } from "./signatures.ts";

/** As Go names them. */
export interface Platform {
  os: string;
  arch: string;
}

export const THIS_PLATFORM: Platform = { os: process.platform, arch: process.arch === "x64" ? "amd64" : process.arch };

/** Where binaries come from, and who beside their makers may sign them. */
export type BinarySources = Pick<OperatorSettings, "binaryMirrors" | "binaryKeys">;

interface SignedAsset extends Asset {
  /** The names under which the signature of `sums` is published. The first that is there counts. */
  signatures: Resource[];
}

/** The official addresses, which a mirror replaces. */
const OFFICIAL: Readonly<Record<Product, string>> = {
  tofu: "https://github.com/opentofu/opentofu/releases/download/",
  terraform: "https://releases.hashicorp.com/terraform/",
  terragrunt: "https://github.com/gruntwork-io/terragrunt/releases/download/",
};

/** For OpenTofu and Terragrunt, `.sig` is Cosign's. A mirror that was filled for tfenv has only Terraform's second. */
const SIGNATURE_SUFFIXES: Readonly<Record<Product, string[]>> = {
  tofu: [".gpgsig"],
  terraform: [".sig", ".72D7468F.sig"],
  terragrunt: [".gpgsig"],
};

function layoutOf(product: Product, version: string, platform: string): Record<"folder" | "asset" | "sums", string> {
  const folder = product === "terraform" ? version : `v${version}`;
  if (product === "terragrunt") return { folder, asset: `terragrunt_${platform}`, sums: "SHA256SUMS" };
  return { folder, asset: `${product}_${version}_${platform}.zip`, sums: `${product}_${version}_SHA256SUMS` };
}

export function binaryAsset(
  product: Product,
  version: string,
  mirrors: BinaryMirrors,
  { os, arch }: Platform,
): SignedAsset {
  const title = TITLES[product];
  const { folder, asset, sums } = layoutOf(product, version, `${os}_${arch}`);
  const isMirrored = mirrors[product] !== undefined;
  const where = isMirrored ? ", and that the operator's mirror has it" : "";
  const missing = `Check that ${title} has a release ${code(version)} for ${code(`${os}_${arch}`)}${where}.`;
  const copy = isMirrored
    ? "Ask the operator to copy that file to the mirror. If the release has none, choose"
    : "Choose";
  const unsigned = `Planlock runs no download that is unsigned. ${copy} another release, or have the operator install this one on the workers' \`PATH\`.`;
  const resource = (name: string, remedy: string): Resource => ({
    url: `${mirrors[product] ?? OFFICIAL[product]}${encodeURIComponent(folder)}/${encodeURIComponent(name)}`,
    title: `${title} ${version}'s ${code(name)}`,
    remedy,
  });
  return {
    name: asset,
    file: resource(asset, missing),
    sums: resource(sums, missing),
    signatures: SIGNATURE_SUFFIXES[product].map((suffix) => resource(sums + suffix, unsigned)),
  };
}

async function firstOf(resources: readonly Resource[], signal: AbortSignal): Promise<Buffer> {
  const refusals: DownloadRefused[] = [];
  for (const resource of resources) {
    try {
      return await getBytes(resource, signal);
    } catch (error) {
      if (!(error instanceof DownloadRefused)) throw error;
      refusals.push(error);
    }
  }
  throw refusals[0];
}

/**
 * Terragrunt's checksums name no version, and its key signs test builds too, so a mirror could serve any of them as
 * this release. The program is signed by now, and is asked away from any repository and secret.
 */
async function checkTerragruntIs(version: string, file: string): Promise<void> {
  await chmod(file, 0o555);
  const said = /version (\S+)/.exec(await versionText(file, ""))?.[1];
  // Gruntwork gives each of its builds a name. An operator's own build from the source calls itself `latest`.
  if (said === "latest" || exactVersion(said ?? "") === version) return;
  const what = said === undefined ? "does not say which release it is" : `calls itself ${code(shorten(said, 100))}`;
  throw new DownloadRefused(`What was published as Terragrunt ${version} is signed, but ${what}.`, TAMPERED_REMEDY);
}

/** The trusted keys are part of it, so an entry that no signature vouched for, or a key that has gone, is never used. */
function cacheKey(product: Product, version: string, { binaryKeys }: BinarySources): string[] {
  const { asset } = layoutOf(product, version, `${THIS_PLATFORM.os}_${THIS_PLATFORM.arch}`);
  return [product, version, asset, ...MAKERS[product].keys, ...(binaryKeys[product] ?? [])];
}

/** The releases that need no download, unless one has been damaged since. */
export async function cachedReleases(
  product: Product,
  sources: BinarySources,
  cache: DownloadCache,
): Promise<string[]> {
  const versionIn = (label: string): string => label.slice(product.length + 1);
  const labels = await cache.labels((label) => cacheKey(product, versionIn(label), sources));
  return labels.flatMap((label) => exactVersion(versionIn(label)) ?? []);
}

/** Only a file whose checksum is signed is fetched, from the maker or from a mirror alike. */
export function downloadBinary(
  { product, version, sources }: { product: Product; version: string; sources: BinarySources },
  cache: DownloadCache,
  say: (line: string) => void,
  signal: AbortSignal,
): Promise<Download> {
  const asset = binaryAsset(product, version, sources.binaryMirrors, THIS_PLATFORM);
  const fill = async (directory: string, scratch: string): Promise<Unpacked> => {
    say(`Downloading ${TITLES[product]} ${version} from ${new URL(asset.file.url).host}`);
    const content = await getBytes(asset.sums, signal);
    const signature = await firstOf(asset.signatures, signal);
    await checkSignature({ title: asset.sums.title, content, signature }, product, sources.binaryKeys[product] ?? []);
    const sha256 = await fetchAsset(asset, listedSums(content.toString()), scratch, signal);
    if (product === "terragrunt") {
      await rename(scratch, join(directory, product));
      await checkTerragruntIs(version, join(directory, product));
    } else if ((await unzip(asset, scratch, directory, product)).length === 0) {
      throw new DownloadRefused(`${code(asset.name)} does not hold ${code(product)}.`, asset.file.remedy);
    }
    return { sha256, main: product, files: [product] };
  };
  return cache.obtain(`${product}-${version}`, cacheKey(product, version, sources), fill, signal);
}
