import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Git } from "./git.ts";
import { writeGitDirectory } from "./git-directory.ts";
import { type Entry, isPlainFile, readBlobs } from "./git-objects.ts";
import { MAX_POINTER_BYTES, parsePointer, type Pointer } from "./lfs-pointer.ts";

const MAX_ATTRIBUTES_BYTES = 4 * 1024 * 1024;
const ASKED = ["filter", "text", "crlf", "eol", "ident", "working-tree-encoding"];
/** Without one of these words, a checkout on a worker is the stored bytes. `text=auto` alone changes nothing. */
const MAY_CONVERT = /filter=lfs|eol=crlf|ident|working-tree-encoding/;

export interface ObjectStore {
  git: Git;
  /** The directory of its objects. */
  objects: string;
}

/** What the `.gitattributes` files of one tree make of its files. */
export interface Attributes {
  /** Equal for trees whose files are converted by the same rules. */
  rules: string;
  /** Each file that git may change as it writes it, with the attributes that say how. */
  converted: ReadonlyMap<string, string>;
  pointers: ReadonlyMap<string, Pointer>;
}

/** Git in an empty work tree whose index holds `tree`, since only there do the tree's own attributes alone count. */
async function withIndex<T>(
  { git, objects }: ObjectStore,
  tree: string,
  work: (git: Git, workTree: string) => Promise<T>,
): Promise<T> {
  const workTree = await mkdtemp(join(tmpdir(), "planlock-attributes-"));
  try {
    const directory = join(workTree, ".git");
    writeGitDirectory(directory, { head: "ref: refs/heads/none", objects, settings: [["core.worktree", ".."]] });
    const scratch = Git.isolated(directory, git.signal, workTree);
    await scratch.text(["read-tree", tree]);
    return await work(scratch, workTree);
  } finally {
    await rm(workTree, { recursive: true, force: true });
  }
}

/** A tree with no `.gitattributes` costs no process. */
export async function attributesOf(
  store: ObjectStore,
  tree: string,
  entries: ReadonlyMap<string, Entry>,
): Promise<Attributes> {
  const sources: [string, Entry][] = [];
  for (const [path, entry] of entries) {
    if (path === ".gitattributes" || path.endsWith("/.gitattributes")) sources.push([path, entry]);
  }
  const plain = sources.map(([, entry]) => entry).filter((entry) => entry.kind !== "submodule");
  const texts = async (): Promise<Buffer[]> => readBlobs(store.git, [...new Set(plain.map(({ hash }) => hash))]);
  const isLarge = plain.reduce((sum, { size }) => sum + size, 0) > MAX_ATTRIBUTES_BYTES;
  const [converted, pointers] = [new Map<string, string>(), new Map<string, Pointer>()];
  if (!isLarge && !(await texts()).some((text) => MAY_CONVERT.test(text.toString())))
    return { rules: "", converted, pointers };

  const files = [...entries].filter(([, entry]) => isPlainFile(entry));
  const input = files.map(([path]) => `${path}\0`).join("");
  const args = ["check-attr", "--cached", "--stdin", "-z", ...ASKED];
  const fields = (await withIndex(store, tree, (git) => git.text(args, { input }))).split("\0");
  const candidates: [string, Entry][] = [];
  for (const [index, [path, entry]] of files.entries()) {
    // Each answer is three fields: the path, the attribute and its value.
    const [filter, ...how] = ASKED.map((_, offset) => fields[3 * (index * ASKED.length + offset) + 2] ?? "");
    const [, , eol, ident, encoding = ""] = how;
    if (filter === "lfs" && entry.size < MAX_POINTER_BYTES) candidates.push([path, entry]);
    if (eol === "crlf" || ident === "set" || !["unspecified", "unset"].includes(encoding))
      converted.set(path, how.join());
  }
  const hashes = candidates.map(([, { hash }]) => hash);
  const blobs = await readBlobs(store.git, hashes);
  for (const [index, [path]] of candidates.entries()) {
    const pointer = parsePointer(blobs[index]?.toString() ?? "");
    if (pointer !== undefined) pointers.set(path, pointer);
  }
  return { rules: sources.map(([path, { hash }]) => `${hash} ${path}`).join("\0"), converted, pointers };
}

/** Plain files of a tree, as git writes them. */
export function readConverted(store: ObjectStore, tree: string, paths: readonly string[]): Promise<Buffer[]> {
  if (paths.length === 0) return Promise.resolve([]);
  return withIndex(store, tree, async (git, workTree) => {
    // Temporary files have names of git's choosing, so no path of the tree is ever created.
    const input = paths.map((path) => `${path}\0`).join("");
    const written = await git.text(["checkout-index", "--temp", "--stdin", "-z"], { input });
    const contents: Buffer[] = [];
    for (const record of written.split("\0").slice(0, -1))
      contents.push(await readFile(join(workTree, record.slice(0, record.indexOf("\t")))));
    return contents;
  });
}
