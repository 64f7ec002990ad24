import type { Binary } from "../../config/repository/binaries.ts";
import type { Layout } from "../git/tree.ts";

export const LOCK_FILE = ".terraform.lock.hcl";
export const MAX_LOCK_FILE_BYTES = 2 ** 20;

interface LockEntry {
  /** `HOST/NAMESPACE/TYPE`. */
  source: string;
  version: string;
  /** The `h1:` checksums, without the prefix. */
  hashes: string[];
}

/** Knows only the form that the binaries write, however it is indented. */
export function lockEntries(text: string): LockEntry[] {
  return text.split(/^\uFEFF?[ \t]{0,40}provider +/m).flatMap((block) => {
    const [, source] = /^"(\w[\w.:-]{0,200}\/\w[\w-]{0,100}\/\w[\w-]{0,100})"/.exec(block) ?? [];
    const [, version] = /^[ \t]*version *= *"(\d[\w.+-]{0,100})"/m.exec(block) ?? [];
    const hashes = block.match(/(?<="h1:)[A-Za-z\d+/]{43}=(?=")/g) ?? [];
    return source && version ? [{ source, version, hashes }] : [];
  });
}

/**
 * Which binary a lock file is for. OpenTofu locks a provider under Terraform's host when its `source` spells that
 * host out, so there the comment that heads the file decides.
 */
export function lockedBy(text: string): "tofu" | "terraform" | undefined {
  const hosts = new Set(lockEntries(text).map(({ source }) => source.split("/")[0]));
  const [tofu, terraform] = [hosts.has("registry.opentofu.org"), hosts.has("registry.terraform.io")];
  if (tofu && !terraform) return "tofu";
  const [, author] = /maintained automatically by "(tofu|terraform) init"/.exec(text) ?? [];
  if (author === "tofu" || author === "terraform") return author;
  return terraform && !tofu ? "terraform" : undefined;
}

/** By path, the binary that each lock file of a tree is for. */
export function readLockFiles(layout: Layout): Promise<Map<string, Binary | undefined>> {
  const names = [...layout.tree.entries.keys()].filter((name) => name.endsWith(LOCK_FILE));
  return layout.parseFiles(names, MAX_LOCK_FILE_BYTES, (content) => lockedBy(content.toString()));
}
