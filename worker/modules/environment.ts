import { type GitSettings, settingsEnvironment } from "../../src/discovery/git/git-directory.ts";
import type { Rewrite } from "./url-rewrites.ts";

/**
 * What `git lfs install` sets. Without git-lfs, a module that has LFS files fails, rather than bring their pointers.
 */
const LFS_FILTER: GitSettings = [
  ["filter.lfs.clean", "git-lfs clean -- %f"],
  ["filter.lfs.smudge", "git-lfs smudge -- %f"],
  ["filter.lfs.process", "git-lfs filter-process"],
  ["filter.lfs.required", "true"],
];

/** For the git that fetches modules. Variables, so that no file holds the address of the proxy or the relay. */
export function moduleGitEnvironment(rewrites: readonly Rewrite[]): Record<string, string> {
  // Of two rewrites of one prefix, the later counts.
  const insteadOf: GitSettings = [...new Map(rewrites)].map(([from, to]) => [`url.${to}.insteadOf`, from]);
  return settingsEnvironment([...insteadOf, ...LFS_FILTER]);
}
