import { isDeepStrictEqual } from "node:util";
import { allHolds, type RepositoryRecord } from "../../domain/holds/repository-record.ts";
import { lastFound } from "../../domain/subjects/shared-fields.ts";
import type { StoredRecord } from "./record-format.ts";

/** An open subject lists the topics that concern it, one to a line. A change to a topic wakes whoever lists it. */

export const EVERYONE = "\n";

export function branchTopic(ref: string): string {
  return `\nbranch ${ref}\n`;
}

export function checkTopic(sha: string, name: string): string {
  return `\ncheck ${sha} ${JSON.stringify(name.toLowerCase())}\n`;
}

function stackTopics(state: string, stackId: string | undefined): string[] {
  return [`\nstate ${state}\n`, ...(stackId === undefined ? [] : [`\nstack ${stackId}\n`])];
}

/** While its stacks are being found, a subject has a run whose result wakes it anyway. */
export function watchList(record: StoredRecord): string {
  const { stacks: affected = [], upstreams = [] } = lastFound(record) ?? {};
  const stacks = [...affected, ...upstreams].flatMap(({ state, id }) => stackTopics(state, id));
  const checks = (record.watchedChecks?.names ?? []).map((name) => checkTopic(record.revision?.head ?? "", name));
  return [branchTopic(record.revision?.baseRef ?? ""), ...checks, ...stacks].join("");
}

/** The topics that a change to the repository record touches. Holders are listed too: a closed one watches nothing. */
export function repoRecordChanges(
  before: RepositoryRecord,
  after: RepositoryRecord,
): { topics: string[]; holders: number[] } {
  if (before === after) return { topics: [], holders: [] };
  const changed = Object.entries(after.states).filter(
    ([state, entry]) => !isDeepStrictEqual(entry, before.states[state]),
  );
  const topics = changed.flatMap(([state, { hold }]) =>
    stackTopics(state, (hold ?? before.states[state]?.hold)?.stackId),
  );
  const holders = changed.flatMap(([state]) => before.states[state]?.hold?.pull ?? []);
  // Who waits on whom shows only in a deadlock, and each pull request in one is a holder.
  if (!isDeepStrictEqual(before.waits, after.waits)) holders.push(...allHolds(after).map(({ hold }) => hold.pull));
  return {
    topics: isDeepStrictEqual(before.freezes, after.freezes) ? topics : [EVERYONE],
    holders: [...new Set(holders)],
  };
}

/** Lua: defines `wake_watchers`, which makes every watcher of the topics due, except one. */
export const WAKE_WATCHERS = `
local function wake_watchers(watchers, due, now, topics, except)
  if #topics == 0 then return end
  local lists = redis.call('HGETALL', watchers)
  for i = 1, #lists, 2 do
    for _, topic in ipairs(topics) do
      if lists[i] ~= except and string.find(lists[i + 1], topic, 1, true) then
        redis.call('ZADD', due, 'LT', now, lists[i])
        break
      end
    end
  end
end`;
