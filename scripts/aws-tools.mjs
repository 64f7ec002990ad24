import { existsSync } from "node:fs";
import { join } from "node:path";
import { SetUpError } from "./checkout.mjs";

const PROVIDERS = Object.entries({ aws: "6.46.0", archive: "2.8.0" });
const MOTO_VERSION = "5.1.22";

/** Installs `specs` from conda-forge in the tools' cache, once, and gives the path of `inside` there. It needs dist/. */
async function fromConda({ title, name, specs, inside, isUsable }) {
  const built = (module) => import(new URL(`../dist/src/toolchain/${module}.js`, import.meta.url).href);
  const [{ fillEntry }, { condaClients }] = await Promise.all(["cache-entry", "package-managers"].map(built));
  const { default: envPaths } = await import("env-paths");
  const entry = join(envPaths("planlock", { suffix: "" }).cache, "tools", name);
  return fillEntry(entry, isUsable, async () => {
    const [client] = condaClients(process.env.PATH ?? "");
    if (client === undefined) {
      throw new SetUpError(`Installing ${title} needs micromamba, mamba, pixi or conda. Install one.`);
    }
    console.error(`Installing ${title} with ${client.name}...`);
    return join(await client.install(entry, specs), inside);
  });
}

/** A provider mirror for Terraform's registry, with the AWS provider, which takes 1.3 GB, and the archive provider. */
export function awsMirror() {
  return fromConda({
    title: "the AWS provider",
    name: ["providers", ...PROVIDERS.flat()].join("-"),
    specs: PROVIDERS.map(([name, version]) => `terraform-provider-${name}==${version}`),
    inside: "plugins",
    isUsable: (mirror) =>
      PROVIDERS.every((provider) => existsSync(join(mirror, "registry.terraform.io/hashicorp", ...provider))),
  });
}

/** The variables that lead examples/aws to its programs. moto stays off PATH, where its Python would hide the user's. */
export async function awsEnvironment() {
  return {
    PLANLOCK_TEST_AWS_MIRROR: await awsMirror(),
    PLANLOCK_TEST_MOTO: await fromConda({
      title: "moto",
      name: `moto-${MOTO_VERSION}`,
      specs: [`moto==${MOTO_VERSION}`],
      inside: "bin/moto_server",
      isUsable: existsSync,
    }),
  };
}
