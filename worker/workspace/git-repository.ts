import { randomUUID } from "node:crypto";
import { mkdir, readdir, readFile, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import type { Checked } from "../../src/core/problem.ts";
import { type Code, Sha } from "../../src/core/stack.ts";
import { code, shorten } from "../../src/core/text.ts";
import type { Remote } from "../../src/protocol/runs.ts";
import { listTree, mergeTree } from "./git-objects.ts";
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

  constructor(directory: string, remote: Remote, signal: AbortSignal, policy: FetchPolicy) {
    this.git = Git.isolated(directory, signal);
    this.#directory = directory;
    this.#remote = remote;
    this.#policy = policy;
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
    return head === null ? { ok: true, value: base } : mergeTree(this.git, base, head);
  }

  /** Writes the whole tree byte for byte, with no `.git`. A submodule is an empty directory. */
  async checkout(source: Code, destination: string): Promise<Checked<void>> {
    const tree = await this.tree(source);
    if (!tree.ok) return tree;
    const entries = await listTree(this.git, tree.value);
    if (!entries.ok) return entries;
    if ([...entries.value.values()].reduce((sum, entry) => sum + entry.size, 0) > MAX_CHECKOUT_BYTES) {
      const summary = "The repository's files are larger than 2 GiB together.";
      return { ok: false, problems: [{ summary, remedy: "Move large files out of the repository." }] };
    }

    await mkdir(destination, { recursive: true });
    const index = join(this.#directory, `tmp_index_${randomUUID()}`);
    try {
      const args = ["read-tree", "--reset", "-u", "--no-recurse-submodules", tree.value];
      const result = await this.git.attempt(args, {
        env: { GIT_INDEX_FILE: index, GIT_WORK_TREE: resolve(destination) },
      });
      if (/invalid path|File name too long/.test(result.stderr)) {
        const summary = "A path in the repository is too long, or is one that git refuses to check out.";
        return { ok: false, problems: [{ summary, remedy: "Clone the branch to see which, and rename it." }] };
      }
      if (result.exitCode !== 0 || /^error:/m.test(result.stderr)) throw gitFault(args, result);
      return { ok: true, value: undefined };
    } finally {
      await rm(index, { force: true });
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
    if (commits.length === 0) return [];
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
