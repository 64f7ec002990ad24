import type { Problem } from "../../domain/text/problem.ts";
import { NEEDS_ALL, shortenNeeds } from "../git/git-needs.ts";
import type { Tree } from "../git/tree.ts";
import type { FilesRead } from "./input-set.ts";

function readsFrom({ files }: FilesRead, submodule: string): boolean {
  const prefix = `${submodule}/`;
  for (const path of files.keys()) if (path === submodule || path.startsWith(prefix)) return true;
  return false;
}

/** A stack's `needs`, to spread into it. A tree with no submodule and no LFS file gives none. */
export function needsOf({ submodules = [], lfs = new Set() }: Tree, inputs: FilesRead): { needs?: string[] } {
  if (submodules.length + lfs.size === 0) return {};
  if (inputs.everything !== null) return { needs: [NEEDS_ALL] };
  const large = [...inputs.files.keys()].filter((path) => lfs.has(path));
  return { needs: shortenNeeds([...submodules.filter((path) => readsFrom(inputs, path)), ...large]) };
}

/** Why a stack that read `inputs` may only seem to be gone from `tree`: a submodule that it read cannot be had there. */
export function hiddenBySubmodules({ submodules = [], absent }: Tree, inputs: FilesRead): Problem[] {
  return submodules.flatMap((path) => {
    const problem = absent?.get(path);
    return problem !== undefined && (inputs.everything !== null || readsFrom(inputs, path)) ? [problem] : [];
  });
}
