import { existsSync } from "node:fs";
import { chmod, constants, copyFile, link, mkdir, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { packageFile } from "../../src/config/package-files.ts";
import type { Download } from "../downloads/cache.ts";
import type { RunPaths } from "../run-directory/run-paths.ts";
import type { BridgeOrders } from "./bridge.ts";

/**
 * A run's own view of what was downloaded for it, which it can read and not write. The cache itself stays closed to
 * runs, and can be pruned under one.
 */

export function toolPaths({ tools, data }: RunPaths): Record<"bin" | "engine" | "bridge" | "relay" | "notes", string> {
  return {
    bin: join(tools, "bin"),
    engine: join(tools, "engine"),
    bridge: join(tools, "bridge"),
    relay: join(tools, "relay.sock"),
    notes: join(data, "engine-notes"),
  };
}

async function makeReadable(directory: string): Promise<void> {
  if (existsSync(directory)) return;
  await makeReadable(dirname(directory));
  await mkdir(directory);
  await chmod(directory, 0o755);
}

/** Gives the file's path. */
export async function writeAuthorities({ tools }: RunPaths, certificates: string): Promise<string> {
  const file = join(tools, "authorities.pem");
  await makeReadable(tools);
  await writeFile(file, certificates);
  await chmod(file, 0o644);
  return file;
}

/** Gives the path of its program. */
export async function lend({ directory, files, main }: Download, destination: string): Promise<string> {
  for (const name of files) {
    const [from, to] = [join(directory, name), join(destination, name)];
    await makeReadable(dirname(to));
    await link(from, to).catch(() => copyFile(from, to, constants.COPYFILE_FICLONE));
  }
  return join(destination, main);
}

/** What the bridge runs on: Node.js, the built code, and its packages wherever the package manager put them. */
export function bridgeNeeds(): string[] {
  const outermost = /^.*?\/node_modules(?=\/)/.exec(packageFile("dist")) ?? [];
  return [process.execPath, ...["dist", "package.json", "node_modules"].map(packageFile), ...outermost];
}

/** Not a shell script, since a shell drops variables with names such as `TF_VAR_a-b`. */
export async function writeBridge(paths: RunPaths, name: string, orders: BridgeOrders): Promise<string> {
  const { bin, bridge } = toolPaths(paths);
  for (const directory of [bin, bridge]) await makeReadable(directory);
  await symlink(process.execPath, join(bin, "node"));
  const module = pathToFileURL(packageFile("dist/worker/engines/bridge.js")).href;
  const given = `JSON.parse(${JSON.stringify(JSON.stringify(orders))})`;
  const start = `import(${JSON.stringify(module)}).then(({ bridge }) => bridge(${given}, process.argv.slice(2)));`;
  const file = join(bridge, name);
  await writeFile(file, `#!${join(bin, "node")}\n${start}\n`);
  await chmod(file, 0o755);
  return file;
}
