import type { SeenAnnouncement } from "../github-lag/announcements.ts";
import type { PullFacts } from "../pulls/facts.ts";

/**
 * The same commit can be pushed twice, and GitHub's activity API may still show only the first push. So the push that
 * was read is dropped if a webhook says that the head left that commit afterwards. Otherwise it is dated no earlier
 * than the last webhook for that commit.
 */
export function confirmedLastPush(
  { head, lastPush }: PullFacts,
  heard: readonly SeenAnnouncement[],
): PullFacts["lastPush"] {
  const pushes = heard.flatMap((said) => (said.kind === "pull" && said.before !== null ? said : []));
  if (lastPush === null || pushes.some(({ before, at }) => before === head && at > lastPush.at)) return null;
  return { ...lastPush, at: Math.max(lastPush.at, ...pushes.flatMap((push) => (push.head === head ? push.at : []))) };
}
