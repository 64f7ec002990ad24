import { z } from "zod";
import { type BinaryMirrors, exactVersion, type Product, TITLES } from "../../src/config/repository/binaries.ts";
import { parseJson } from "../../src/protocol/json.ts";
import { DownloadRefused } from "./failures.ts";
import { getText } from "./resource.ts";

const OFFICIAL: Readonly<Record<Product, string>> = {
  tofu: "https://get.opentofu.org/tofu/api.json",
  terraform: "https://releases.hashicorp.com/terraform/index.json",
  terragrunt: "https://api.github.com/repos/gruntwork-io/terragrunt/releases?per_page=100",
};

/** OpenTofu's form, HashiCorp's and GitHub's. */
const Listing = z.union([
  z
    .object({ versions: z.array(z.object({ id: z.string() })) })
    .transform(({ versions }) => versions.map(({ id }) => id)),
  z.object({ versions: z.record(z.string(), z.unknown()) }).transform(({ versions }) => Object.keys(versions)),
  z.array(z.object({ tag_name: z.string() })).transform((releases) => releases.map(({ tag_name }) => tag_name)),
]);

/** A mirror has a copy of the official list, or else lists its directories, as web servers and Artifactory do. */
function listAddresses(product: Product, mirrors: BinaryMirrors): string[] {
  const mirror = mirrors[product];
  if (mirror === undefined) return [OFFICIAL[product]];
  return [`${mirror}${product === "tofu" ? "api.json" : "index.json"}`, mirror];
}

function releasesIn(text: string): string[] {
  const names =
    parseJson(Listing, text) ??
    [...text.matchAll(/href=["']([^"']{1,500})["']/gi)].map(([, link = ""]) => link.split("/").findLast(Boolean) ?? "");
  return names.flatMap((name) => exactVersion(name) ?? []);
}

export async function listReleases(product: Product, mirrors: BinaryMirrors, signal: AbortSignal): Promise<string[]> {
  const title = `The list of ${TITLES[product]}'s releases`;
  const remedy = "Ask the operator to check `binary_mirrors`.";
  let refused = new DownloadRefused(`${title} names none.`, remedy);
  for (const url of listAddresses(product, mirrors)) {
    try {
      const releases = releasesIn(await getText({ url, title, remedy }, signal));
      if (releases.length > 0) return releases;
    } catch (error) {
      if (!(error instanceof DownloadRefused)) throw error;
      refused = error;
    }
  }
  throw refused;
}
