import { editEntry, forgetRun, type Draft } from "../subjects/draft.ts";
import type { Outcome } from "./outcome.ts";
import { lacksOutputs } from "../blockers/run-failures.ts";
import type { Run } from "./run.ts";
import { acceptApplyResult } from "../applies/apply-results.ts";
import { storeInspection } from "../states/inspections.ts";
import { storePlan } from "../plans/store-plan.ts";
import { storeVerdict } from "../rollouts/probes.ts";
import { storeOutputsRun } from "../layers/request-outputs.ts";
import { reusePlans } from "../plans/reuse.ts";
import { acceptFailure } from "./retries.ts";

export function acceptResult(draft: Draft, run: Run, outcome: Outcome): void {
  const { task } = run;
  forgetRun(draft, run);
  if (task.kind === "apply") return acceptApplyResult(draft, run, task, outcome);
  if ("values" in outcome) Object.assign(draft.record.values, outcome.values);
  if (task.kind === "plan" && outcome.kind === "planned") return storePlan(draft, run, task, outcome.summary);
  if (task.kind === "read" && outcome.kind === "read") return storeOutputsRun(draft, task, outcome);
  if (task.kind === "inspect" && outcome.kind === "inspected")
    return storeInspection(draft, task, { kind: "seen", facts: outcome.state });
  if (task.kind === "probe" && outcome.kind === "probed") return storeVerdict(draft, run.id, task, outcome.results);
  if (task.kind !== "discover" && outcome.kind === "lacks-outputs") {
    const blockers = [lacksOutputs(outcome.dependencies)];
    if (task.kind === "probe") return storeVerdict(draft, run.id, task, [], blockers);
    if (task.kind === "inspect") return storeInspection(draft, task, { kind: "failed", blockers });
    if (task.kind === "read") return storeOutputsRun(draft, task, { passing: true, blockers });
    editEntry(draft, task.stack.state).halt = { kind: outcome.kind, binding: task.binding, blockers };
    return;
  }
  if (task.kind !== "discover" || outcome.kind !== "discovered") return acceptFailure(draft, run, outcome);
  const result = { kind: "found", found: outcome.discovery } as const;
  draft.record.discovery = { request: task.request, revision: task.revision, result };
  if (task.revision === draft.record.revision?.serial) reusePlans(draft, outcome.discovery, outcome.untouched ?? []);
}
