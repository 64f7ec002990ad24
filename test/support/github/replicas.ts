import { setTimeout as sleep } from "node:timers/promises";
import type { RepositoryRecord } from "../../../src/demo/github/records.ts";
import type { Site } from "../../../src/demo/github/site.ts";
import type { FaultRequest } from "./faults.ts";
import { FullGitStore } from "./git-store.ts";
import type { Misbehaviour } from "./misbehaviour.ts";

/** No replica is further behind than this, whatever lag a test asks for. */
const KEPT_MILLISECONDS = 120_000;

/** A repository as it was before one change. */
interface Snapshot {
  readonly record: RepositoryRecord;
  /** Real milliseconds: when that change was complete. */
  until: number;
}

/**
 * Serves reads from the records as they were a moment ago. A handler is given a past `Site` and cannot tell, so every
 * route lags with no code of its own. Each read has its own lag, so a later read can show an earlier state.
 *
 * Lag is only reported: 404 for a new pull request [R runatlantis/atlantis#1019], an old head after a push's webhook
 * [R tanium/octobot#315], and a ref that git lacks or has at an old commit [R jquery/jquery-license#23,
 * rocq-prover/bot#1]. That every other read lags too, the App's own writes included, and that reads go backwards, is
 * [unverified]: it is the least that a client can assume.
 */
export class Replicas {
  readonly #site: Site;
  readonly #misbehaviour: Misbehaviour;
  /** By repository id, oldest first. */
  readonly #history = new Map<number, Snapshot[]>();
  #lag: unknown;

  constructor(site: Site, misbehaviour: Misbehaviour) {
    this.#site = site;
    this.#misbehaviour = misbehaviour;
  }

  /** Every change that replicas are to be late with goes through here. With no lag set, it copies nothing. */
  async change<T>(repository: RepositoryRecord | undefined, change: () => T | Promise<T>): Promise<T> {
    const snapshot = repository && this.#remember(repository);
    try {
      return await change();
    } finally {
      if (snapshot) snapshot.until = Date.now();
    }
  }

  /** As `change`, for roles and protection. No webhook tells of them, so they lag only when a test asks for it. */
  changeSettings(repository: RepositoryRecord, change: () => void): void {
    const snapshot = this.#misbehaviour.controls.settingsLag ? this.#remember(repository) : undefined;
    change();
    if (snapshot) snapshot.until = Date.now();
  }

  /** The site as the replica that takes this request has it. */
  siteFor(request: FaultRequest): Site {
    const lag = this.#misbehaviour.lagOf(request);
    if (lag <= 0) return this.#site;
    const [history, moment] = [this.#current(), Date.now() - lag];
    const repositories = this.#site.repositories.map(
      (repository) => history.get(repository.id)?.find(({ until }) => until > moment)?.record ?? repository,
    );
    if (repositories.every((repository, index) => repository === this.#site.repositories[index])) return this.#site;
    this.#misbehaviour.note(request, `read from a replica ${lag} ms behind`);
    return Object.create(this.#site, { repositories: { value: repositories } });
  }

  /** Waits until no seeded lag can hide what has happened so far. A lag that a test has set is not waited for. */
  async catchUp(): Promise<void> {
    const longest = this.#misbehaviour.longestSeededLag;
    if (longest > 0) await sleep(longest + 1);
  }

  #remember(repository: RepositoryRecord): Snapshot | undefined {
    if (this.#misbehaviour.lagSource === undefined) return undefined;
    const history = this.#current();
    const { installation, roles, protections } = repository;
    const settings = this.#misbehaviour.controls.settingsLag ? [] : [roles, protections];
    const shared = [installation, ...settings, ...repository.git.commits.values()];
    const snapshot = { record: copy(repository, new Map(shared.map((each) => [each, each]))), until: Infinity };
    const kept = history.get(repository.id)?.filter(({ until }) => until > Date.now() - KEPT_MILLISECONDS) ?? [];
    history.set(repository.id, [...kept, snapshot]);
    return snapshot;
  }

  /** A new lag starts from the present, so that it does not hide what a test set up before it. */
  #current(): Map<number, Snapshot[]> {
    if (this.#lag !== this.#misbehaviour.lagSource) this.#history.clear();
    this.#lag = this.#misbehaviour.lagSource;
    return this.#history;
  }
}

/** Unlike `structuredClone`, it shares strings and whatever `copies` holds already, and it knows a git store. */
function copy<T>(value: T, copies: Map<unknown, unknown>): T;
function copy(value: unknown, copies: Map<unknown, unknown>): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (copies.has(value)) return copies.get(value);
  if (value instanceof FullGitStore) return value.snapshot();
  if (value instanceof Map) return new Map([...value].map(([key, each]) => [key, copy(each, copies)]));
  if (value instanceof Set) return new Set([...value].map((each) => copy(each, copies)));
  if (Array.isArray(value)) return value.map((each) => copy(each, copies));
  if (Object.getPrototypeOf(value) !== Object.prototype) return value;
  const made: Record<string, unknown> = {};
  copies.set(value, made);
  for (const [key, each] of Object.entries(value)) made[key] = copy(each, copies);
  return made;
}
