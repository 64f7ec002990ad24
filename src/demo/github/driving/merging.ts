import type { Commit, MergeMethod } from "../git-store.ts";
import { isOpen, latestCheckRuns, type PullRecord, type RepositoryRecord, type RequiredCheck } from "../records.ts";
import type { Action } from "./actions.ts";
import { close, moveBranch, resolve } from "./branches.ts";

/** Each of these passes a required check [D about-protected-branches]. */
const SATISFYING = new Set(["success", "neutral", "skipped"]);

/** Throws unless each of `required` passes on the pull request's head. */
export async function mergePull(
  action: Action,
  pull: PullRecord,
  method: MergeMethod,
  required: readonly RequiredCheck[],
): Promise<Commit> {
  const { repository } = pull;
  assertMergeable(pull);
  assertChecksPass(action, repository, pull.head, required);
  const commit = await mergeOnto(action, resolve(repository, pull.base), pull, method);
  await moveBranch(action, repository, { branch: pull.base, to: commit, pusher: pull.author });
  close(action, pull, commit);
  return commit;
}

export function mergeOnto({ site }: Action, base: Commit, pull: PullRecord, method: MergeMethod): Promise<Commit> {
  const { number, title, author, repository } = pull;
  const source = `${pull.fork ? author : repository.owner}/${pull.branch}`;
  const message = method === "merge" ? `Merge pull request #${number} from ${source}` : `${title} (#${number})`;
  return repository.git.merge(base, pull.head, method, { message, author, at: site.clock.now() });
}

export function assertMergeable(pull: PullRecord): void {
  if (!isOpen(pull)) throw new Error(`Pull request #${pull.number} is closed.`);
  if (pull.draft) throw new Error(`Pull request #${pull.number} is a draft.`);
}

export function assertChecksPass(
  { site }: Action,
  repository: RepositoryRecord,
  commit: Commit,
  required: readonly RequiredCheck[],
): void {
  const runs = latestCheckRuns(repository, commit.sha);
  const unsatisfied = required
    .map(({ name, appId }) => {
      const run = appId === undefined || appId === site.registered?.id ? runs.get(name) : undefined;
      return { name, state: run?.conclusion ?? run?.status ?? "missing" };
    })
    .filter(({ state }) => !SATISFYING.has(state))
    .map(({ name, state }) => `${name} is ${state}`);
  if (unsatisfied.length > 0) throw new Error(`A required check is not satisfied: ${unsatisfied.join(", ")}.`);
}
