import type { SeenAnnouncement } from "../github-lag/announcements.ts";
import type { PullFacts } from "../pulls/facts.ts";

/**
 * A commit can be pushed twice, and a branch's activity can lag the second time. A push that was read is of no use if
 * the head was announced to have left that commit since, and it is no earlier than the last that was announced.
 */
export function confirmedLastPush(
  { head, lastPush }: PullFacts,
  heard: readonly SeenAnnouncement[],
): PullFacts["lastPush"] {
  const pushes = heard.flatMap((said) => (said.kind === "pull" && said.before !== null ? said : []));
  if (lastPush === null || pushes.some(({ before, at }) => before === head && at > lastPush.at)) return null;
  return { ...lastPush, at: Math.max(lastPush.at, ...pushes.flatMap((push) => (push.head === head ? push.at : []))) };
}
