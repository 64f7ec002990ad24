import { join } from "node:path";
import type { RunPaths } from "./run-paths.ts";
import { readInside } from "./untrusted.ts";

export const LOCK_FILE = ".terraform.lock.hcl";
export const MAX_LOCK_FILE_BYTES = 2 ** 20;

const PLATFORM = `${process.platform}_${process.arch === "x64" ? "amd64" : process.arch}`;

interface LockedProvider {
  /** `HOST/NAMESPACE/TYPE/VERSION/PLATFORM`, as under the binary's own `providers`. */
  place: string;
  /** The `h1:` checksums, without the prefix. */
  hashes: string[];
}

/** Knows only the form that the binaries write. What it misses is installed as if there were no cache. */
export async function lockedProviders({ tree }: RunPaths, stackPath: string): Promise<LockedProvider[]> {
  const text = (await readInside(tree, join(tree, stackPath, LOCK_FILE), MAX_LOCK_FILE_BYTES)) ?? "";
  const providers = text.split(/^provider /m).flatMap((block) => {
    const [, source] = /^"(\w[\w.:-]{0,200}\/\w[\w-]{0,100}\/\w[\w-]{0,100})"/.exec(block) ?? [];
    const [, version] = /^[ \t]*version *= *"(\d[\w.+-]{0,100})"/m.exec(block) ?? [];
    const hashes = block.match(/(?<="h1:)[A-Za-z\d+/]{43}=(?=")/g) ?? [];
    return source && version ? [{ place: join(source, version, PLATFORM), hashes }] : [];
  });
  return [...new Map(providers.map((provider) => [provider.place, provider])).values()];
}
