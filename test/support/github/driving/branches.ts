import type { Action } from "../../../../src/demo/github/driving/actions.ts";
import { close } from "../../../../src/demo/github/driving/branches.ts";
import { pushEvent } from "../../../../src/demo/github/payloads/events.ts";
import { isOpen, type RepositoryRecord } from "../../../../src/demo/github/records.ts";

/** That deleting a branch closes the pull requests from and into it is [unverified]. */
export async function deleteBranch(
  action: Action,
  repository: RepositoryRecord,
  branch: string,
  pusher: string,
): Promise<void> {
  const before = repository.branches.get(branch);
  if (!before) return;
  await repository.git.moveRefs([[`refs/heads/${branch}`, undefined]]);
  repository.branches.delete(branch);
  repository.pushedAt = action.site.clock.now();
  const push = { branch, before, after: undefined, forced: false, files: undefined, pusher };
  action.events.push(pushEvent(action.site, repository, push));
  for (const pull of repository.pulls.filter(isOpen)) {
    if ((!pull.fork && pull.branch === branch) || pull.base === branch) close(action, pull, undefined);
  }
}
