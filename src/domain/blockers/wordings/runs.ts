import type { ProbeResult } from "../../rollouts/rollout.ts";
import { DEFAULT_POOL } from "../../stacks/pool.ts";
import { code, plural, shorten } from "../../text/text.ts";
import { typed } from "../../text/typed-command.ts";
import { BLOCKED, PROBLEM, wording, remediedByApply } from "../wording.ts";

export function readTheLog(runId: string): string {
  return `An operator can read the details with ${code(`planlock logs ${runId}`)}.`;
}

export interface FailedRun {
  stack: string;
  runId: string;
}

type LostRun = { id: string; cause: string };

const CANCELLED = {
  planning: { summary: "It was cancelled.", remedy: "Comment `/plan` to plan again." },
  command: { summary: "It was cancelled.", remedy: "Give the command again if it is still meant." },
  probes: { summary: "Its probes were cancelled.", remedy: "Comment `/probe` to run them again." },
  "late-apply": { summary: "A later `/cancel` took it back.", remedy: "Comment `/apply` again." },
};

export const RUNS = {
  "discovery-failed": PROBLEM,
  "plan-error": PROBLEM,
  "apply-error": PROBLEM,
  "probe-error": PROBLEM,
  "inspection-error": PROBLEM,
  "reading-error": PROBLEM,
  "plan-failed": wording(BLOCKED, ({ stack, runId }: FailedRun) => ({
    summary: "The plan failed.",
    remedy: `Once the cause is fixed, comment ${typed("plan", stack)}; a push plans again by itself. ${readTheLog(runId)}`,
  })),
  "plan-unusable": wording(BLOCKED, ({ cause }: { cause: string }) => ({
    summary: cause,
    remedy: "It is being planned again. Read the new plan, then comment `/apply` again.",
  })),
  "apply-not-started": wording(BLOCKED, ({ runId }: { runId: string }) => ({
    summary: "The apply did not start, and its plan is still good.",
    remedy: `Once the cause is fixed, comment \`/apply\` again. ${readTheLog(runId)}`,
  })),
  "apply-failed": wording(BLOCKED, ({ stack, runId }: FailedRun) => ({
    summary: "The apply failed.",
    remedy: `Push a fix or comment ${typed("plan", stack)} to see what is left to do; the new plan needs a new approval. ${readTheLog(runId)}`,
  })),
  /** `run` is null when the records of it were lost. */
  "apply-unknown": remediedByApply(BLOCKED, ({ stack, run }: { stack: string; run: LostRun | null }) => ({
    summary: `${run?.cause ?? "Planlock's records were lost while an apply may have been running."} Its outcome is unknown, and it will not be run again.`,
    remedy: [
      "To recover: (1) make sure that the apply is no longer running;",
      "(2) if the backend is still locked, run `force-unlock`;",
      "(3) look for resources that were made but are not in the state, and import or delete them;",
      `(4) comment ${typed("plan", stack)}, have the new plan approved, and \`/apply\` it.`,
      ...(run === null
        ? []
        : [
            `If the worker left a log or an unsaved state, ${code(`planlock logs ${run.id}`)} and ${code(`planlock errored-state ${run.id} FILE`)} fetch them.`,
          ]),
    ].join(" "),
  })),
  "records-restored": wording(BLOCKED, () => ({
    summary: "Planlock's database has gone back to an earlier moment, and lacks what became of this apply.",
    remedy: "It will not be run again. The summary comment shows where the stack stands now.",
  })),
  "reading-failed": wording(BLOCKED, ({ stack, runId }: FailedRun) => ({
    summary: `The outputs of ${code(stack)} could not be read.`,
    remedy: `Comment \`/plan\` to try again. ${readTheLog(runId)}`,
  })),
  "inspection-failed": wording(BLOCKED, ({ stack, runId }: FailedRun) => ({
    summary: `The state of ${code(stack)} could not be read, so Planlock cannot tell whether a state has only moved.`,
    remedy: `Comment \`/plan\` to try again, or have a maintainer \`/abandon\` the removed stack. ${readTheLog(runId)}`,
  })),
  "probe-failed": wording(BLOCKED, ({ stack, runId, url, attempts, seen }: FailedRun & ProbeResult) => ({
    summary: `The probe of ${code(shorten(url, 300))} failed${attempts > 1 ? ` in ${plural(attempts, "attempt")}` : ""}: ${seen}`,
    remedy: `Comment ${typed("probe", stack)} to try it again, or push a fix to the stack. \`probes\` itself changes only by a pull request of its own. ${readTheLog(runId)}`,
  })),
  cancelled: wording(BLOCKED, ({ what }: { what: keyof typeof CANCELLED }) => CANCELLED[what]),
  "no-worker": wording(BLOCKED, ({ pool }: { pool: string }) => {
    const command = code(pool === DEFAULT_POOL ? "planlock worker" : `planlock worker --pool ${pool}`);
    const otherwise = pool === DEFAULT_POOL ? "" : " If the name is wrong, correct `pool` on the default branch.";
    return {
      summary: `Runs are waiting for the pool ${code(pool)}, which has no worker.`,
      remedy: `They start when an operator runs ${command}, with a \`PLANLOCK_WORKER_TOKEN\` for that pool.${otherwise}`,
    };
  }),
  retrying: wording(BLOCKED, ({ cause }: { cause: string }) => ({
    summary: cause,
    remedy: "It is being tried again by itself; the worker's log has the details. `/cancel` stops that.",
  })),
};
