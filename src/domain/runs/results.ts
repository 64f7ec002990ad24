import { toMessage } from "../blockers/blocker.ts";
import { editEntry, forgetRun, type Draft, asDraftOf, isDraftOf } from "../subjects/draft.ts";
import type { Outcome, OutcomeOf } from "./outcome.ts";
import type { Run, TaskOf } from "./run.ts";
import { acceptApplyResult } from "../applies/apply-results.ts";
import { storeInspection } from "../states/inspections.ts";
import { storePlan } from "../plans/store-plan.ts";
import { storeVerdict } from "../rollouts/probes.ts";
import { storeOutputsRun } from "../layers/request-outputs.ts";
import { reusePlans } from "../plans/reuse.ts";
import { acceptFailure } from "./retries.ts";
import type { SubjectKind } from "../subjects/subject.ts";
import { revisionOf } from "../subjects/subject-record.ts";

function storeDiscovery(draft: Draft<SubjectKind>, task: TaskOf<"discover">, outcome: OutcomeOf<"discovered">): void {
  const { request, revision } = task;
  draft.record.discovery = { request, revision, result: { kind: "found", found: outcome.discovery } };
  if (isDraftOf(draft, "pull") && revision === revisionOf(draft.record))
    reusePlans(draft, outcome.discovery, outcome.untouched ?? []);
}

/** Stores what a run's worker reported. An outcome that does not fit the kind of run counts as its failure. */
export function acceptResult(draft: Draft<SubjectKind>, run: Run, outcome: Outcome): void {
  const { task } = run;
  forgetRun(draft, run);
  const blockers =
    outcome.kind === "lacks-outputs"
      ? [toMessage({ code: "lacks-outputs", dependencies: outcome.dependencies })]
      : undefined;
  switch (task.kind) {
    case "discover":
      if (outcome.kind === "discovered") return storeDiscovery(draft, task, outcome);
      break;
    case "plan": {
      const planning = asDraftOf(draft, "pull", "drift");
      if (outcome.kind === "planned") return storePlan(planning, run, task, outcome);
      if (blockers === undefined) break;
      editEntry(planning, task.stack.state).halt = { kind: "lacks-outputs", binding: task.binding, blockers };
      return;
    }
    case "read": {
      const planning = asDraftOf(draft, "pull", "drift");
      if (outcome.kind === "read") return storeOutputsRun(planning, task, outcome);
      if (blockers !== undefined) return storeOutputsRun(planning, task, { passing: true, blockers });
      break;
    }
    case "inspect": {
      const pull = asDraftOf(draft, "pull");
      if (outcome.kind === "inspected") return storeInspection(pull, task, { kind: "seen", facts: outcome.state });
      if (blockers !== undefined) return storeInspection(pull, task, { kind: "failed", blockers });
      break;
    }
    case "probe": {
      const pull = asDraftOf(draft, "pull");
      if (outcome.kind === "probed") return storeVerdict(pull, run.id, task, outcome.results);
      if (blockers !== undefined) return storeVerdict(pull, run.id, task, [], blockers);
      break;
    }
    case "apply":
      return acceptApplyResult(asDraftOf(draft, "pull"), run, task, outcome);
  }
  acceptFailure(draft, run, outcome);
}
