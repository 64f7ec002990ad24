import { randomBytes } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { basicCredential, Git } from "../../../discovery/git/git.ts";
import { settingsEnvironment, writeGitDirectory } from "../../../discovery/git/git-directory.ts";
import { GitNetwork } from "../../../discovery/git/git-network.ts";
import { code, shorten } from "../../../domain/text/text.ts";
import { unlessMissing } from "../../github/client/failures.ts";
import type { Scratch } from "./scratch.ts";
import { Broken, explain, refusalOf, type Trial } from "./trial.ts";

export const FILE = "planlock-doctor.txt";

const STALL_SECONDS = 30;
const IDENTITY = Object.fromEntries(
  ["AUTHOR", "COMMITTER"].flatMap((role) => [
    [`GIT_${role}_NAME`, "planlock doctor"],
    [`GIT_${role}_EMAIL`, "doctor@planlock.invalid"],
  ]),
);

/** Git's own verdict on a push that GitHub heard and refused, which another attempt would not change. */
const REJECTED = /^!\t\S+\t(.+)$/m;

/**
 * Two branches with one text file, and no history in common with any other. So they hold no stack for a server to
 * plan, and no workflow for GitHub Actions to run.
 */
export class Throwaway {
  readonly base: string;
  readonly head: string;
  readonly #scratch: Scratch;
  readonly #directory: string;
  readonly #network: GitNetwork;
  readonly #pushed = new Set<string>();
  #fetches = 0;

  private constructor(scratch: Scratch, directory: string) {
    const prefix = `planlock-doctor/${randomBytes(6).toString("hex")}`;
    [this.base, this.head] = [`${prefix}-base`, `${prefix}-head`];
    this.#scratch = scratch;
    this.#directory = directory;
    this.#network = new GitNetwork(directory, scratch.environment);
  }

  static async create(scratch: Scratch): Promise<Throwaway> {
    const directory = await mkdtemp(join(tmpdir(), "planlock-doctor-"));
    writeGitDirectory(directory, { head: "ref: refs/heads/unused" });
    return new Throwaway(scratch, directory);
  }

  /** Those that may be on GitHub now. */
  get branches(): string[] {
    return [...this.#pushed];
  }

  /** Its text has the branch's name, so that no two trials share a commit and its check runs. */
  async commit(message: string, parent?: string): Promise<string> {
    const git = Git.isolated(this.#directory);
    const blob = await git.text(["hash-object", "-w", "--stdin"], { input: `${this.base}: ${message}\n` });
    const tree = await git.text(["mktree"], { input: `100644 blob ${blob}\t${FILE}\n` });
    return git.text(["commit-tree", tree, ...(parent ? ["-p", parent] : [])], { input: message, env: IDENTITY });
  }

  /** Never forced, and safe to repeat. */
  async push(branch: "base" | "head", commit: string): Promise<void> {
    this.#pushed.add(this[branch]);
    const args = ["push", "--porcelain", "--", this.#scratch.cloneUrl, `${commit}:refs/heads/${this[branch]}`];
    await this.#reach(this.#directory, this.#scratch.person.token, args);
  }

  async list(token: string): Promise<void> {
    await this.#reach(this.#directory, token, ["ls-remote", "--", this.#scratch.cloneUrl, "HEAD"]);
  }

  /** As a worker fetches: by hash, into a directory that does not have the commit. */
  async fetchAfresh(token: string, commit: string): Promise<void> {
    const directory = join(this.#directory, `fetch-${++this.#fetches}`);
    writeGitDirectory(directory, { head: "ref: refs/heads/unused" });
    await this.#reach(directory, token, ["fetch", "--no-tags", "--", this.#scratch.cloneUrl, commit]);
  }

  /** For a commit that GitHub made, so that the next one can follow it. */
  async fetch(commit: string): Promise<void> {
    const { person, cloneUrl } = this.#scratch;
    await this.#reach(this.#directory, person.token, ["fetch", "--no-tags", "--", cloneUrl, commit]);
  }

  /** The head goes first, which closes a pull request that is still open. Returns why any branch is left. */
  async remove(trial: Trial): Promise<string | undefined> {
    let cause: string | undefined;
    for (const branch of this.branches.toReversed()) {
      await trial
        .write(() => this.#delete(branch))
        .then(
          () => this.#pushed.delete(branch),
          (error: unknown) => (cause = explain(error)),
        );
    }
    await rm(this.#directory, { recursive: true, force: true });
    return cause;
  }

  /** The status is 422 both when a rule forbids it and when the branch is gone, as after a merge it may be. */
  async #delete(branch: string): Promise<void> {
    const { person } = this.#scratch;
    const ref = `heads/${branch}`;
    const deleting = person.call("DELETE /repos/{owner}/{repo}/git/refs/{ref}", { ref });
    if ((await refusalOf(deleting, [403, 404, 422])) === undefined) return;
    if ((await unlessMissing(person.call("GET /repos/{owner}/{repo}/git/ref/{ref}", { ref }))) !== undefined)
      await deleting;
  }

  /** The token is in git's environment only: in no argument, file or message. */
  async #reach(directory: string, token: string, args: readonly string[]): Promise<void> {
    const network = this.#network.toReach(this.#scratch.cloneUrl);
    const settings = settingsEnvironment([
      ...network.settings,
      ["http.extraHeader", `Authorization: Basic ${basicCredential(token)}`],
      ["http.followRedirects", "false"],
      ["http.lowSpeedLimit", "1"],
      ["http.lowSpeedTime", String(STALL_SECONDS)],
      ["maintenance.auto", "false"],
    ]);
    const { exitCode, stdout, stderr } = await Git.isolated(directory).attempt(args, {
      env: { ...settings, ...network.variables },
    });
    if (exitCode === 0) return;
    const rejected = REJECTED.exec(stdout.toString())?.[1];
    const cause = rejected ?? /^(?:fatal|error): (.+)/m.exec(stderr)?.[1] ?? "the transfer did not finish";
    const said = [token, basicCredential(token), ...network.secrets].reduce(
      (text, secret) => text.replaceAll(secret, "…"),
      cause,
    );
    const message = `${code(`git ${args[0]}`)} says ${code(shorten(said, 200))}.`;
    throw rejected === undefined ? new Error(message) : new Broken(message);
  }
}
