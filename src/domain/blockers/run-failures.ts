import type { Blocker } from "./blocker.ts";
import type { UnsavedState } from "../states/lineage.ts";
import type { ProbeResult } from "../rollouts/rollout.ts";
import { typed } from "../commands/syntax.ts";
import { code, plural, shorten, some } from "../text/text.ts";

/** What people are told after a run went wrong. */

export function readTheLog(runId: string): string {
  return `An operator can read the details with ${code(`planlock logs ${runId}`)}.`;
}

export function failedPlan(stackId: string, runId: string): Blocker {
  return {
    code: "plan-failed",
    summary: "The plan failed.",
    remedy: `Once the cause is fixed, comment ${typed("plan", stackId)}; a push plans again by itself. ${readTheLog(runId)}`,
  };
}

export function unstartedApply(runId: string): Blocker {
  return {
    code: "apply-not-started",
    summary: "The apply did not start, and its plan is still good.",
    remedy: `Once the cause is fixed, comment \`/apply\` again. ${readTheLog(runId)}`,
  };
}

export function failedApply(stackId: string, runId: string): Blocker {
  return {
    code: "apply-failed",
    summary: "The apply failed.",
    remedy: `Push a fix or comment ${typed("plan", stackId)} to see what is left to do; the new plan needs a new approval. ${readTheLog(runId)}`,
  };
}

export function unsavedState(stackId: string, { runId, kept }: UnsavedState): Blocker {
  const accept = `a maintainer comments ${typed("accept-state", stackId)}`;
  const refused = "An apply could not write its state to the backend, so a plan would make its changes a second time.";
  if (runId === null || !kept) {
    return {
      code: "state-not-saved",
      summary: `${refused} That state is lost.`,
      remedy: `Unlock the backend, and import or delete what the apply made. Then ${accept}.${runId === null ? "" : ` ${readTheLog(runId)}`}`,
    };
  }
  return {
    code: "state-not-saved",
    summary: `${refused} Planlock has kept that state.`,
    remedy: `An operator should fetch it with ${code(`planlock errored-state ${runId} errored.tfstate`)}, unlock the backend and \`state push\` it. Then comment ${typed("plan", stackId)}. To go on without it, ${accept}.`,
  };
}

export function unknownApply(cause: string, stackId: string, runId: string | null): Blocker[] {
  const steps = [
    "To recover: (1) make sure that the apply is no longer running;",
    "(2) if the backend is still locked, run `force-unlock`;",
    "(3) look for resources that were made but are not in the state, and import or delete them;",
    `(4) comment ${typed("plan", stackId)}, have the new plan approved, and \`/apply\` it.`,
    ...(runId === null
      ? []
      : [
          `If the worker left a log or an unsaved state, ${code(`planlock logs ${runId}`)} and ${code(`planlock errored-state ${runId} FILE`)} fetch them.`,
        ]),
  ];
  return [
    {
      code: "apply-unknown",
      summary: `${cause} Its outcome is unknown, and it will not be run again.`,
      remedy: steps.join(" "),
    },
  ];
}

export const CANCELLED: Blocker = {
  code: "cancelled",
  summary: "It was cancelled.",
  remedy: "Comment `/plan` to plan again.",
};

export const NO_PREVIEW: Blocker = {
  code: "no-preview",
  summary: "Its preview failed, as one may while outputs are missing.",
  remedy: "If the fault is its own, the real plan will show it.",
};

/** `dependencies` are the directories of Terragrunt units. */
export function lacksOutputs(dependencies: readonly string[]): Blocker {
  return {
    code: "lacks-outputs",
    summary: `It waits for outputs that ${some(dependencies)} lacks. Mock outputs are never applied.`,
    remedy: `Add them there, or comment ${typed("plan", ...dependencies.slice(0, 5))} if they only need applying. This stack is planned by itself after that apply.`,
  };
}

export function failedOutputsRun(stackId: string, runId: string): Blocker {
  return {
    code: "reading-failed",
    summary: `The outputs of ${code(stackId)} could not be read.`,
    remedy: `Comment \`/plan\` to try again. ${readTheLog(runId)}`,
  };
}

export function failedInspection(stackId: string, runId: string): Blocker {
  return {
    code: "inspection-failed",
    summary: `The state of ${code(stackId)} could not be read, so Planlock cannot tell whether a state has only moved.`,
    remedy: `Comment \`/plan\` to try again, or have a maintainer \`/abandon\` the removed stack. ${readTheLog(runId)}`,
  };
}

export function failedProbe(stackId: string, runId: string, { url, attempts, seen }: ProbeResult): Blocker {
  return {
    code: "probe-failed",
    summary: `The probe of ${code(shorten(url, 300))} failed${attempts > 1 ? ` in ${plural(attempts, "attempt")}` : ""}: ${seen}`,
    remedy: `Comment ${typed("probe", stackId)} to try it again, or push a fix to the stack. \`probes\` itself changes only by a pull request of its own. ${readTheLog(runId)}`,
  };
}
