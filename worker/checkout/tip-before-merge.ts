import type { Git } from "../../src/discovery/git/git.ts";

/** GitHub rebases no more than this many commits. */
const MAX_REBASED = 250;

interface Commit {
  parents: string[];
  /** What a rebase keeps of a commit, and a squash does not. */
  authorship: string;
}

async function log(git: Git, range: readonly string[]): Promise<Commit[]> {
  const text = await git.text(["log", "-z", `--max-count=${MAX_REBASED}`, "--format=%P%n%ae %at %s", ...range, "--"]);
  return text
    .split("\0")
    .filter(Boolean)
    .map((entry) => {
      const [parents = "", authorship = ""] = entry.split("\n");
      return { parents: parents.split(" ").filter(Boolean), authorship };
    });
}

/**
 * The base branch's tip just before `landed`, which GitHub does not tell: the base that it reports, `basedOn`, can
 * be any number of merges older. A merge or a squash adds one commit, and a rebase adds each of the head's.
 */
export async function tipBeforeMerge(git: Git, landed: string, head: string, basedOn: string): Promise<string> {
  const own = new Set((await log(git, [head, `^${basedOn}`])).map(({ authorship }) => authorship));
  const line = await log(git, ["--first-parent", landed, `^${basedOn}`]);
  const foreign = line.findIndex(({ authorship }) => !own.has(authorship));
  const added = foreign === -1 ? line.length : Math.max(foreign, 1);
  return line[added - 1]?.parents[0] ?? basedOn;
}
