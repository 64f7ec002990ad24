import type { Blocker } from "../blockers/blocker.ts";
import type { PullRequestRecord } from "../pulls/pull-request-record.ts";
import type { Stack } from "../stacks/stack.ts";

/** A stack that nobody has asked to plan is still affected, so it blocks rather than let the checks pass. */
export function planRequested(record: PullRequestRecord, { id, rules }: Stack): Blocker[] {
  if (rules.onRequest === undefined || record.added.includes(id)) return [];
  const all = record.commands.some(
    ({ request, accepted }) => accepted && request.kind === "plan" && request.stacks.length === 0,
  );
  return all ? [] : [{ code: "not-requested", why: rules.onRequest, stack: id }];
}
