import { copyFileSync, mkdirSync, mkdtempSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { GitStore, runGit, type Authorship, type Commit } from "../../../src/demo/github/git-store.ts";
import type { RepositoryRecord } from "../../../src/demo/github/records.ts";

/** The demo's bare repository, with pushes, reads of single objects, and snapshots for replicas. */
export class FullGitStore extends GitStore {
  readonly #refs = new Map<string, string>();
  #snapshot: FullGitStore | undefined;
  /** Set on a snapshot: writes its directory, once. */
  #locate: (() => string) | undefined;

  protected override get directory(): string {
    return this.#locate?.() ?? super.directory;
  }

  /** For reading only: it keeps the refs and the commits of this moment. Nothing is written until git is run on it. */
  snapshot(): FullGitStore {
    if (this.#snapshot) return this.#snapshot;
    const refs = new Map(this.#refs);
    let directory: string | undefined;
    this.#snapshot = new FullGitStore(this.directory);
    this.#snapshot.#locate = () => (directory ??= writeReplica(this.directory, refs));
    for (const [sha, commit] of this.commits) this.#snapshot.commits.set(sha, commit);
    return this.#snapshot;
  }

  override async moveRefs(moves: Parameters<GitStore["moveRefs"]>[0]): Promise<void> {
    await super.moveRefs(moves);
    for (const [ref, to] of moves) {
      if (to) this.#refs.set(ref, to.sha);
      else this.#refs.delete(ref);
    }
    this.#snapshot = undefined;
  }

  /** What `head` changed since it left `base`. `from` is a renamed file's old path. */
  async changes(base: string, head: string): Promise<{ path: string; from?: string | undefined }[]> {
    const listed = await this.run(["diff", "--name-status", "--find-renames", "-z", `${base}...${head}`]);
    return [...listed.matchAll(/(?:R\d+\0([^\0]+)|[A-Z])\0([^\0]+)\0/g)].map(([, from, path = ""]) => ({ path, from }));
  }

  /** One level of a tree. A commit is refused, so that only `find` says which commits there are. */
  async entries(tree: string): Promise<{ mode: string; type: string; sha: string; size?: number; path: string }[]> {
    if ((await this.run(["cat-file", "-t", tree])).trim() !== "tree") throw new Error(`${tree} is no tree.`);
    const lines = (await this.run(["ls-tree", "-z", "--long", tree])).matchAll(/(\d+) (\w+) (\w+) +(\S+)\t([^\0]+)/g);
    return [...lines].map(([, mode = "", type = "", sha = "", size, path = ""]) => {
      return { mode, type, sha, path, ...(type === "blob" && { size: Number(size) }) };
    });
  }

  blob(sha: string): Promise<string> {
    return this.run(["cat-file", "blob", sha]);
  }

  /** As `uploadPack`, for a push. It may move any branch but `locked`, forward only. */
  async receivePack(request: Uint8Array | undefined, locked: string): Promise<Uint8Array> {
    const hidden = ["refs/pull", "refs/scratch", ...(request ? [`refs/heads/${locked}`] : [])];
    const settings = [
      "denyDeletes=true",
      "denyNonFastForwards=true",
      "autogc=false",
      ...hidden.map((ref) => `hideRefs=${ref}`),
    ];
    const args = ["receive-pack", "--stateless-rpc", ...(request ? [] : ["--advertise-refs"]), this.directory];
    return (await runGit([...settings.flatMap((each) => ["-c", `receive.${each}`]), ...args], request ?? "", {}))
      .stdout;
  }

  /** Each branch's tip as git has it. One that a push brought is put down to `pusher`. */
  async branches(pusher: Omit<Authorship, "message">): Promise<[branch: string, tip: Commit][]> {
    const format = "--format=%(refname:lstrip=2) %(objectname) %(tree) %(subject)";
    const lines = (await this.run(["for-each-ref", format, "refs/heads"])).trimEnd().split("\n");
    return lines.map((line) => {
      const [branch = "", sha = "", tree = "", ...words] = line.split(" ");
      return [branch, this.remember({ ...pusher, sha, tree, message: words.join(" ") })];
    });
  }

  protected override remember(made: Commit): Commit {
    this.#snapshot = undefined;
    return super.remember(made);
  }
}

export function storeOf({ git }: RepositoryRecord): FullGitStore {
  if (git instanceof FullGitStore) return git;
  throw new Error("This repository was made by the demo's stand-in.");
}

/** A bare repository with refs of its own and the origin's objects. */
function writeReplica(origin: string, refs: ReadonlyMap<string, string>): string {
  const directory = mkdtempSync(join(origin, "replica-"));
  mkdirSync(join(directory, "refs"));
  symlinkSync(join(origin, "objects"), join(directory, "objects"));
  for (const file of ["HEAD", "config"]) copyFileSync(join(origin, file), join(directory, file));
  writeFileSync(join(directory, "packed-refs"), [...refs].map(([ref, sha]) => `${sha} ${ref}\n`).join(""));
  return directory;
}
