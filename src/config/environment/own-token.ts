import { execa } from "execa";
import type { Environment } from "./environment.ts";
import { cloudSite } from "./github-addresses.ts";

/** The operator's own token for this GitHub, from where GitHub's CLI would take it. */
export async function ownToken(environment: Environment, gitUrl: string): Promise<string | undefined> {
  const { host } = new URL(gitUrl);
  const names = [...(cloudSite(host) === undefined ? ["GH_ENTERPRISE_TOKEN"] : []), "GH_TOKEN", "GITHUB_TOKEN"];
  const fromGh = async (): Promise<string> => {
    const { failed, stdout } = await execa("gh", ["auth", "token", "--hostname", host], { reject: false });
    return failed ? "" : stdout.trim();
  };
  const token = names.map((name) => environment[name]?.trim()).find(Boolean) ?? (await fromGh());
  return /^[\x21-\x7e]+$/.test(token) ? token : undefined;
}
