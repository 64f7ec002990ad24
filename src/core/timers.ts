import { entryOf, lastFound, type Docket } from "./docket.ts";
import { expiresAt } from "./standing.ts";

/** When a docket next needs a look though nothing wakes it: to watch its workers, retry a run or replace a plan. */
export function nextLook(docket: Docket, leaseMs: number, now: number): number | undefined {
  const runs = docket.runs
    .filter((run) => run.phase !== "lost")
    .map((run) => (run.notBefore > now ? run.notBefore : (run.silentSince ?? now) + leaseMs));
  const waiting = docket.commands.some(({ progress }) => progress.kind === "pending" || progress.kind === "applying");
  const expiries = (lastFound(docket)?.stacks ?? []).flatMap((stack) => {
    const { plan } = entryOf(docket, stack.state);
    return plan === null || plan.retired || plan.preview || expiresAt(stack, plan) <= now ? [] : expiresAt(stack, plan);
  });
  const soonest = [...runs, ...expiries].reduce(
    (first, time) => Math.min(first, time),
    waiting ? now + leaseMs : Infinity,
  );
  return soonest === Infinity ? undefined : soonest;
}
