import type { Blocker } from "../blockers/blocker.ts";
import type { PullRequestRecord } from "../pulls/pull-request-record.ts";
import type { Rules, Stack } from "../stacks/stack.ts";
import { typed } from "../commands/syntax.ts";

const ON_REQUEST: Readonly<Record<NonNullable<Rules["onRequest"]>, string>> = {
  autoplan: "It has `autoplan: false`, so it is planned only on request.",
  when_modified: "It reads a changed file that its `when_modified` leaves out, so it is planned only on request.",
};

/** A stack that nobody has asked to plan is still affected, so it blocks rather than let the checks pass. */
export function planRequested(record: PullRequestRecord, { id, rules }: Stack): Blocker[] {
  if (rules.onRequest === undefined || record.added.includes(id)) return [];
  const all = record.commands.some(
    ({ request, accepted }) => accepted && request.kind === "plan" && request.stacks.length === 0,
  );
  if (all) return [];
  return [
    {
      code: "not-requested",
      summary: ON_REQUEST[rules.onRequest],
      remedy: `Comment ${typed("plan", id)}, or ${typed("plan")} for every affected stack.`,
    },
  ];
}
