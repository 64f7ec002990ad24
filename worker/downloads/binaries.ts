import { rename } from "node:fs/promises";
import { join } from "node:path";
import { type BinaryMirrors, exactVersion, type Product, TITLES } from "../../src/config/repository/binaries.ts";
import { code } from "../../src/domain/text/text.ts";
import { type Asset, fetchAsset, unzip } from "./asset.ts";
import type { Download, DownloadCache, Unpacked } from "./cache.ts";
import { DownloadRefused } from "./failures.ts";

/** As Go names them. */
export interface Platform {
  os: string;
  arch: string;
}

export const THIS_PLATFORM: Platform = { os: process.platform, arch: process.arch === "x64" ? "amd64" : process.arch };

/** The official addresses, which a mirror replaces. */
const OFFICIAL: Readonly<Record<Product, string>> = {
  tofu: "https://github.com/opentofu/opentofu/releases/download/",
  terraform: "https://releases.hashicorp.com/terraform/",
  terragrunt: "https://github.com/gruntwork-io/terragrunt/releases/download/",
};

function layoutOf(product: Product, version: string, platform: string): Record<"folder" | "asset" | "sums", string> {
  const folder = product === "terraform" ? version : `v${version}`;
  if (product === "terragrunt") return { folder, asset: `terragrunt_${platform}`, sums: "SHA256SUMS" };
  return { folder, asset: `${product}_${version}_${platform}.zip`, sums: `${product}_${version}_SHA256SUMS` };
}

export function binaryAsset(product: Product, version: string, mirrors: BinaryMirrors, { os, arch }: Platform): Asset {
  const title = TITLES[product];
  const { folder, asset, sums } = layoutOf(product, version, `${os}_${arch}`);
  const where = mirrors[product] === undefined ? "" : ", and that the operator's mirror has it";
  const remedy = `Check that ${title} has a release ${code(version)} for ${code(`${os}_${arch}`)}${where}.`;
  const resource = (name: string): Asset["file"] => ({
    url: `${mirrors[product] ?? OFFICIAL[product]}${encodeURIComponent(folder)}/${encodeURIComponent(name)}`,
    title: `${title} ${version}'s ${code(name)}`,
    remedy,
  });
  return { name: asset, file: resource(asset), sums: resource(sums) };
}

/** The releases that need no download, unless one has been damaged since. */
export async function cachedReleases(product: Product, cache: DownloadCache): Promise<string[]> {
  const labels = (await cache.labels()).filter((label) => label.startsWith(`${product}-`));
  return labels.flatMap((label) => exactVersion(label.slice(product.length + 1)) ?? []);
}

export function downloadBinary(
  { product, version, mirrors }: { product: Product; version: string; mirrors: BinaryMirrors },
  cache: DownloadCache,
  say: (line: string) => void,
  signal: AbortSignal,
): Promise<Download> {
  const asset = binaryAsset(product, version, mirrors, THIS_PLATFORM);
  const fill = async (directory: string, scratch: string): Promise<Unpacked> => {
    say(`Downloading ${TITLES[product]} ${version} from ${new URL(asset.file.url).host}`);
    const sha256 = await fetchAsset(asset, scratch, signal);
    if (!asset.name.endsWith(".zip")) await rename(scratch, join(directory, product));
    else if ((await unzip(asset, scratch, directory, product)).length === 0) {
      throw new DownloadRefused(`${code(asset.name)} does not hold ${code(product)}.`, asset.file.remedy);
    }
    return { sha256, main: product, files: [product] };
  };
  return cache.obtain(`${product}-${version}`, [product, version, asset.name], fill, signal);
}
