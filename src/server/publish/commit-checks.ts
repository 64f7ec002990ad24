import { attemptedCheck, currentCheck, type ShownCheck } from "../../domain/github-lag/own-writes.ts";
import { listChecks, shownAs, writeCheck, type WantedCheck } from "../github/writes/checks.ts";
import type { RepoServices } from "../services.ts";
import type { Lists } from "../store/recent-reads.ts";

/** The App's checks on one commit, as GitHub's list and the memory of the App's own writes together have them. */
export interface CommitChecks {
  get(name: string): ShownCheck | undefined;
  publish(wanted: WantedCheck): Promise<void>;
}

/** GitHub is not asked for a list that `lists` has. */
export async function readChecks({ store, github }: RepoServices, sha: string, lists?: Lists): Promise<CommitChecks> {
  const listed = lists?.checks.get(sha) ?? (await listChecks(github, sha));
  lists?.checks.set(sha, listed);
  const written = await store.ownWrites.checks(github.repository.id, sha);
  const get = (name: string): ShownCheck | undefined => currentCheck(listed.get(name), written.get(name));
  const remember = (name: string, check: ShownCheck): Promise<void> => {
    written.set(name, check);
    return store.ownWrites.saveCheck(github.repository.id, sha, name, check);
  };
  return {
    get,
    async publish(wanted) {
      const [current, shown] = [get(wanted.name), shownAs(wanted)];
      if (current?.digest === shown.digest && current.conclusion === shown.conclusion) return;
      await remember(wanted.name, attemptedCheck(current, shown));
      await remember(wanted.name, await writeCheck(github, sha, current, wanted));
    },
  };
}
