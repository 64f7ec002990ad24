import { advanceApplies } from "../applies/advance-applies.ts";
import { correctAnswers } from "../applies/late-results.ts";
import { notePush } from "../approval/bot-pushes.ts";
import { awaitsPerson } from "../approval/bot-rules.ts";
import { watchChecks } from "../approval/watched-checks.ts";
import { handleCommands } from "../commands/handle-commands.ts";
import { noteMarker } from "../holds/marks.ts";
import { holdsOf } from "../holds/repository-record.ts";
import { describeHolds, resumeHolds, releaseHold } from "../holds/take-holds.ts";
import { dropUnusedValues, requestOutputsRuns, readersAmong } from "../layers/request-outputs.ts";
import { plansOf } from "../plans/entry.ts";
import { auditApprovals, requestPlans } from "../plans/request-plans.ts";
import { requestProbes } from "../rollouts/probes.ts";
import { expireLeases, type Heartbeats } from "../runs/leases.ts";
import { requestDiscovery } from "../stacks/request-discovery.ts";
import { requestInspections } from "../states/inspections.ts";
import { noteStates } from "../states/record-lineages.ts";
import { beginDraft, conclude, type Decision, type Draft, type Records } from "../subjects/draft.ts";
import { endPullRequest } from "./ending.ts";
import type { PullFacts } from "./facts.ts";
import { forgetAnsweredCommands } from "./forget-commands.ts";
import { noteRevision } from "./revision.ts";
import { currentDiscovery, wantedDiscovery, type RuleContext } from "./rule-context.ts";
import { affectedStacks, withoutLists } from "./stack-status.ts";

export interface Snapshot extends Records {
  facts: PullFacts;
  heartbeats: Heartbeats;
}

/**
 * Gives up what a pull request had from before plan-only mode. Another tool may now apply, which no generation
 * records, so no plan may outlive the mode. A state that Planlock did apply to is still ahead, and stays held.
 */
function enterPlanOnly(draft: Draft, pull: number): void {
  for (const plan of plansOf(draft.record)) if (!plan.preview) plan.retired = true;
  for (const held of holdsOf(draft.repoRecord, pull)) if (held.hold.apply === null) releaseHold(draft, held);
}

function keepPlanned(draft: Draft & RuleContext): void {
  requestDiscovery(draft, wantedDiscovery(draft));
  const current = currentDiscovery(draft);
  if (current.kind !== "found") return;
  requestInspections(draft, current.found);
  let all = affectedStacks(draft, current.found);
  if (noteStates(draft, withoutLists(all))) all = affectedStacks(draft, current.found);
  const runnable = awaitsPerson(draft) ? [] : all;
  requestOutputsRuns(draft, readersAmong(draft.record, runnable));
  requestPlans(draft, current.found, withoutLists(runnable));
  requestProbes(draft, withoutLists(all));
  describeHolds(draft, draft.facts.number, all);
  auditApprovals(draft, draft.facts, withoutLists(all));
  watchChecks(draft, all);
}

/** Moves one pull request as far as the facts allow. It is pure, and deciding again on its result changes nothing. */
export function decide(snapshot: Snapshot, now: number): Decision {
  const { facts } = snapshot;
  const draft = { ...beginDraft(snapshot, now), facts };
  noteRevision(draft, facts);
  notePush(draft);
  expireLeases(draft, snapshot.heartbeats);
  if (facts.state === "open") {
    draft.record.ending = null;
    resumeHolds(draft, facts.number);
  }
  correctAnswers(draft);
  handleCommands(draft);
  advanceApplies(draft);
  if (facts.limits.planOnly) enterPlanOnly(draft, facts.number);
  if (facts.state === "open") keepPlanned(draft);
  else endPullRequest(draft);
  dropUnusedValues(draft.record);
  forgetAnsweredCommands(draft.record);
  noteMarker(draft);
  return conclude(draft);
}
