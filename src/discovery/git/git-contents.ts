import { readFile } from "node:fs/promises";
import type { Checked, Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { type Attributes, attributesOf, type ObjectStore, readConverted } from "./git-attributes.ts";
import { type Entry, isPlainFile, MAX_FILES, readBlobs, TOO_MANY_FILES } from "./git-objects.ts";
import { type Declared, MAX_GITMODULES_BYTES, parseGitmodules } from "./git-submodules.ts";
import type { LfsFile } from "./lfs-pointer.ts";

const MAX_SUBMODULES = 100;

/** What one tree of one repository holds. The tree's id determines it, so a caller may cache it by that id. */
export interface Description extends Attributes {
  entries: ReadonlyMap<string, Entry>;
  /** The submodules that a clone checks out. `declared` is null when `.gitmodules` is at fault. */
  links: readonly { path: string; commit: string; declared: Declared | null }[];
}

export type SubmoduleLink = Declared & { path: string; commit: string };

/** A repository that trees are read from: a worker's cache, or a clone on a laptop. */
export interface TreeSource<Self> extends ObjectStore {
  describe(tree: string): Promise<Checked<Description>>;
  /** The repository of a submodule, with `commit` in it. A problem's summary is a clause that gives the cause. */
  submodule(link: SubmoduleLink): Promise<Checked<Self>>;
  /** Where the content of each file is on disk. Throws `GitUnreachable`. */
  lfsObjects(files: readonly LfsFile[]): Promise<string[]>;
}

/** The repository itself, or one of its submodules. */
export interface Part<Source> extends Description {
  source: Source;
  /** The id of its tree. For a submodule, the id of its commit. */
  id: string;
  /** Its path from the root with a trailing slash. Empty for the repository itself. */
  prefix: string;
  /** From the root. */
  gitDirectory: string;
}

/** The files that `git clone --recurse-submodules` gives, by their paths from the root. */
export interface Contents<Source> {
  /** The repository first, and each part before its own submodules. */
  parts: readonly [Part<Source>, ...Part<Source>[]];
  /** A submodule is an entry itself only when it stays empty. Each hash covers the file as git checks it out. */
  entries: ReadonlyMap<string, Entry>;
  /** Includes the submodules that cannot be fetched. */
  submodules: readonly string[];
  lfs: ReadonlySet<string>;
  /** The submodules that a clone has and these contents lack, each with why. */
  absent: ReadonlyMap<string, Problem>;
}

export async function describeTree(
  store: ObjectStore,
  tree: string,
  listed: Checked<ReadonlyMap<string, Entry>>,
): Promise<Checked<Description>> {
  if (!listed.ok) return listed;
  const entries = listed.value;
  const attributes = await attributesOf(store, tree, entries);
  const commits: [string, string][] = [];
  for (const [path, { kind, hash }] of entries) if (kind === "submodule") commits.push([path, hash]);
  const file = entries.get(".gitmodules");
  if (commits.length === 0 || file === undefined) return { ok: true, value: { ...attributes, entries, links: [] } };
  const [text] = isPlainFile(file) && file.size <= MAX_GITMODULES_BYTES ? await readBlobs(store.git, [file.hash]) : [];
  const declared = text && (await parseGitmodules(store.git, text.toString()));
  const links = commits
    .filter(([path]) => declared?.has(path) ?? true)
    .map(([path, commit]) => ({ path, commit, declared: declared?.get(path) ?? null }));
  return { ok: true, value: { ...attributes, entries, links } };
}

export function absentSubmodule(path: string, { summary, remedy }: Problem): Problem {
  return { summary: `The git submodule ${code(path)} cannot be checked out: ${summary}.`, remedy, file: path };
}

const BAD_GITMODULES: Problem = {
  summary: "git refuses its entry in `.gitmodules`",
  remedy: "Correct that file until `git clone --recurse-submodules` works.",
};

const TOO_MANY_SUBMODULES: Problem = {
  summary: `the repository has more than ${MAX_SUBMODULES} submodules, counting nested ones`,
  remedy: "Set `update = none` in `.gitmodules` for those that no stack needs.",
};

/** A submodule that cannot be fetched is listed in `absent` and is no error, since most stacks may not need it. */
export async function contentsOf<Source extends TreeSource<Source>>(
  source: Source,
  tree: string,
): Promise<Checked<Contents<Source>>> {
  const described = await source.describe(tree);
  if (!described.ok) return described;
  const root: Part<Source> = { ...described.value, source, id: tree, prefix: "", gitDirectory: ".git" };
  const parts: [Part<Source>, ...Part<Source>[]] = [root];
  const [submodules, absent] = [new Set<string>(), new Map<string, Problem>()];
  let files = root.entries.size;

  async function open(parent: Part<Source>, link: Description["links"][number]): Promise<Part<Source> | Problem> {
    const { path, commit, declared } = link;
    if (declared === null) return BAD_GITMODULES;
    if (submodules.size > MAX_SUBMODULES) return TOO_MANY_SUBMODULES;
    const opened = await parent.source.submodule({ ...declared, path, commit });
    if (!opened.ok) return opened.problems[0] ?? BAD_GITMODULES;
    const inner = await opened.value.describe(commit);
    if (!inner.ok || files + inner.value.entries.size > MAX_FILES) {
      const [{ summary, remedy } = TOO_MANY_FILES] = inner.ok ? [] : inner.problems;
      return { summary: summary.replace(/^T(.*)\.$/s, "t$1"), remedy };
    }
    files += inner.value.entries.size;
    const gitDirectory = `${parent.gitDirectory}/modules/${declared.name}`;
    return { ...inner.value, source: opened.value, id: commit, prefix: `${parent.prefix}${path}/`, gitDirectory };
  }

  // The loop also reaches the parts that it adds.
  for (const parent of parts) {
    for (const link of parent.links) {
      const path = parent.prefix + link.path;
      submodules.add(path);
      const found = await open(parent, link);
      if ("source" in found) parts.push(found);
      else absent.set(path, absentSubmodule(path, found));
    }
  }
  const lfs = new Set(parts.flatMap(({ prefix, pointers }) => [...pointers.keys()].map((path) => prefix + path)));
  return { ok: true, value: { parts, entries: entriesOf(parts), submodules: [...submodules], lfs, absent } };
}

function entriesOf<Source>(parts: Contents<Source>["parts"]): ReadonlyMap<string, Entry> {
  const [root] = parts;
  if (parts.length === 1 && root.converted.size + root.pointers.size === 0) return root.entries;
  const all = new Map<string, Entry>();
  for (const { prefix, entries, converted, pointers } of parts) {
    all.delete(prefix.slice(0, -1));
    for (const [path, entry] of entries) {
      const [pointer, how] = [pointers.get(path), converted.get(path)];
      if (pointer !== undefined) all.set(prefix + path, { ...entry, hash: `lfs ${entry.hash}`, size: pointer.size });
      else all.set(prefix + path, how === undefined ? entry : { ...entry, hash: `${entry.hash} ${how}` });
    }
  }
  return all;
}

/** Files as a checkout has them, in the order asked for. The caller bounds their total size. */
export async function readContents<Source extends TreeSource<Source>>(
  { parts }: Contents<Source>,
  paths: readonly string[],
): Promise<Buffer[]> {
  const read = new Map<string, Buffer | undefined>();
  const wanted = [...new Set(paths)];
  for (const { source, id, prefix, entries, converted, pointers } of parts) {
    const [stored, changed, large]: [string[], string[], LfsFile[]] = [[], [], []];
    for (const path of wanted) {
      const own = path.slice(prefix.length);
      if (!path.startsWith(prefix) || !entries.has(own)) continue;
      const pointer = pointers.get(own);
      if (pointer !== undefined) large.push({ ...pointer, path });
      else (converted.has(own) ? changed : stored).push(own);
    }
    const hashes = stored.map((own) => entries.get(own)?.hash ?? "");
    const contents = [...(await readBlobs(source.git, hashes)), ...(await readConverted(source, id, changed))];
    for (const [index, own] of [...stored, ...changed].entries()) read.set(prefix + own, contents[index]);
    const objects = await source.lfsObjects(large);
    for (const [index, { path }] of large.entries()) read.set(path, await readFile(objects[index] ?? ""));
  }
  return paths.map((path) => {
    const content = read.get(path);
    if (content === undefined) throw new Error(`The tree has no file ${path}.`);
    return content;
  });
}
