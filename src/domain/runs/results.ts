import { acceptApplyResult } from "../applies/apply-results.ts";
import { toMessage } from "../blockers/blocker.ts";
import { storeOutputsRun } from "../layers/request-outputs.ts";
import { reusePlans } from "../plans/reuse.ts";
import { storePlan } from "../plans/store-plan.ts";
import { storeVerdict } from "../rollouts/probes.ts";
import { boundedDiscovery } from "../stacks/operator-limits.ts";
import { storeInspection } from "../states/inspections.ts";
import { editEntry, forgetRun, type Draft, asDraftOf, isDraftOf } from "../subjects/draft.ts";
import type { SubjectKind } from "../subjects/subject.ts";
import { revisionOf, type PlanningKind } from "../subjects/subject-record.ts";
import type { Outcome, OutcomeOf } from "./outcome.ts";
import { acceptFailure } from "./retries.ts";
import type { Run, TaskOf } from "./run.ts";

function storeDiscovery(draft: Draft<SubjectKind>, task: TaskOf<"discover">, outcome: OutcomeOf<"discovered">): void {
  const { request, revision } = task;
  const found = boundedDiscovery(outcome.discovery, request.limits);
  draft.record.discovery = { request, revision, result: { kind: "found", found } };
  if (isDraftOf(draft, "pull") && revision === revisionOf(draft.record))
    reusePlans(draft, found, outcome.untouched ?? []);
}

/** Stores what a run's worker reported. An outcome that does not fit the kind of run counts as its failure. */
export function acceptResult(draft: Draft<SubjectKind>, run: Run, outcome: Outcome): void {
  const { task } = run;
  forgetRun(draft, run);
  const pull = (): Draft => asDraftOf(draft, "pull");
  const planning = (): Draft<PlanningKind> => asDraftOf(draft, "pull", "drift");
  if (task.kind === "apply") return acceptApplyResult(pull(), run, task, outcome);
  if (task.kind === "discover" && outcome.kind === "discovered") return storeDiscovery(draft, task, outcome);
  if (task.kind === "plan" && outcome.kind === "planned") return storePlan(planning(), run, task, outcome);
  if (task.kind === "read" && outcome.kind === "read") return storeOutputsRun(planning(), task, outcome);
  if (task.kind === "probe" && outcome.kind === "probed") return storeVerdict(pull(), run.id, task, outcome.results);
  if (task.kind === "inspect" && outcome.kind === "inspected")
    return storeInspection(pull(), task, { kind: "seen", facts: outcome.state });
  if (task.kind === "discover" || outcome.kind !== "lacks-outputs") return acceptFailure(draft, run, outcome);

  const blockers = [toMessage({ code: "lacks-outputs", dependencies: outcome.dependencies })];
  if (task.kind === "read") return storeOutputsRun(planning(), task, { passing: true, blockers });
  if (task.kind === "probe") return storeVerdict(pull(), run.id, task, [], blockers);
  if (task.kind === "inspect") return storeInspection(pull(), task, { kind: "failed", blockers });
  editEntry(planning(), task.stack.state).halt = { kind: "lacks-outputs", binding: task.binding, blockers };
}
