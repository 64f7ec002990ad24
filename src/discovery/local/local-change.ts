import { copyFile, mkdir, mkdtemp, realpath, rm, stat, utimes, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join, posix, resolve } from "node:path";
import { setFlagsFromString } from "node:v8";
import { DEFAULT_LIMITS } from "../../config/operator/allowlist.ts";
import { isBelow, leavesRoot } from "../../config/repository/patterns.ts";
import { unicodeForms } from "../../domain/glob/glob.ts";
import { refusal, type Checked, type Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { type Comparison, compare } from "../changes/compare.ts";
import { Git, GitUnreachable, gitVersionProblem } from "../git/git.ts";
import { mergeTree } from "../git/git-objects.ts";
import { checkoutTree, type Tree } from "../git/tree.ts";
import { isConfigFile } from "../inputs/input-set.ts";
import { readConfig } from "../settings/config-file.ts";
import { localContext } from "./local.ts";
import { LocalRepository } from "./local-repository.ts";
import { fromRoot, type WorkingDirectory } from "./working-directory.ts";

const IDENTITY = ["-c", "user.name=Planlock", "-c", "user.email=planlock@localhost"];

/** What a pull request of the working directory into `ref` would affect, with `ref` as the default branch. */
export async function affectedSince(directory: WorkingDirectory, ref: string): Promise<Checked<Comparison>> {
  // The command exits too soon for deep inlining to repay the time that V8 takes to compile it.
  setFlagsFromString("--max-inlined-bytecode-size-cumulative=200");
  const { git: own, root } = directory;
  if (own === null) {
    const summary = "`--base` needs a git repository, with any planlock.yml at its root.";
    return refusal(summary, "Run it in one, or use `--files`.");
  }
  const commitOf = async (name: string): Promise<string> =>
    (await own.attempt(["rev-parse", "--verify", "--quiet", "--end-of-options", `${name}^{commit}`])).stdout
      .toString()
      .trim();
  const [tooOld, baseCommit, headCommit] = await Promise.all([gitVersionProblem(), commitOf(ref), commitOf("HEAD")]);
  if (tooOld !== null) return { ok: false, problems: [tooOld] };
  if (baseCommit === "") {
    return refusal(`${code(ref)} is not a branch or commit here.`, "Fetch it, or name another, such as `origin/main`.");
  }

  const scratch = await mkdtemp(join(tmpdir(), "planlock-affected-"));
  try {
    const git = await borrow(own, root, scratch);
    await git.text(["-c", "core.splitIndex=false", "-c", "core.safecrlf=false", "add", "--all"]);
    const tree = await git.text(["write-tree"]);
    const head = await git.text([...IDENTITY, "commit-tree", "--no-gpg-sign", "-p", headCommit || baseCommit, tree]);
    const mergedId = await mergeTree(git, baseCommit, head);
    if (!mergedId.ok) return mergedId;
    const source = new LocalRepository(git, join(scratch, "objects"), root);
    const [base, merged] = await Promise.all([checkoutTree(source, baseCommit), checkoutTree(source, mergedId.value)]);
    if (!base.ok) return base;
    return merged.ok ? await ask(directory, base.value, base.value, merged.value) : merged;
  } catch (fault) {
    if (fault instanceof GitUnreachable) return { ok: false, problems: [fault.problem] };
    throw fault;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** Git with an index and an object store of its own, so that uncommitted work can be merged without leaving a trace. */
async function borrow(git: Git, root: string, scratch: string): Promise<Git> {
  const pathOf = async (name: string): Promise<string> =>
    resolve(root, await git.text(["rev-parse", "--git-path", name]));
  const [original, objects] = await Promise.all([pathOf("index"), pathOf("objects")]);
  const index = join(scratch, "index");
  const stats = await stat(original).catch(() => null);
  if (stats !== null) {
    await copyFile(original, index);
    // Git tells by the index's own time which files it must read again.
    await utimes(index, stats.atime, stats.mtime);
  }
  await mkdir(join(scratch, "objects", "info"), { recursive: true });
  await writeFile(join(scratch, "objects", "info", "alternates"), `${JSON.stringify(objects)}\n`);
  return new Git(root, { ...process.env, GIT_INDEX_FILE: index, GIT_OBJECT_DIRECTORY: join(scratch, "objects") });
}

/** What changing these files would affect. A directory stands for its files, and a missing file was deleted. */
export async function affectedBy(directory: WorkingDirectory, files: readonly string[]): Promise<Checked<Comparison>> {
  const { root, here, tree } = directory;
  const { config } = await readConfig(tree);
  if (!config.ok) return config;
  const entries = new Map(tree.entries);
  let settingsChanged = false;
  const notes: Problem[] = [];
  for (const file of files) {
    const absolute = resolve(root, here, file.replaceAll("\\", "/"));
    const parent = await realpath(dirname(absolute)).catch(() => dirname(absolute));
    const path = asStored(fromRoot(root, join(parent, basename(absolute))), tree);
    if (leavesRoot(path))
      return refusal(`${code(file)} is outside the repository.`, "Give paths from the current directory.");
    const inside = tree.entries.has(path) ? [path] : [...tree.entries.keys()].filter((known) => isBelow(known, path));
    if (inside.length === 0 && /\.(tf|tofu)(\.json)?$/.test(path)) {
      const summary = "The file is gone, so a stack that was removed with it cannot be listed.";
      notes.push({ summary, remedy: "Use `--base` to see removed stacks.", file: path });
    }
    for (const name of inside.length > 0 ? inside : [path]) {
      if (isConfigFile(name)) settingsChanged = true;
      else entries.set(name, { kind: "file", size: 0, ...tree.entries.get(name), hash: `before ${name}` });
    }
  }
  const read = async (path: string): Promise<Buffer> =>
    (tree.entries.has(path) ? await tree.read([path]) : [])[0] ?? Buffer.from(path.endsWith(".json") ? "{}" : "");
  const before: Tree = { ...tree, entries, read: (paths) => Promise.all(paths.map(read)) };

  const answer = await ask(directory, tree, before, tree);
  if (!answer.ok) return answer;
  answer.value.notes.push(...notes);
  if (!settingsChanged) return answer;
  // With no earlier planlock.yml to compare, any stack's settings may have changed.
  const all = await ask(directory, tree, tree, tree, answer.value.known);
  if (!all.ok) return all;
  const reasons = new Map(answer.value.stacks.map(({ id, reason }) => [id, reason]));
  const stacks = all.value.stacks.map((stack) => ({
    ...stack,
    reason: reasons.get(stack.id) ?? "its settings may have changed",
  }));
  return { ok: true, value: { ...answer.value, stacks } };
}

/** Of the Unicode forms of a typed path, the one that the tree has, or else the one whose directory it has. */
function asStored(typed: string, { entries }: Tree): string {
  const forms = unicodeForms(typed);
  if (forms.length === 1) return typed;
  const exists = (path: string): boolean => [...entries.keys()].some((known) => isBelow(known, path));
  return forms.find(exists) ?? forms.find((form) => exists(posix.dirname(form))) ?? typed;
}

async function ask(
  directory: WorkingDirectory,
  rules: Tree,
  base: Tree,
  merged: Tree,
  added: string[] = [],
): Promise<Checked<Comparison>> {
  const request = { rules, base, merged, added, limits: DEFAULT_LIMITS, held: [], lists: [] };
  return compare(request, await localContext(directory));
}
