import { existsSync } from "node:fs";
import { join } from "node:path";
import { SetUpError } from "./checkout.mjs";

const VERSION = "6.46.0";

/** A provider mirror with conda-forge's AWS provider, which takes 1.3 GB in the tools' cache. It needs dist/. */
export async function awsMirror() {
  const built = (name) => import(new URL(`../dist/src/toolchain/${name}.js`, import.meta.url).href);
  const [{ fillEntry }, { condaClients }] = await Promise.all(["cache-entry", "package-managers"].map(built));
  const { default: envPaths } = await import("env-paths");
  const entry = join(envPaths("planlock", { suffix: "" }).cache, "tools", `provider-aws-${VERSION}`);
  const isUsable = (mirror) => existsSync(join(mirror, "registry.terraform.io/hashicorp/aws", VERSION));
  return fillEntry(entry, isUsable, async () => {
    const [client] = condaClients(process.env.PATH ?? "");
    if (client === undefined) throw new SetUpError("The case aws needs micromamba, mamba, pixi or conda. Install one.");
    console.error(`Installing the AWS provider with ${client.name}...`);
    return join(await client.install(entry, [`terraform-provider-aws==${VERSION}`]), "plugins");
  });
}
