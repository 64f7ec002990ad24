import { createHash } from "node:crypto";
import type { Action } from "../../../../src/demo/github/driving/actions.ts";
import { commitOnBranch, moveBranch, resolve } from "../../../../src/demo/github/driving/branches.ts";
import { DEFAULT_AUTHOR, Repository, type NewPull } from "../../../../src/demo/github/driving/repository.ts";
import type { Files } from "../../../../src/demo/github/git-store.ts";
import type {
  IssueRecord,
  Protection,
  PullRecord,
  RepositoryRecord,
  Role,
} from "../../../../src/demo/github/records.ts";
import { storeOf } from "../git-store.ts";
import type { ReplicatedActions } from "./actions.ts";
import { deleteBranch } from "./branches.ts";
import { enqueue, type MergeGroup } from "./merge-queue.ts";
import { commitInFork, FullPull } from "./pull.ts";
import { checksView, type CheckRun } from "./views.ts";

declare module "../../../../src/demo/github/driving/repository.ts" {
  interface PullOptions {
    readonly fork?: boolean;
  }
}

export function oidOf(content: Uint8Array): string {
  return createHash("sha256").update(content).digest("hex");
}

/** All that a test can do to a repository. */
export class FullRepository extends Repository<FullPull> {
  readonly id: number;
  readonly installationId: number;
  readonly #lfsObjects = new Map<string, Uint8Array>();
  readonly #record: RepositoryRecord;
  readonly #actions: ReplicatedActions;

  constructor(record: RepositoryRecord, actions: ReplicatedActions) {
    super(record, actions, (pull) => new FullPull(pull, actions));
    this.id = record.id;
    this.installationId = record.installation.id;
    this.#record = record;
    this.#actions = actions;
  }

  /** By oid. It is the store itself, so a test can lose or damage an object. */
  get lfsObjects(): Map<string, Uint8Array> {
    return this.#lfsObjects;
  }

  override setRole(login: string, role: Role): void {
    this.#actions.configure(() => super.setRole(login, role));
  }

  /** Replaces all that protects the branch. */
  protect(branch: string, protection: Protection): void {
    this.#actions.configure(() => this.#record.protections.set(branch, protection));
  }

  async tip(branch: string): Promise<string> {
    return resolve(this.#record, branch).sha;
  }

  readFile(ref: string, path: string): Promise<string> {
    return this.#record.git.readFile(ref, path);
  }

  /** Stores content as `git lfs push` does, and gives the pointer to commit. */
  storeInLfs(text: string | Uint8Array): string {
    const content = Buffer.from(text);
    this.lfsObjects.set(oidOf(content), content);
    return `version https://git-lfs.github.com/spec/v1\noid sha256:${oidOf(content)}\nsize ${content.length}\n`;
  }

  tag(name: string, ref: string): Promise<void> {
    return this.#actions.perform(() => this.#record.git.moveRefs([[`refs/tags/${name}`, resolve(this.#record, ref)]]));
  }

  checks(sha: string): Record<string, CheckRun> {
    return checksView(this.#record, sha);
  }

  /** Oldest first. */
  checkRuns(sha: string): CheckRun[] {
    return this.#record.checkRuns.filter(({ headSha }) => headSha === sha).map((run) => ({ ...run }));
  }

  branches(): string[] {
    return [...this.#record.branches.keys()];
  }

  /** Oldest first. They are the records themselves, so a change to one is a person's edit. */
  issues(): IssueRecord[] {
    return this.#record.issues;
  }

  setHasIssues(hasIssues: boolean): void {
    this.#record.issuesDisabled = !hasIssues;
  }

  /** One `git push`. The default branch takes none, as if it were protected. */
  receive(pusher: string, request: Uint8Array): Promise<Uint8Array> {
    const repository = this.#record;
    return this.#actions.perform(async (action) => {
      const report = await storeOf(repository).receivePack(request, repository.defaultBranch);
      for (const [branch, to] of await storeOf(repository).branches({ author: pusher, at: action.site.clock.now() })) {
        await moveBranch(action, repository, { branch, to, pusher });
      }
      return report;
    });
  }

  /** `from` matters only when the branch is new. */
  commit(branch: string, files: Files, { from = this.#record.defaultBranch }: { from?: string } = {}): Promise<string> {
    const change = { branch, files, from, author: DEFAULT_AUTHOR };
    return this.#actions.perform(async (action) => (await commitOnBranch(action, this.#record, change)).sha);
  }

  /** A force push, which may also create the branch. */
  resetBranch(branch: string, sha: string): Promise<void> {
    return this.#actions.perform(async (action) => {
      const [before, to] = [this.#record.branches.get(branch), resolve(this.#record, sha)];
      const forced = before !== undefined && !(await this.#record.git.isAncestor(before, to));
      await moveBranch(action, this.#record, { branch, to, forced, pusher: DEFAULT_AUTHOR });
    });
  }

  /** Closes the open pull requests from and into the branch. */
  deleteBranch(branch: string): Promise<void> {
    return this.#actions.perform((action) => deleteBranch(action, this.#record, branch, DEFAULT_AUTHOR));
  }

  /** The pull requests' own checks are not looked at, so that a test can queue one that should fail. */
  async enqueue(pulls: readonly FullPull[]): Promise<MergeGroup> {
    const records = pulls.flatMap((pull) => this.#record.pulls.filter(({ number }) => this.pull(number) === pull));
    if (records.length < pulls.length) throw new Error("A merge queue takes only its own repository's pull requests.");
    return enqueue(this.#actions, records);
  }

  protected override async headFor(action: Action, options: NewPull): Promise<Pick<PullRecord, "head" | "fork">> {
    if (!options.fork) return super.headFor(action, options);
    const { branch, files, base, author } = options;
    const repository = this.#record;
    const head = files
      ? await commitInFork(action, repository, repository.branches.get(branch) ?? resolve(repository, base), {
          branch,
          files,
          author,
        })
      : resolve(repository, branch);
    return { head, fork: { id: action.site.nextId(), tip: head } };
  }
}
