import type { Blocker } from "../blockers/blocker.ts";
import type { Run } from "./run.ts";

/** One or two failed attempts are not worth an edit. */
const ATTEMPTS_BEFORE_TELLING = 4;

function beingRetried({ attempt, setback }: Run): Blocker[] {
  if (setback === null || attempt < ATTEMPTS_BEFORE_TELLING) return [];
  return [{ code: "retrying", cause: setback }];
}

/** Why runs are delayed. These end by themselves, and refuse nothing. */
export function delays(runs: readonly Run[], unservedPools: readonly string[]): Blocker[] {
  return [...unservedPools.map((pool): Blocker => ({ code: "no-worker", pool })), ...runs.flatMap(beingRetried)];
}
