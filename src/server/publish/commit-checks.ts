import { attemptedCheck, currentCheck, type ShownCheck } from "../../domain/github-lag/own-writes.ts";
import type { RepositoryApi } from "../github/client/app.ts";
import { listChecks, shownAs, writeCheck, type WantedCheck } from "../github/writes/checks.ts";
import type { Lists } from "../store/recent-reads.ts";
import type { Store } from "../store/store.ts";

/** The App's checks on one commit, as GitHub's list and the memory of the App's own writes together have them. */
export class CommitChecks {
  readonly #store: Store;
  readonly #github: RepositoryApi;
  readonly #sha: string;
  readonly #listed: ReadonlyMap<string, ShownCheck>;
  readonly #written: Map<string, ShownCheck>;

  private constructor(
    store: Store,
    github: RepositoryApi,
    sha: string,
    [listed, written]: [ReadonlyMap<string, ShownCheck>, Map<string, ShownCheck>],
  ) {
    this.#store = store;
    this.#github = github;
    this.#sha = sha;
    this.#listed = listed;
    this.#written = written;
  }

  /** GitHub is not asked for a list that `lists` has. */
  static async read(store: Store, github: RepositoryApi, sha: string, lists?: Lists): Promise<CommitChecks> {
    const listed = lists?.checks.get(sha) ?? (await listChecks(github, sha));
    lists?.checks.set(sha, listed);
    return new CommitChecks(store, github, sha, [listed, await store.ownWrites.checks(github.repository.id, sha)]);
  }

  get(name: string): ShownCheck | undefined {
    return currentCheck(this.#listed.get(name), this.#written.get(name));
  }

  async publish(wanted: WantedCheck): Promise<void> {
    const [current, shown] = [this.get(wanted.name), shownAs(wanted)];
    if (current?.digest === shown.digest && current.conclusion === shown.conclusion) return;
    await this.#remember(wanted.name, attemptedCheck(current, shown));
    await this.#remember(wanted.name, await writeCheck(this.#github, this.#sha, current, wanted));
  }

  async #remember(name: string, check: ShownCheck): Promise<void> {
    this.#written.set(name, check);
    await this.#store.ownWrites.saveCheck(this.#github.repository.id, this.#sha, name, check);
  }
}
