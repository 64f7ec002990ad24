import { existsSync } from "node:fs";
import { cp, mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type CondaClient, runInstaller } from "./package-managers.ts";
import { TEST_PROVIDERS } from "./tools.ts";

const TERRAFORM_HOST = "registry.terraform.io";
const TOFU_HOST = "registry.opentofu.org";
const HOSTS = [TERRAFORM_HOST, TOFU_HOST];
const PROVIDERS = Object.entries(TEST_PROVIDERS);

export const MIRROR_ENTRY = ["providers", ...PROVIDERS.flat()].join("-");

export function holdsProviders(mirror: string): boolean {
  return HOSTS.every((host) => PROVIDERS.every((provider) => existsSync(join(mirror, host, "hashicorp", ...provider))));
}

/** Each binary looks for `hashicorp/NAME` under its own registry's host. */
async function mirrorForBothHosts(directory: string, source: string): Promise<string> {
  const mirror = join(directory, "mirror");
  for (const host of HOSTS) await cp(source, join(mirror, host), { recursive: true, dereference: true });
  await rm(join(directory, "source"), { recursive: true });
  return mirror;
}

export async function mirrorFromConda(client: CondaClient, directory: string): Promise<string> {
  const specs = PROVIDERS.map(([name, version]) => `terraform-provider-${name}==${version}`);
  await mkdir(directory, { recursive: true });
  const prefix = await client.install(join(directory, "source"), specs);
  return mirrorForBothHosts(directory, join(prefix, "plugins", TERRAFORM_HOST));
}

/** Homebrew has no providers, so a machine without conda-forge has OpenTofu fetch them. */
export async function mirrorFromRegistry(tofu: string, directory: string, path: string): Promise<string> {
  const source = join(directory, "source");
  const data = join(source, "data");
  const required = PROVIDERS.map(([name, version]) => [name, { source: `hashicorp/${name}`, version }]);
  await mkdir(source, { recursive: true });
  await writeFile(
    join(source, "main.tf.json"),
    JSON.stringify({ terraform: { required_providers: Object.fromEntries(required) } }),
  );
  await runInstaller(tofu, [`-chdir=${source}`, "init", "-input=false", "-no-color"], {
    PATH: path,
    TF_DATA_DIR: data,
  });
  return mirrorForBothHosts(directory, join(data, "providers", TOFU_HOST));
}
