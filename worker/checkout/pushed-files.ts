import { type Git, GitUnreachable } from "../../src/discovery/git/git.ts";
import type { Code } from "../../src/domain/stacks/stack.ts";
import type { GitRepository } from "./git-repository.ts";

async function differences(git: Git, before: string, after: string): Promise<string[]> {
  const text = await git.text(["diff-tree", "-r", "-z", "--name-only", "--no-renames", before, after, "--"]);
  return text.split("\0").filter(Boolean);
}

/**
 * The files that differ between the head `since` and that of `code`, as they are or merged onto the base: a merge
 * commit can drop a change of the base's without changing a file. Undefined when that cannot be told.
 */
export async function pushedFiles(repository: GitRepository, code: Code, since: string): Promise<string[] | undefined> {
  if (code.head === null) return undefined;
  try {
    const [before, after] = [await repository.tree({ ...code, head: since }), await repository.tree(code)];
    if (!before.ok || !after.ok) return undefined;
    const lists = await Promise.all([
      differences(repository.git, since, code.head),
      differences(repository.git, before.value, after.value),
    ]);
    return [...new Set(lists.flat())];
  } catch (error) {
    // After a force push, the earlier head may be gone.
    if (error instanceof GitUnreachable) return undefined;
    throw error;
  }
}
