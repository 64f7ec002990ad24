import type { Git } from "../../src/discovery/git/git.ts";

const MAX_LISTING_BYTES = 4 * 1024 * 1024;

export async function descendsFrom(git: Git, commit: string, ancestor: string): Promise<boolean> {
  return (await git.attempt(["merge-base", "--is-ancestor", ancestor, commit])).exitCode === 0;
}

/**
 * Every file that the commits of `head` since `base` change, also where a later commit undoes it or the base has the
 * same change already. Undefined when they are too many.
 */
export async function filesInHistory(git: Git, base: string, head: string): Promise<string[] | undefined> {
  const list = async (...args: string[]): Promise<string[] | undefined> => {
    const command = [...args, "-z", "--name-only", "--no-renames", "--"];
    const { exitCode, overflowed, stdout } = await git.attempt(command, { maxBytes: MAX_LISTING_BYTES });
    return exitCode !== 0 || overflowed ? undefined : stdout.toString().split("\0").filter(Boolean);
  };
  // Each commit's parents come after a slash, with which no path begins, and its first file after a line break.
  const logged = await list("log", "--format=/%P", `${base}..${head}`);
  if (logged === undefined) return undefined;
  const isHeading = (entry = ""): boolean => entry.startsWith("/");
  const files = logged.flatMap((entry, index) =>
    isHeading(entry) ? [] : entry.slice(isHeading(logged[index - 1]) ? 1 : 0),
  );
  // The log leaves out what merge commits changed.
  const hasMerges = logged.some((entry) => isHeading(entry) && entry.includes(" "));
  const merged = hasMerges ? await list("diff", `${base}...${head}`) : [];
  return merged && [...new Set([...files, ...merged])];
}
