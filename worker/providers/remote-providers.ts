import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { unlessMissing } from "../faults.ts";
import type { RunPaths } from "../run-directory/run-paths.ts";

const REGISTRIES = ["registry.opentofu.org", "registry.terraform.io"];

/** They call an API or compute a value. None has a data source that writes a file or runs a stack's script. */
const REMOTE_PROVIDERS = new Set(
  ["aws", "awscc", "azuread", "azurerm", "google", "google-beta", "null", "random", "time", "tls"].flatMap((type) =>
    REGISTRIES.map((registry) => `${registry}/hashicorp/${type}`),
  ),
);

async function namesBelow(directory: string, depth: number): Promise<string[]> {
  const names = (await unlessMissing(readdir(directory))) ?? [];
  if (depth === 1) return names;
  const below = names.map(async (name) =>
    (await namesBelow(join(directory, name), depth - 1)).map((rest) => `${name}/${rest}`),
  );
  return (await Promise.all(below)).flat();
}

/** After `init`, which installs the state's providers too, and runs none. */
export async function hasOnlyRemoteProviders({ providers }: RunPaths): Promise<boolean> {
  return (await namesBelow(providers, 3)).every((source) => REMOTE_PROVIDERS.has(source));
}
