import type { Commit, Files } from "../git-store.ts";
import { pullEvent, pushEvent } from "../payloads/events.ts";
import { isOpen, type PullRecord, type RepositoryRecord } from "../records.ts";
import type { Action } from "./actions.ts";

export interface BranchMove {
  readonly branch: string;
  readonly to: Commit;
  readonly pusher: string;
  readonly forced?: boolean;
}

export function resolve(repository: RepositoryRecord, branchOrSha: string): Commit {
  const commit = repository.branches.get(branchOrSha) ?? repository.git.find(branchOrSha);
  if (!commit) throw new Error(`${repository.owner}/${repository.name} has no branch or commit ${branchOrSha}.`);
  return commit;
}

export function pullRef(number: number): string {
  return `refs/pull/${number}/head`;
}

/** Without files, a new branch starts at `from` itself, and an old one gets an empty commit. */
export async function commitOnBranch(
  action: Action,
  repository: RepositoryRecord,
  change: { branch: string; files: Files; from: string; author: string },
): Promise<Commit> {
  const { branch, files, author } = change;
  const tip = repository.branches.get(branch);
  const parent = tip ?? resolve(repository, change.from);
  const authorship = { author, message: `Change ${branch}`, at: action.site.clock.now() };
  const to = tip || Object.keys(files).length > 0 ? await repository.git.commit(parent, files, authorship) : parent;
  await moveBranch(action, repository, { branch, to, pusher: author });
  return to;
}

/**
 * The true refs move first, so only a lagging replica lacks what a webhook names. A moving base sends no `pull_request`
 * event [WH].
 */
export async function moveBranch(action: Action, repository: RepositoryRecord, move: BranchMove): Promise<void> {
  const { branch, to, pusher, forced = false } = move;
  const before = repository.branches.get(branch);
  if (before?.sha === to.sha) return;
  const following = repository.pulls.filter((pull) => isOpen(pull) && !pull.fork && pull.branch === branch);
  const refs = [`refs/heads/${branch}`, ...following.map(({ number }) => pullRef(number))];
  const files = before && (await repository.git.changedFiles(before, to));
  await repository.git.moveRefs(refs.map((ref) => [ref, to]));

  repository.branches.set(branch, to);
  repository.pushedAt = action.site.clock.now();
  action.events.push(pushEvent(action.site, repository, { branch, before, after: to, forced, files, pusher }));
  for (const pull of following) synchronize(action, pull, to);
}

export function synchronize({ site, events }: Action, pull: PullRecord, head: Commit): void {
  const before = pull.head.sha;
  pull.head = head;
  pull.baseSha = resolve(pull.repository, pull.base).sha;
  pull.updatedAt = site.clock.now();
  events.push(pullEvent(site, pull, "synchronize", { before, after: head.sha }));
}

export function close({ site, events }: Action, pull: PullRecord, mergeCommit: Commit | undefined): void {
  pull.mergeCommit = mergeCommit;
  pull.closedAt = pull.updatedAt = site.clock.now();
  events.push(pullEvent(site, pull, "closed"));
}
