import { rename } from "node:fs/promises";
import { join } from "node:path";
import { type BinaryMirrors, exactVersion, type Product, TITLES } from "../../src/config/repository/binaries.ts";
import { code } from "../../src/domain/text/text.ts";
import { type Asset, fetchAsset, unzip } from "./asset.ts";
import type { Download, DownloadCache } from "./cache.ts";
import { DownloadRefused } from "./failures.ts";

/** As Go names them. */
export interface Platform {
  os: string;
  arch: string;
}

export const THIS_PLATFORM: Platform = { os: process.platform, arch: process.arch === "x64" ? "amd64" : process.arch };

interface Releases {
  /** The official address, which a mirror replaces. */
  home: string;
  layout: (version: string, platform: string) => { folder: string; asset: string; sums: string };
}

export const RELEASES: Readonly<Record<Product, Releases>> = {
  tofu: {
    home: "https://github.com/opentofu/opentofu/releases/download/",
    layout: (version, platform) => ({
      folder: `v${version}`,
      asset: `tofu_${version}_${platform}.zip`,
      sums: `tofu_${version}_SHA256SUMS`,
    }),
  },
  terraform: {
    home: "https://releases.hashicorp.com/terraform/",
    layout: (version, platform) => ({
      folder: version,
      asset: `terraform_${version}_${platform}.zip`,
      sums: `terraform_${version}_SHA256SUMS`,
    }),
  },
  terragrunt: {
    home: "https://github.com/gruntwork-io/terragrunt/releases/download/",
    layout: (version, platform) => ({ folder: `v${version}`, asset: `terragrunt_${platform}`, sums: "SHA256SUMS" }),
  },
};

export function binaryAsset(product: Product, version: string, mirrors: BinaryMirrors, { os, arch }: Platform): Asset {
  const [title, { home, layout }] = [TITLES[product], RELEASES[product]];
  const { folder, asset, sums } = layout(version, `${os}_${arch}`);
  const where = mirrors[product] === undefined ? "" : ", and that the operator's mirror has it";
  const remedy = `Check that ${title} has a release ${code(version)} for ${code(`${os}_${arch}`)}${where}.`;
  const resource = (name: string): Asset["file"] => ({
    url: `${mirrors[product] ?? home}${encodeURIComponent(folder)}/${encodeURIComponent(name)}`,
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
  const fill = async (directory: string, scratch: string): Promise<Omit<Download, "directory">> => {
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
