import type { Git } from "../discovery/git/git.ts";
import { mergeTree } from "../discovery/git/git-objects.ts";
import type { Rollback } from "../protocol/operator-api/rollback.ts";
import type { Clone } from "./clone.ts";
import type { Restoration } from "./description.ts";

/** The parts of a file that a rollback puts back, by name, as one blob of it has them. Null is no file. */
export type PartsOf = (path: string, blob: string | null) => Promise<ReadonlyMap<string, string | null>>;

interface Edit {
  path: string;
  before: string | null;
  after: string | null;
}

const RAW = ["diff-tree", "-r", "-z", "--no-renames", "--no-abbrev"];
/** The id of a commit, or one file that it changes. */
const RECORD = /([0-9a-f]+)\0|:\d+ \d+ (\w+) (\w+) \w+\0([^\0]*)\0/gy;

/** By commit, or under "" for a diff of two trees. */
async function editsIn(git: Git, args: readonly string[], input = ""): Promise<Map<string, Edit[]>> {
  const blob = (hash = ""): string | null => (/^0*$/.test(hash) ? null : hash);
  let edits: Edit[] = [];
  const all = new Map([["", edits]]);
  const output = (await git.bytes([...RAW, ...args], { input })).toString();
  for (const [, commit, before, after, path = ""] of output.matchAll(RECORD)) {
    if (commit === undefined) edits.push({ path, before: blob(before), after: blob(after) });
    else all.set(commit, (edits = []));
  }
  return all;
}

/** Newest first, each against its first parent. */
async function history(git: Git, range: readonly string[]): Promise<{ sha: string; subject: string; edits: Edit[] }[]> {
  const listed = await git.text(["rev-list", "--format=%H %P%x00%s", ...range, "--"]);
  const commits = [...listed.matchAll(/^(\w+) (\w+)[\w ]*\0(.*)$/gm)];
  const edits = await editsIn(git, ["--stdin"], commits.map(([, sha, parent]) => `${sha} ${parent}\n`).join(""));
  return commits.map(([, sha = "", , subject = ""]) => ({ sha, subject, edits: edits.get(sha) ?? [] }));
}

/** What the present version's own pull request wrote, whether it was merged, squashed or rebased. */
async function ownEdits(clone: Clone, { current }: Rollback): Promise<Edit[]> {
  const { base, head } = current.code;
  if (head === null || !(await clone.fetch([base, head], [`refs/pull/${current.pull}/head`])).ok) return [];
  const merged = await mergeTree(clone.git, base, head);
  const whole = merged.ok ? (await editsIn(clone.git, [base, merged.value])).get("") : [];
  const steps = await history(clone.git, ["--no-merges", `${base}..${head}`]);
  return [...(whole ?? []), ...steps.flatMap(({ edits }) => edits)];
}

/** The default branch's commits whose work `tree` takes back, apart from the version that is being rolled back. */
export async function alsoUndone(
  clone: Clone,
  rollback: Rollback,
  tree: string,
  partsOf: PartsOf,
): Promise<Restoration["undone"]> {
  const restoring = (await editsIn(clone.git, [rollback.tip, tree])).get("") ?? [];
  const paths = new Set(restoring.map(({ path }) => path));
  const byPart = async (edits: readonly Edit[]): Promise<Edit[]> => {
    const changed: Edit[] = [];
    for (const { path, before, after } of edits.filter((edit) => paths.has(edit.path))) {
      const earlier = await partsOf(path, before);
      for (const [part, value] of await partsOf(path, after))
        if (earlier.get(part) !== value)
          changed.push({ path: `${path}\0${part}`, before: earlier.get(part) ?? null, after: value });
    }
    return changed;
  };
  const wanted = new Map((await byPart(restoring)).map(({ path, after }) => [path, after]));
  const own = new Set((await byPart(await ownEdits(clone, rollback))).map(({ path, after }) => `${path}\0${after}`));
  const undone: Restoration["undone"] = [];
  const range = ["--first-parent", `${rollback.code.base}..${rollback.tip}`];
  for (const { sha, subject, edits } of await history(clone.git, range)) {
    if (wanted.size === 0) break;
    const lost = (await byPart(edits)).filter(({ path }) => wanted.has(path));
    if (lost.some(({ path, after }) => !own.has(`${path}\0${after}`))) undone.push({ sha, subject });
    // Earlier commits led up to what is restored, so their work stays.
    for (const { path, before } of lost) if (wanted.get(path) === before) wanted.delete(path);
  }
  return undone;
}
