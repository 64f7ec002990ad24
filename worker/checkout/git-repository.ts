import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { basicCredential, Git, type GitRemote } from "../../src/discovery/git/git.ts";
import { describeTree, type Description, type TreeSource } from "../../src/discovery/git/git-contents.ts";
import { settingsEnvironment } from "../../src/discovery/git/git-directory.ts";
import type { GitNetwork } from "../../src/discovery/git/git-network.ts";
import { commitMerge, type Entry, listTree, mergeTree } from "../../src/discovery/git/git-objects.ts";
import { repositoryOn } from "../../src/discovery/git/git-submodules.ts";
import type { LfsFile } from "../../src/discovery/git/lfs-pointer.ts";
import { type Code, Sha } from "../../src/domain/stacks/stack.ts";
import { type Checked, refusal } from "../../src/domain/text/problem.ts";
import { code, shorten } from "../../src/domain/text/text.ts";
import { type RetryLimit, retryGitHub } from "../network/github-retry.ts";
import { FetchFailed, faultIn } from "./fetch-failures.ts";
import { LfsCache } from "./lfs-cache.ts";
import type { RecentResults } from "./recent-results.ts";

/**
 * A pin, `refs/pins/SHA/TIME-RANDOM`, says that a commit arrived whole, which its object alone does not. No two
 * fetches write the same ref, so they need no lock, and one that is killed leaves nothing in another's way.
 */
export const PINS = "refs/pins";
export const LFS_OBJECTS = "lfs";

const MAX_TAG_LISTING_BYTES = 16 * 1024 * 1024;

export interface FetchPolicy {
  /** A transfer that is silent for this long has failed. */
  stallSeconds: number;
  /** How long a late token, a late commit or an outage is waited for. */
  retry: RetryLimit;
  recent: RecentResults;
  network: GitNetwork;
  /** Runs one fetch of each kind at a time, so that runs which want the same objects download them once. */
  oneAtATime(kind: "git" | "lfs", fetch: () => Promise<void>): Promise<void>;
  /** Another repository on the same GitHub, with no more access than the run has. */
  open(owner: string, name: string): Promise<GitRepository>;
}

/** One repository's cache. It is valid only inside the `GitCache.use` that gave it. */
export class GitRepository implements TreeSource<GitRepository> {
  readonly git: Git;
  readonly objects: string;
  readonly remote: GitRemote;
  readonly #directory: string;
  readonly #policy: FetchPolicy;
  readonly #recent: RecentResults;
  readonly #lfs: LfsCache;

  constructor(directory: string, remote: GitRemote, policy: FetchPolicy) {
    this.git = Git.isolated(directory, policy.retry.signal);
    this.objects = join(directory, "objects");
    this.remote = remote;
    this.#directory = directory;
    this.#policy = policy;
    this.#recent = policy.recent;
    this.#lfs = new LfsCache(join(directory, LFS_OBJECTS), remote, policy.retry);
  }

  /** Makes sure that the commits and their histories are here. Throws `GitUnreachable`. */
  async fetch(commits: readonly string[], retryMs = this.#policy.retry.ms): Promise<void> {
    const wanted = [...new Set(commits)].map((commit) => Sha.parse(commit));
    await this.#download(await this.#missing(wanted), retryMs);
  }

  /** The tree that holds `head` merged onto `base`, or the one of the two that has it already. */
  async tree(source: Code): Promise<Checked<string>> {
    const { base, head } = source;
    await this.fetch(head === null ? [base] : [base, head]);
    if (head === null) return { ok: true, value: base };
    const key = `${this.#directory} ${base} ${head}`;
    const known = this.#recent.merges.get(key);
    if (known !== undefined) return { ok: true, value: known };
    const { exitCode } = await this.git.attempt(["merge-base", "--is-ancestor", base, head]);
    if (exitCode !== 0 && exitCode !== 1) throw new Error("git merge-base failed.");
    const merged: Checked<string> = exitCode === 0 ? { ok: true, value: head } : await mergeTree(this.git, base, head);
    if (merged.ok) this.#recent.merges.set(key, merged.value);
    return merged;
  }

  /** What a checkout has as HEAD. */
  async commit(source: Code): Promise<Checked<string>> {
    const { base, head } = source;
    const tree = await this.tree(source);
    if (!tree.ok || head === null || tree.value === head) return tree;
    const key = `${this.#directory} ${base} ${head}`;
    const known = this.#recent.mergeCommits.get(key);
    if (known !== undefined) return { ok: true, value: known };
    const commit = await commitMerge(this.git, tree.value, base, head);
    this.#recent.mergeCommits.set(key, commit);
    return { ok: true, value: commit };
  }

  /** Every file of a tree or commit that is here, as it is stored. */
  async list(tree: string): Promise<Checked<ReadonlyMap<string, Entry>>> {
    const described = await this.describe(tree);
    return described.ok ? { ok: true, value: described.value.entries } : described;
  }

  describe(tree: string): Promise<Checked<Description>> {
    const key = `${this.#directory} ${tree}`;
    return this.#recent.afterOthers(`tree ${key}`, async (): Promise<Checked<Description>> => {
      const known = this.#recent.descriptions.get(key);
      if (known !== undefined) return { ok: true, value: known };
      const described = await describeTree(this, tree, await listTree(this.git, tree));
      if (described.ok) this.#recent.descriptions.set(key, described.value);
      return described;
    });
  }

  /**
   * The remote's tags as a packed-refs file, with their objects here. Runs that pass the same `scope` share a listing
   * for a few seconds. Throws `GitUnreachable`.
   */
  tags(scope: string): Promise<Buffer> {
    const key = `${this.#directory} ${scope}`;
    return this.#recent.afterOthers(`tags ${key}`, async () => this.#recent.tags.get(key) ?? this.#listTags(key));
  }

  async #listTags(key: string): Promise<Buffer> {
    const listing = await retryGitHub(
      () => this.#reach(["ls-remote", "--tags", "--", this.remote.cloneUrl], "", MAX_TAG_LISTING_BYTES),
      (fault) => fault instanceof FetchFailed && fault.fault === "transient",
      this.#policy.retry,
    );
    // A tag's name is bytes.
    const refs = [...listing.toString("latin1").matchAll(/^([0-9a-f]{40})\t(refs\/tags\/[^\n^]+)(\^\{\})?$/gm)];
    if (refs.length > 0) {
      const input = refs.map(([, hash]) => `${hash}\n`).join("");
      const found = await this.git.text(["cat-file", "--batch-check", "--buffer"], { input });
      await this.#download([...new Set(found.match(/^\w+(?= missing$)/gm))]);
    }
    const lines = refs.map(([, hash, name, peeled]) => (peeled === undefined ? `${hash} ${name}\n` : `^${hash}\n`));
    const packed = Buffer.from(`# pack-refs with: peeled fully-peeled \n${lines.join("")}`, "latin1");
    this.#recent.tags.set(key, packed);
    return packed;
  }

  async submodule({ url, commit }: { url: string; commit: string }): Promise<Checked<GitRepository>> {
    const named = repositoryOn(this.remote.cloneUrl, url);
    if (named === undefined) {
      return refusal(
        "its address in `.gitmodules` is not a repository on this GitHub",
        "Mirror it there, commit its files, or call the module by a `git::` source with a `ref`.",
      );
    }
    const repository = await this.#policy.open(named.owner, named.name);
    try {
      await repository.fetch([commit]);
    } catch (fault) {
      if (!(fault instanceof FetchFailed) || fault.fault === "transient") throw fault;
      const name = code(`${named.owner}/${named.name}`);
      const access =
        repository.remote.token === null
          ? `If ${name} is private, ask the operator to list it under \`repos[].modules\` and install the App on it. `
          : "";
      return refusal(
        `${name} did not give commit ${code(commit.slice(0, 12))} (${fault.reason})`,
        `${access}Check that the commit was pushed, then comment \`/plan\`.`,
      );
    }
    return { ok: true, value: repository };
  }

  async lfsObjects(files: readonly LfsFile[]): Promise<string[]> {
    const absent = await this.#lfs.missing(files);
    if (absent.length > 0)
      await this.#policy.oneAtATime("lfs", async () => this.#lfs.download(await this.#lfs.missing(absent)));
    return files.map((file) => this.#lfs.pathOf(file));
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

  async #download(objects: readonly string[], retryMs = this.#policy.retry.ms): Promise<void> {
    if (objects.length === 0) return;
    // A submodule's commit that was never pushed is waited for once, and not by every run.
    const key = `${this.#directory} ${objects[0]} ${objects.length}`;
    const awaited = this.#recent.missingCommits.get(key) ? ["transient"] : ["transient", "missing"];
    const isAwaited = (fault: unknown): boolean => fault instanceof FetchFailed && awaited.includes(fault.fault);
    const attempt = (): Promise<void> => this.#policy.oneAtATime("git", () => this.#downloadOnce(objects));
    try {
      await retryGitHub(attempt, isAwaited, { ...this.#policy.retry, ms: retryMs });
    } catch (fault) {
      if (fault instanceof FetchFailed && fault.fault === "missing") this.#recent.missingCommits.set(key, true);
      throw fault;
    }
  }

  async #downloadOnce(objects: readonly string[]): Promise<void> {
    const missing = await this.#withoutLoosePin(objects);
    const pins = missing.map((hash) => `${hash}:${PINS}/${hash}/${Date.now()}-${randomUUID()}\n`);
    const flags = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules"];
    if (pins.length > 0) await this.#reach(["fetch", ...flags, "--stdin", "--", this.remote.cloneUrl], pins.join(""));
  }

  /** Runs a command that speaks to the remote. */
  async #reach(args: readonly string[], input: string, maxBytes?: number): Promise<Buffer> {
    const { cloneUrl, token } = this.remote;
    const network = this.#policy.network.toReach(cloneUrl);
    const secrets = [...network.secrets, ...(token === null ? [] : [token, basicCredential(token)])];
    const settings = settingsEnvironment([
      ...network.settings,
      ...(token === null ? [] : [["http.extraHeader", `Authorization: Basic ${basicCredential(token)}`] as const]),
      // A public repository that was renamed is followed. A token never is.
      ["http.followRedirects", token === null ? "initial" : "false"],
      ["http.lowSpeedLimit", "1"],
      ["http.lowSpeedTime", String(this.#policy.stallSeconds)],
      // Whole packs appear atomically.
      ["fetch.unpackLimit", "1"],
    ]);
    const env = { ...settings, ...network.variables };
    const result = await this.git.attempt(args, { env, input, ...(maxBytes !== undefined && { maxBytes }) });
    if (result.overflowed) throw new FetchFailed(this.remote, "its list of tags is larger than 16 MiB", "refused");
    if (result.exitCode === 0) return result.stdout;

    const hidden = [...secrets, cloneUrl, this.#directory].filter(Boolean);
    const said = hidden.reduce((text, secret) => text.replaceAll(secret, "…"), result.stderr);
    const cause = /^(?:fatal|error): (.+)/m.exec(said)?.[1] ?? "the transfer did not finish";
    throw new FetchFailed(this.remote, code(shorten(cause, 200)), faultIn(said, this.remote));
  }
}
