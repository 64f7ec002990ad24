import type { Blocker } from "../blocker.ts";
import { DEFAULT_POOL } from "../stack.ts";
import { code } from "../text.ts";

export function noWorker(pool: string): Blocker {
  const command = code(pool === DEFAULT_POOL ? "planlock worker" : `planlock worker --pool ${pool}`);
  const otherwise = pool === DEFAULT_POOL ? "" : " If the name is wrong, correct `pool` on the default branch.";
  return {
    code: "no-worker",
    summary: `Runs are waiting for the pool ${code(pool)}, which has no worker.`,
    remedy: `They start when an operator runs ${command}.${otherwise}`,
  };
}
