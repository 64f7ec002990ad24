import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { Git, gitVersionProblem } from "../discovery/git/git.ts";
import type { Entry } from "../discovery/git/git-objects.ts";
import { refusal, type Checked } from "../domain/text/problem.ts";
import { code, shorten } from "../domain/text/text.ts";

const MODES = { file: "100644", executable: "100755", symlink: "120000", submodule: "160000" } as const;

/** By path. Null deletes. */
export type Edits = ReadonlyMap<string, Pick<Entry, "kind" | "hash"> | null>;

/** The operator's own clone. Only objects are added to it: its files, index, HEAD and branches stay as they are. */
export class Clone {
  readonly git: Git;
  readonly #cwd: string;
  readonly #remote: string;

  private constructor(git: Git, cwd: string, remote: string) {
    this.git = git;
    this.#cwd = cwd;
    this.#remote = remote;
  }

  static async open(cwd: string, repository: string): Promise<Checked<Clone>> {
    const tooOld = await gitVersionProblem();
    if (tooOld !== null) return { ok: false, problems: [tooOld] };
    const top = await new Git(cwd, process.env).attempt(["rev-parse", "--show-toplevel"]);
    const root = top.exitCode === 0 ? top.stdout.toString().replace(/\n$/, "") : cwd;
    const git = new Git(root, process.env);
    const urls = await git.attempt(["config", "--get-regexp", "^remote\\..*\\.url$"]);
    const remotes = [...urls.stdout.toString().matchAll(/^remote\.(\S+)\.url .*[/:]([^/:]+\/[^/]+?)(?:\.git)?\/*$/gm)]
      .filter(([, , name]) => name?.toLowerCase() === repository.toLowerCase())
      .map(([, remote]) => remote);
    const remote = remotes.includes("origin") ? "origin" : remotes[0];
    if (remote !== undefined) return { ok: true, value: new Clone(git, root, remote) };
    return refusal(`This directory is no clone of ${code(repository)}.`, "Run this in one that you can push from.");
  }

  /** Each is asked for by its id, and failing that through the refs that should lead to it. */
  async fetch(commits: readonly string[], refs: readonly string[]): Promise<Checked<undefined>> {
    const flags = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap="];
    const fetch = (wanted: readonly string[]): Promise<Checked<string>> =>
      this.#run(["fetch", ...flags, "--", this.#remote, ...wanted], "Check that `git fetch` works here.");
    const missing = await this.#missing(commits);
    if (missing.length === 0 || (await fetch(missing)).ok) return { ok: true, value: undefined };
    const byRef = await fetch(refs);
    if (!byRef.ok) return byRef;
    const [gone] = await this.#missing(commits);
    if (gone === undefined) return { ok: true, value: undefined };
    return refusal(`GitHub no longer has the commit ${code(gone)}.`, "Choose another version with `--to`.");
  }

  storeText(text: string): Promise<string> {
    return this.git.text(["hash-object", "-w", "--no-filters", "--stdin"], { input: text });
  }

  async writeTree(base: string, edits: Edits): Promise<string> {
    const scratch = await mkdtemp(join(tmpdir(), "planlock-rollback-"));
    const env = { GIT_INDEX_FILE: join(scratch, "index") };
    const plain = ["core.splitIndex", "core.sparseCheckout", "core.fsmonitor"].flatMap((key) => ["-c", `${key}=false`]);
    const deleted = `0 ${"0".repeat(base.length)}`;
    const input = [...edits]
      .map(([path, to]) => `${to ? `${MODES[to.kind]} ${to.hash}` : deleted}\t${path}\0`)
      .join("");
    try {
      await this.git.text([...plain, "read-tree", base], { env });
      await this.git.text([...plain, "update-index", "--add", "--replace", "-z", "--index-info"], { env, input });
      return await this.git.text([...plain, "write-tree"], { env });
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  }

  /** A branch that an earlier attempt pushed is left as it is. */
  async publish(branch: string, tree: string, parent: string, message: string): Promise<Checked<unknown>> {
    const ref = `refs/heads/${branch}`;
    const remedy = "Check that you may push a new branch with `git push`.";
    const there = await this.#run(["ls-remote", "--", this.#remote, ref], remedy);
    if (!there.ok || there.value !== "") return there;
    const signs = (await this.git.attempt(["config", "--type=bool", "commit.gpgSign"])).stdout.toString() === "true\n";
    const commit = await this.#run(
      ["commit-tree", ...(signs ? ["--gpg-sign"] : []), "-p", parent, "-m", message, tree],
      "Check that `git commit` works here: it needs `user.name` and `user.email`.",
    );
    return commit.ok ? this.#run(["push", "--quiet", "--", this.#remote, `${commit.value}:${ref}`], remedy) : commit;
  }

  async #missing(commits: readonly string[]): Promise<string[]> {
    const found = await this.git.text(["cat-file", "--batch-check"], { input: `${commits.join("\n")}\n` });
    return [...new Set(commits)].filter((commit) => !found.includes(`${commit} commit`));
  }

  /** With the operator's terminal and hooks, since these may ask for a password or a passphrase. */
  async #run(args: readonly string[], remedy: string): Promise<Checked<string>> {
    const { failed, stdout, stderr } = await execa("git", args, { cwd: this.#cwd, reject: false, stdin: "ignore" });
    if (!failed) return { ok: true, value: stdout };
    const said = stderr.replace(/\/\/[^/\s]*@/g, "//").replace(/\s+/g, " ");
    return refusal(`${code(`git ${args[0]}`)} failed: ${shorten(said.trim(), 500)}`, remedy);
  }
}
