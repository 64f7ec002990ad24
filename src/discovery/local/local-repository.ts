import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { type Checked, type Problem, refusal } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { Git, GitUnreachable } from "../git/git.ts";
import { describeTree, type Description, type SubmoduleLink, type TreeSource } from "../git/git-contents.ts";
import { listTree } from "../git/git-objects.ts";
import type { LfsFile } from "../git/lfs-pointer.ts";

export const UPDATE_SUBMODULES = "Run `git submodule update --init --recursive`.";

export function neverFetched(path: string): Problem {
  const summary = `${code(path)} is a Git LFS pointer whose content was never fetched.`;
  return { summary, remedy: "Install git-lfs, and run `git lfs pull`.", file: path };
}

/** Drops the variables with which a git hook ties git to the outer repository. */
export function gitInSubmodule(directory: string, more: Record<string, string> = {}): Git {
  const inherited = Object.entries(process.env).filter(([name]) => !/^GIT_(DIR|WORK_TREE|INDEX_FILE)$/.test(name));
  return new Git(directory, { ...Object.fromEntries(inherited), ...more });
}

/** The commits of a clone on a laptop, with the submodules and LFS objects that it has. It fetches nothing. */
export class LocalRepository implements TreeSource<LocalRepository> {
  readonly git: Git;
  readonly objects: string;
  readonly #workTree: string;

  constructor(git: Git, objects: string, workTree: string) {
    this.git = git;
    this.objects = objects;
    this.#workTree = workTree;
  }

  async describe(tree: string): Promise<Checked<Description>> {
    return describeTree(this, tree, await listTree(this.git, tree));
  }

  async submodule({ name, path, commit }: SubmoduleLink): Promise<Checked<LocalRepository>> {
    const workTree = join(this.#workTree, path);
    // One that was moved or removed since is still where git keeps it by name.
    const kept = join(await this.git.text(["rev-parse", "--absolute-git-dir"]), "modules", name);
    for (const directory of [join(workTree, ".git"), kept].filter((each) => existsSync(each))) {
      const git = gitInSubmodule("/", { GIT_DIR: directory, GIT_WORK_TREE: "/" });
      if ((await git.attempt(["cat-file", "-e", `${commit}^{commit}`])).exitCode !== 0) continue;
      const objects = resolve("/", await git.text(["rev-parse", "--git-path", "objects"]));
      return { ok: true, value: new LocalRepository(git, objects, workTree) };
    }
    return refusal(
      `its commit ${code(commit.slice(0, 12))} is not here`,
      `${UPDATE_SUBMODULES} If it is still missing, run \`git fetch\` in the submodule.`,
    );
  }

  async lfsObjects(files: readonly LfsFile[]): Promise<string[]> {
    if (files.length === 0) return [];
    const common = await this.git.text(["rev-parse", "--path-format=absolute", "--git-common-dir"]);
    return files.map(({ oid, path }) => {
      const object = join(common, "lfs", "objects", oid.slice(0, 2), oid.slice(2, 4), oid);
      if (!existsSync(object))
        throw new GitUnreachable({ ...neverFetched(path), remedy: "Run `git lfs fetch --all`." });
      return object;
    });
  }
}
