import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import type { Checked } from "../../src/core/problem.ts";
import { type Code, Sha } from "../../src/core/stack.ts";
import { code, shorten } from "../../src/core/text.ts";
import type { Remote } from "../../src/protocol/runs.ts";
import type { GitMemory } from "./git-memory.ts";
import { type Entry, listTree, mergeTree } from "./git-objects.ts";
import { Git, gitFault, GitUnreachable } from "./git.ts";

const MAX_CHECKOUT_BYTES = 2 * 1024 ** 3;

/**
 * A pin, `refs/pins/SHA/TIME-RANDOM`, says that a commit arrived whole, which its object alone does not. No two
 * fetches write the same ref, so they need no lock, and one that is killed leaves nothing in another's way.
 */
export const PINS = "refs/pins";

export interface FetchPolicy {
  /** A transfer that is silent for this long has failed. */
  stallSeconds: number;
  /** Runs one fetch at a time, so that runs which want the same commits download them once. */
  inTurn(fetch: () => Promise<void>): Promise<void>;
}

/** One repository's cache, for as long as `GitCache.use` lends it. */
export class GitRepository {
  readonly git: Git;
  readonly #directory: string;
  readonly #remote: Remote;
  readonly #policy: FetchPolicy;
  readonly #memory: GitMemory;

  constructor(directory: string, remote: Remote, signal: AbortSignal, policy: FetchPolicy, memory: GitMemory) {
    this.git = Git.isolated(directory, signal);
    this.#directory = directory;
    this.#remote = remote;
    this.#policy = policy;
    this.#memory = memory;
  }

  /** Makes sure that the commits and their histories are here. Throws `GitUnreachable`. */
  async fetch(commits: readonly string[]): Promise<void> {
    const wanted = [...new Set(commits)].map((commit) => Sha.parse(commit));
    const absent = await this.#missing(wanted);
    if (absent.length === 0) return;
    await this.#policy.inTurn(async () => {
      const missing = await this.#withoutLoosePin(absent);
      if (missing.length > 0) await this.#download(missing);
    });
  }

  /** The tree, or commit, that holds `head` merged onto `base`. */
  async tree({ base, head }: Code): Promise<Checked<string>> {
    await this.fetch(head === null ? [base] : [base, head]);
    if (head === null) return { ok: true, value: base };
    const key = `${this.#remote.id} ${base} ${head}`;
    const known = this.#memory.merges.get(key);
    if (known !== undefined) return { ok: true, value: known };
    const merged = await mergeTree(this.git, base, head);
    if (merged.ok) this.#memory.merges.set(key, merged.value);
    return merged;
  }

  /** Every file of a tree or commit that is here. */
  async list(tree: string): Promise<Checked<ReadonlyMap<string, Entry>>> {
    const key = `${this.#remote.id} ${tree}`;
    const known = this.#memory.listings.get(key);
    if (known !== undefined) return { ok: true, value: known };
    const listed = await listTree(this.git, tree);
    if (listed.ok) this.#memory.listings.set(key, listed.value, listed.value.size + 1);
    return listed;
  }

  async checkout(source: Code, destination: string): Promise<Checked<void>> {
    const tree = await this.tree(source);
    return tree.ok ? this.write(tree.value, destination) : tree;
  }

  /**
   * Writes the whole tree byte for byte, with no `.git`. A submodule is an empty directory. With the `index` that an
   * earlier call kept, and the tree that the destination is `holding` since, it writes only the difference.
   */
  async write(
    tree: string,
    destination: string,
    kept?: { index: string; holding: string | undefined },
  ): Promise<Checked<void>> {
    const entries = await this.list(tree);
    if (!entries.ok) return entries;
    if ([...entries.value.values()].reduce((sum, entry) => sum + entry.size, 0) > MAX_CHECKOUT_BYTES) {
      const summary = "The repository's files are larger than 2 GiB together.";
      return { ok: false, problems: [{ summary, remedy: "Move large files out of the repository." }] };
    }

    await mkdir(destination, { recursive: true });
    const index = kept?.index ?? join(this.#directory, `tmp_index_${randomUUID()}`);
    try {
      const trees = kept?.holding === undefined ? ["--reset", tree] : ["-m", kept.holding, tree];
      const args = ["read-tree", "-u", "--no-recurse-submodules", ...trees];
      const result = await this.git.attempt(args, {
        env: { GIT_INDEX_FILE: index, GIT_WORK_TREE: resolve(destination) },
      });
      if (/invalid path|File name too long/.test(result.stderr)) {
        const summary = "A path in the repository is too long, or is one that git refuses to check out.";
        return { ok: false, problems: [{ summary, remedy: "Clone the branch to see which, and rename it." }] };
      }
      if (result.exitCode !== 0 || /^(error:|warning: unable to)/m.test(result.stderr)) throw gitFault(args, result);
      return { ok: true, value: undefined };
    } finally {
      if (kept === undefined) await rm(index, { force: true });
    }
  }

  /** A pin is a file until the cache is compacted, so most are found without starting git. */
  async #withoutLoosePin(commits: readonly string[]): Promise<string[]> {
    const unpinned: string[] = [];
    for (const commit of commits) {
      const pins = join(this.#directory, PINS, commit);
      const pin = (await readdir(pins).catch(() => [])).find((name) => !name.endsWith(".lock"));
      const target = pin === undefined ? "" : await readFile(join(pins, pin), "utf8").catch(() => "");
      if (target.trim() !== commit) unpinned.push(commit);
    }
    return unpinned;
  }

  async #missing(wanted: readonly string[]): Promise<string[]> {
    const commits = await this.#withoutLoosePin(wanted);
    const mayBePacked = ["packed-refs", "reftable"].some((name) => existsSync(join(this.#directory, name)));
    if (commits.length === 0 || !mayBePacked) return commits;
    const patterns = commits.map((commit) => `${PINS}/${commit}/`);
    const pinned = await this.git.text(["for-each-ref", "--format=%(objectname)", ...patterns]);
    return commits.filter((commit) => !pinned.includes(commit));
  }

  async #download(commits: readonly string[]): Promise<void> {
    const { cloneUrl, token, owner, name } = this.#remote;
    const credential = Buffer.from(`x-access-token:${token}`).toString("base64");
    const settings = Object.entries({
      "http.extraHeader": `Authorization: Basic ${credential}`,
      "http.followRedirects": "false",
      "http.lowSpeedLimit": "1",
      "http.lowSpeedTime": String(this.#policy.stallSeconds),
      // Whole packs appear atomically.
      "fetch.unpackLimit": "1",
    });
    const env: Record<string, string> = { GIT_CONFIG_COUNT: String(settings.length) };
    for (const [index, [key, value]] of settings.entries()) {
      env[`GIT_CONFIG_KEY_${index}`] = key;
      env[`GIT_CONFIG_VALUE_${index}`] = value;
    }
    const pins = commits.map((commit) => `${commit}:${PINS}/${commit}/${Date.now()}-${randomUUID()}`);
    const flags = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules"];
    const result = await this.git.attempt(["fetch", ...flags, "--", cloneUrl, ...pins], { env });
    if (result.exitCode === 0) return;

    const hidden = [token, credential, cloneUrl, this.#directory].filter(Boolean);
    const said = hidden.reduce((text, secret) => text.replaceAll(secret, "…"), result.stderr);
    const cause = /^(?:fatal|error): (.+)/m.exec(said)?.[1] ?? "the transfer did not finish";
    throw new GitUnreachable({
      summary: `Git could not fetch ${code(`${owner}/${name}`)}: ${code(shorten(cause, 200))}.`,
      remedy: "Check that workers can reach GitHub and that the App may read the repository, then comment `/plan`.",
    });
  }
}
