import { lstatSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { isWithin } from "../../run-directory/run-paths.ts";
import { realOrNothing } from "../../run-directory/untrusted.ts";
import type { Site } from "../site.ts";

/**
 * Whether the run's providers are as `init` left them at that time. The binary's own check is not enough, since a pull
 * request can list the checksum of its own program in the lock file.
 */
export function hasInstalledProviders({ host, paths }: Site, initialisedAt: number): boolean {
  const { providerMirror: mirror, pluginCacheDir } = host.operator;
  const stores = [mirror?.kind === "directory" ? mirror.path : null, pluginCacheDir, paths.providers].flatMap(
    (store) => (store && realOrNothing(store)) ?? [],
  );
  function isUntouched(path: string): boolean {
    const found = lstatSync(path, { throwIfNoEntry: false });
    // Each `init` takes these locks again, also one that a hook runs.
    if (found?.isFile() && found.size === 0 && path.endsWith(".lock")) return true;
    if (found === undefined || Math.floor(found.ctimeMs) > initialisedAt) return false;
    if (found.isDirectory()) return readdirSync(path).every((name) => isUntouched(join(path, name)));
    if (!found.isSymbolicLink() || host.kind === "laptop") return true;
    const target = realOrNothing(path);
    return target !== undefined && stores.some((store) => isWithin(store, target));
  }
  return lstatSync(paths.providers, { throwIfNoEntry: false })?.isDirectory() === true && isUntouched(paths.providers);
}
