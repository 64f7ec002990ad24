import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { cacheName } from "../cache-name.ts";
import type { Supervisor } from "./protocol.ts";

/**
 * Says for which unit Terragrunt calls the binary in a directory, wherever `download_dir` or `TG_DOWNLOAD_DIR` puts
 * that. Undefined for a hook's call from anywhere else.
 */
export function unitFinder({ orders, announced }: Supervisor): (cwd: string) => Promise<string | undefined> {
  const known = new Map([[cacheName(orders.unit), orders.unit]]);

  /** Only a dependency with a download directory of its own choice costs this walk. */
  function learn(directory: string): void {
    known.set(cacheName(directory), directory);
    for (const entry of readdirSync(directory, { withFileTypes: true })) {
      if (entry.isDirectory() && !/^\.(git|terraform|terragrunt-cache)$/.test(entry.name))
        learn(`${directory}/${entry.name}`);
    }
  }

  return async (cwd) => {
    const parts = cwd.split("/");
    const [, beside, inCache = ""] = /^(.*?)\/\.terragrunt-cache\/(.*)$/s.exec(cwd) ?? [];
    if (beside !== undefined) known.set(cacheName(beside), beside);
    const named = (): string | undefined => parts.map((part) => known.get(part)).find((unit) => unit !== undefined);
    if (named() === undefined && parts.some((part) => /^[\w-]{27}$/.test(part))) learn(orders.tree);
    if (named() !== undefined || !/^\d+$/.test(parts.at(-1) ?? "")) return named() ?? beside;
    // A bare directory for reading outputs. In a shared download directory, only Terragrunt's log says whose it is.
    if (process.env.TG_DOWNLOAD_DIR === undefined) return inCache === "" ? undefined : beside;
    for (let tries = 0; tries < 100 && !announced.has(cwd); tries += 1) await sleep(20);
    return announced.get(cwd);
  };
}
