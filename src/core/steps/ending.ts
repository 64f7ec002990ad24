import type { Blocker } from "../blocker.ts";
import type { Discovery } from "../discovery.ts";
import { entryOf, lastFound, plansOf, type Ending, type Settlement } from "../docket.ts";
import { audit, dropRuns, type Draft } from "../draft.ts";
import { holdsOf, type Hold } from "../ledger.ts";
import { applyBranch } from "../rules/origin.ts";
import { findings, wantedDiscovery, type Situation } from "../situation.ts";
import type { Stack } from "../stack.ts";
import { settlement } from "../standing.ts";
import { typed } from "../syntax.ts";
import { wantDiscovery } from "./discovery.ts";
import { releaseHold } from "./holds.ts";

/** Well within the time that an ended docket is kept, so that no merge is judged again without its records. */
const JUDGE_MERGES_FOR_MS = 7 * 24 * 60 * 60 * 1000;

type Judged = readonly { stack: Stack; settlement: Settlement }[];

function keepHold(draft: Draft, hold: Hold, status: "orphaned" | "diverged"): void {
  if (hold.status !== status) audit(draft, { kind: `hold-${status}`, stackId: hold.stackId });
  hold.status = status;
}

function end(draft: Draft, kind: Ending["kind"], judged: Judged, warnings: Blocker[]): void {
  const stacks = judged.map(({ stack, settlement: settled }) => {
    const counts = settled === "abandoned" ? undefined : entryOf(draft.docket, stack.state).plan?.summary.counts;
    return { id: stack.id, settlement: settled, counts: counts ?? null };
  });
  draft.docket.ending = { kind, stacks, warnings, reported: warnings.length === 0 };
  for (const plan of plansOf(draft.docket)) plan.retired = true;
}

function judge({ docket, ledger, facts }: Situation, found: Discovery | undefined, landed: boolean): Judged {
  return (found?.stacks ?? []).map((stack) => {
    const digest = landed ? found?.landed[stack.state] : stack.digest;
    const settled = digest === undefined ? "unapplied" : settlement(docket, ledger, facts.number, stack.state, digest);
    return { stack, settlement: settled };
  });
}

function close(draft: Draft & Situation): void {
  const judged = judge(draft, lastFound(draft.docket), false);
  for (const held of holdsOf(draft.ledger, draft.facts.number)) {
    if (held.hold.apply === null) releaseHold(draft, held);
    else keepHold(draft, held.hold, "orphaned");
  }
  end(draft, "closed", judged, []);
}

function unapplied(stack: Stack): Blocker {
  return {
    code: "merged-unapplied",
    stackId: stack.id,
    summary: stack.removed
      ? "It was removed, and its resources were not destroyed."
      : "What was merged has not been applied.",
    remedy: stack.removed
      ? "To destroy them, restore the stack in one pull request and remove it again in another."
      : `Open a pull request, comment ${typed("plan", stack.id)} there and apply it, or revert this one.`,
  };
}

/** Merging into a branch that nothing is applied from leaves nothing behind. */
function appliesFromBase({ facts }: Situation, stack: Stack): boolean {
  return applyBranch(facts, stack).length === 0;
}

function merge(draft: Draft & Situation): void {
  wantDiscovery(draft, wantedDiscovery(draft));
  const current = findings(draft);
  if (current.kind === "pending") return;
  const judged = judge(draft, current.kind === "found" ? current.found : undefined, true);
  const settlements = new Map(judged.map((each) => [each.stack.state, each.settlement]));
  for (const held of holdsOf(draft.ledger, draft.facts.number)) {
    const settled = settlements.get(held.state);
    const matches = settled === undefined ? held.hold.apply === null : settled !== "unapplied";
    if (matches) releaseHold(draft, held);
    else keepHold(draft, held.hold, "diverged");
  }
  const missed = judged.filter((each) => each.settlement === "unapplied" && appliesFromBase(draft, each.stack));
  for (const { stack } of missed) audit(draft, { kind: "merged-unapplied", stackId: stack.id });
  if (current.kind === "failed") audit(draft, { kind: "merged-unapplied", detail: "what merged could not be read" });
  end(
    draft,
    "merged",
    judged,
    current.kind === "failed" ? current.blockers : missed.map(({ stack }) => unapplied(stack)),
  );
}

/** A pull request that merged before Planlock's records begin may well have been applied. */
function mergedBeforeRecords({ docket, ledger, facts, now }: Situation): boolean {
  const mergedAt = facts.merge?.at ?? now;
  const untouched = docket.discovery === null && docket.runs.length === 0 && holdsOf(ledger, facts.number).length === 0;
  return untouched && (mergedAt < ledger.since || mergedAt < now - JUDGE_MERGES_FOR_MS);
}

/** Drops the work of a pull request that is no longer open, and settles its holds once no apply of it runs. */
export function settle(draft: Draft & Situation): void {
  const { docket, facts } = draft;
  delete draft.ledger.waits[facts.number];
  if (docket.ending?.kind === facts.state) return;
  dropRuns(draft, (run) => facts.state === "closed" || run.task.kind !== "discover");
  if (docket.runs.some((run) => run.phase === "started")) return;
  if (facts.state === "closed") close(draft);
  else if (mergedBeforeRecords(draft)) end(draft, "merged", [], []);
  else merge(draft);
}
