import type { GitStore, Files } from "../git-store.ts";
import { pullEvent } from "../payloads/events.ts";
import { nextNumber, type PullRecord, type RepositoryRecord, type Role } from "../records.ts";
import type { Site } from "../site.ts";
import type { Action, Actions } from "./actions.ts";
import { commitOnBranch, pullRef, resolve } from "./branches.ts";
import type { Pull } from "./pull.ts";

export const DEFAULT_AUTHOR = "author";

export interface RepositoryOptions {
  readonly owner: string;
  readonly name: string;
  readonly files: Files;
  readonly defaultBranch?: string;
  readonly isPublic?: boolean;
  /** A classic rule on the default branch, with the App as their source if there is one yet. */
  readonly requiredChecks?: readonly string[];
}

export interface PullOptions {
  readonly branch: string;
  /** Committed to the branch first. A new branch starts at the base. */
  readonly files?: Files;
  readonly base?: string;
  readonly author?: string;
  readonly draft?: boolean;
  readonly title?: string;
  readonly body?: string;
}

export type NewPull = PullOptions & { readonly base: string; readonly author: string };

/** The first commit is there before the App is installed, so it causes no webhook. */
export async function createRecord(site: Site, git: GitStore, options: RepositoryOptions): Promise<RepositoryRecord> {
  const { owner, name, files, defaultBranch = "main", requiredChecks = [] } = options;
  site.clock.advance();
  const createdAt = site.clock.now();
  await git.create(defaultBranch);
  const first = await git.commit(undefined, files, { author: DEFAULT_AUTHOR, message: "Start", at: createdAt });
  await git.moveRefs([[`refs/heads/${defaultBranch}`, first]]);
  if (site.repository(owner, name)) throw new Error(`The repository ${owner}/${name} exists already.`);
  const checks = requiredChecks.map((check) => ({ name: check, appId: site.registered?.id }));
  const record: RepositoryRecord = {
    id: site.nextId(),
    owner,
    name,
    installation: site.installationOn(owner),
    defaultBranch,
    protections: new Map(checks.length === 0 ? [] : [[defaultBranch, { classic: { checks } }]]),
    createdAt,
    pushedAt: createdAt,
    archived: false,
    isPublic: options.isPublic ?? false,
    git,
    branches: new Map([[defaultBranch, first]]),
    roles: new Map(),
    pulls: [],
    issues: [],
    checkRuns: [],
  };
  site.repositories.push(record);
  return record;
}

/** What people can do to a repository. Each action resolves once its webhooks were answered. */
export class Repository<Driver extends Pull = Pull> {
  readonly owner: string;
  readonly name: string;
  readonly #record: RepositoryRecord;
  readonly #actions: Actions;
  readonly #drive: (pull: PullRecord) => Driver;
  readonly #pulls: Driver[] = [];

  constructor(record: RepositoryRecord, actions: Actions, drive: (pull: PullRecord) => Driver) {
    this.owner = record.owner;
    this.name = record.name;
    this.#record = record;
    this.#actions = actions;
    this.#drive = drive;
  }

  setRole(login: string, role: Role): void {
    this.#record.roles.set(login.toLowerCase(), role);
  }

  pulls(): Driver[] {
    return [...this.#pulls];
  }

  pull(number: number): Driver | undefined {
    return this.pulls().find((pull) => pull.number === number);
  }

  /** An author whose role was never set gets write, without which the branch could not have been pushed. */
  openPull(options: PullOptions): Promise<Driver> {
    const repository = this.#record;
    const { branch, base = repository.defaultBranch, author = DEFAULT_AUTHOR } = options;
    return this.#actions.perform(async (action) => {
      const { site, events } = action;
      const baseSha = resolve(repository, base).sha;
      const { head, fork } = await this.headFor(action, { ...options, base, author });
      const number = nextNumber(repository);
      await repository.git.moveRefs([[pullRef(number), head]]);
      if (!fork && !repository.roles.has(author.toLowerCase())) this.setRole(author, "write");
      const record: PullRecord = {
        id: site.nextId(),
        number,
        repository,
        author,
        branch,
        fork,
        title: options.title ?? `Change ${branch}`,
        body: options.body ?? null,
        draft: options.draft ?? false,
        head,
        base,
        baseSha,
        createdAt: site.clock.now(),
        updatedAt: site.clock.now(),
        closedAt: undefined,
        mergeCommit: undefined,
        reviewDecision: null,
        comments: [],
        reviews: [],
      };
      repository.pulls.push(record);
      events.push(pullEvent(site, record, "opened"));
      const pull = this.#drive(record);
      this.#pulls.push(pull);
      return pull;
    });
  }

  protected async headFor(action: Action, options: NewPull): Promise<Pick<PullRecord, "head" | "fork">> {
    const { branch, files, base, author } = options;
    const head = files
      ? await commitOnBranch(action, this.#record, { branch, files, author, from: base })
      : resolve(this.#record, branch);
    return { head, fork: undefined };
  }
}
