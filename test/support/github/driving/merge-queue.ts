import type { Actions, Action } from "../../../../src/demo/github/driving/actions.ts";
import { close, moveBranch, resolve } from "../../../../src/demo/github/driving/branches.ts";
import { assertChecksPass, assertMergeable, mergeOnto } from "../../../../src/demo/github/driving/merging.ts";
import type { PullRecord, RequiredCheck } from "../../../../src/demo/github/records.ts";
import { mergeGroupEvent, type QueueEntry } from "../payloads/events.ts";
import { deleteBranch } from "./branches.ts";

const QUEUE_BOT = "github-merge-queue[bot]";

export interface MergeGroup {
  /** The last entry's commit, which contains all the pull requests. */
  readonly head: string;
  merge(options?: { bypass?: boolean }): Promise<void>;
  destroy(reason?: "dequeued" | "invalidated"): Promise<void>;
}

/**
 * Each pull request gets a branch and a webhook of its own, built on the entry ahead of it [D managing-a-merge-queue].
 * So an entry's `base_sha` is the base branch's tip only when it is first in the queue. When the group lands, the base
 * moves to its commit, its branches go, and `destroyed` gives the reason `merged` [WH merge-group-destroyed]. The order
 * of those webhooks, and a branch's name after `gh-readonly-queue/BASE`, are [unverified].
 */
export function enqueue(actions: Actions, pulls: readonly PullRecord[]): Promise<MergeGroup> {
  return actions.perform(async (action) => {
    const entries: QueueEntry[] = [];
    for (const pull of pulls) {
      assertMergeable(pull);
      if (pull.base !== pulls[0]?.base) throw new Error("A merge queue serves one base branch.");
      const parent = entries.at(-1)?.head ?? resolve(pull.repository, pull.base);
      const branch = `gh-readonly-queue/${pull.base}/pr-${pull.number}-${parent.sha}`;
      entries.push({ pull, branch, parent, head: await mergeOnto(action, parent, pull, "merge") });
    }
    const [first, last] = [entries[0], entries.at(-1)];
    if (!first || !last) throw new Error("A merge group needs a pull request.");
    for (const entry of entries) {
      await moveBranch(action, entry.pull.repository, { branch: entry.branch, to: entry.head, pusher: QUEUE_BOT });
      action.events.push(mergeGroupEvent(action.site, entry, "checks_requested"));
    }

    const { repository, base } = last.pull;
    const heads = pulls.map((pull) => pull.head);
    const assertQueued = (): void => {
      if (repository.branches.get(last.branch) !== last.head) throw new Error("This merge group has left the queue.");
    };
    return {
      head: last.head.sha,
      merge: ({ bypass = false } = {}) =>
        actions.perform(async (merging) => {
          assertQueued();
          pulls.forEach(assertMergeable);
          if (resolve(repository, base) !== first.parent || pulls.some((pull, index) => pull.head !== heads[index])) {
            throw new Error("The base or a pull request has moved since this merge group was made.");
          }
          if (!bypass) assertChecksPass(merging, repository, last.head, requiredChecks(last.pull));
          await moveBranch(merging, repository, { branch: base, to: last.head, pusher: QUEUE_BOT });
          for (const entry of entries) close(merging, entry.pull, entry.head);
          await dissolve(merging, entries, "merged");
        }),
      destroy: (reason = "dequeued") =>
        actions.perform((destroying) => {
          assertQueued();
          return dissolve(destroying, entries, reason);
        }),
    };
  });
}

async function dissolve(action: Action, entries: readonly QueueEntry[], reason: string): Promise<void> {
  for (const entry of entries) {
    action.events.push(mergeGroupEvent(action.site, entry, "destroyed", { reason }));
    await deleteBranch(action, entry.pull.repository, entry.branch, QUEUE_BOT);
  }
}

/** By the base branch's classic rule and by its rulesets. */
export function requiredChecks({ repository, base }: PullRecord): RequiredCheck[] {
  const { classic, rulesets = [] } = repository.protections.get(base) ?? {};
  return [...(classic?.checks ?? []), ...rulesets.flat()];
}
