import { installFromDebian } from "./debian.ts";
import { ensureTools } from "./ensure-tools.ts";
import { whichSystem } from "./which.ts";

const DEBIAN_PACKAGES = { nft: "nftables", slirp4netns: "slirp4netns" };

/**
 * Installs what the network limit needs, as far as this user can, and gives the PATH that leads to it. A worker names
 * what is still missing. Debian comes first: conda-forge has no nftables, and only an old slirp4netns.
 */
export async function installNetworkPrograms(
  names: readonly (keyof typeof DEBIAN_PACKAGES)[],
  path: string,
  say: (line: string) => void,
): Promise<string> {
  const missing = (): (typeof names)[number][] => names.filter((name) => whichSystem(name, path) === undefined);
  await installFromDebian(
    missing().map((name) => DEBIAN_PACKAGES[name]),
    say,
  );
  if (!missing().includes("slirp4netns")) return path;
  const tools = await ensureTools(["slirp4netns"], say, { path });
  return tools.ok ? tools.value.path : path;
}
