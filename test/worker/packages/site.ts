import { lstat, readdir, readFile, readlink } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import type { Package } from "../../../src/domain/stacks/stack.ts";
import type { AllowedHosts } from "../../../worker/packages/hosts.ts";
import { PACKAGE_LIMITS, type PackageLimits } from "../../../worker/packages/limits.ts";
import { Packages } from "../../../worker/packages/packages.ts";
import { RunLog } from "../../../worker/run-log.ts";
import { scratch, SETTINGS, writeFiles } from "../support/bench.ts";
import { startPackageHost } from "./fixture.ts";

/** Each file's text, `-> TARGET` for a link, and `/` for a directory if asked. No link is followed. */
export async function listing(root: string, directories = false, at = "."): Promise<Record<string, string>> {
  const found: Record<string, string> = {};
  for (const name of await readdir(join(root, at))) {
    const path = join(at, name);
    const stats = await lstat(join(root, path));
    if (stats.isDirectory())
      Object.assign(found, directories ? { [path]: "/" } : {}, await listing(root, directories, path));
    else if (stats.isSymbolicLink()) found[path] = `-> ${await readlink(join(root, path))}`;
    else found[path] = await readFile(join(root, path), "latin1");
  }
  return found;
}

/** A checkout with the stack `dns`, a data directory and a host that is allowed, all under `root`. */
export async function startSite(limits: Partial<PackageLimits> = {}) {
  const [root, packageHost] = [await scratch(), await startPackageHost()];
  const tree = join(root, "tree");
  await writeFiles(tree, { "README.md": "infra" });
  function add(source: Package, options: { hosts?: AllowedHosts; path?: string; signal?: AbortSignal } = {}) {
    const { hosts = [packageHost.host], path = "dns", signal = new AbortController().signal } = options;
    const packages = new Packages(join(root, "data"), hosts, { ...PACKAGE_LIMITS, ...limits });
    return packages.add({ path, settings: { ...SETTINGS, source } }, tree, new RunLog(), signal);
  }
  return {
    root,
    tree,
    packageHost,
    add,
    cache: join(root, "data/packages/v1"),
    added: async (...args: Parameters<typeof add>) => {
      expect(await add(...args)).toEqual({ ok: true, value: undefined });
      return listing(join(tree, args[1]?.path ?? "dns"));
    },
    /** The cause and the remedy, once it is seen that nothing was written. */
    refused: async (...args: Parameters<typeof add>) => {
      const before = await listing(root, true);
      const result = await add(...args);
      expect(await listing(root, true)).toEqual(before);
      const [problem] = result.ok ? [] : result.problems;
      expect(problem?.remedy).toBeTruthy();
      return `${problem!.summary} ${problem!.remedy}`;
    },
  };
}
