import type { Blocker } from "../blockers/blocker.ts";
import type { Run } from "./run.ts";
import { DEFAULT_POOL } from "../stacks/stack.ts";
import { code } from "../text/text.ts";

/** One or two failed attempts are not worth an edit. */
const ATTEMPTS_BEFORE_TELLING = 4;

function noWorker(pool: string): Blocker {
  const command = code(pool === DEFAULT_POOL ? "planlock worker" : `planlock worker --pool ${pool}`);
  const otherwise = pool === DEFAULT_POOL ? "" : " If the name is wrong, correct `pool` on the default branch.";
  return {
    code: "no-worker",
    summary: `Runs are waiting for the pool ${code(pool)}, which has no worker.`,
    remedy: `They start when an operator runs ${command}, with the server's \`PLANLOCK_KEY\` and \`PLANLOCK_URL\`.${otherwise}`,
  };
}

function beingRetried({ attempt, setback }: Run): Blocker[] {
  if (setback === null || attempt < ATTEMPTS_BEFORE_TELLING) return [];
  return [
    {
      code: "retrying",
      summary: setback,
      remedy: "It is being tried again by itself; the worker's log has the details. `/cancel` stops that.",
    },
  ];
}

/** Why runs are not getting anywhere. These pass by themselves, and refuse nothing. */
export function delays(runs: readonly Run[], unservedPools: readonly string[]): Blocker[] {
  return [...unservedPools.map(noWorker), ...runs.flatMap(beingRetried)];
}
