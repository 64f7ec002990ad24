import type { DriftRecord } from "../../domain/drift/record.ts";
import { isRunning, poolOf, type Run } from "../../domain/runs/run.ts";
import { DEFAULT_POOL } from "../../domain/stacks/stack.ts";
import { subjectKey, type Subject, type DriftSubject } from "../../domain/subjects/subject.ts";
import type { Services } from "../services.ts";
import { lastFound, type RunFields } from "../../domain/subjects/shared-fields.ts";

export const FIRST_PLAN_PRIORITY = 3;
/** After every run of a pull request, however many plans it has. */
const LAST_PRIORITY = 2_000_000;

/**
 * Applies go before discoveries and readings, and those before plans.
 * A pull request's hundredth plan waits for every other's first. Returns the pools that have runs waiting and no worker.
 */
export async function offerRuns({ runs }: Services, subject: Subject, record: RunFields): Promise<string[]> {
  const now = Date.now();
  const due = record.runs.filter((run) => run.phase === "queued" && run.notBefore <= now);
  return runs.offer(
    due.map(({ id, task }, position) => ({
      ticket: { v: 1, subject: subjectKey(subject), runId: id },
      pool: poolOf(task),
      priority: { apply: 1, discover: 2, read: 2, inspect: 2, probe: 2, plan: FIRST_PLAN_PRIORITY + position }[
        task.kind
      ],
    })),
  );
}

/** Checks share a pool's spare slots. The one discovery that an operator waits for needs no turn. */
export async function offerChecks(
  { runs, settings }: Services,
  subject: DriftSubject,
  record: DriftRecord,
): Promise<void> {
  const key = subjectKey(subject);
  const now = Date.now();
  const awaited = ({ task }: Run): boolean => task.kind === "discover" && record.asked;
  const ready = [
    ...record.runs.filter(isRunning),
    ...record.runs.filter(({ phase, notBefore }) => phase === "queued" && notBefore <= now),
  ];
  const admitted = new Set(ready.filter(awaited).map(({ id }) => id));
  // Also the pools with no run left, whose slots are given back.
  const pools = [DEFAULT_POOL, ...(lastFound(record)?.stacks ?? []).map(({ rules }) => rules.pools.plan)];
  for (const pool of new Set([...pools, ...ready.map(({ task }) => poolOf(task))])) {
    const ids = ready.filter((run) => poolOf(run.task) === pool && !awaited(run)).map(({ id }) => id);
    for (const id of await runs.takeSpareSlots(pool, key, ids, 3 * settings.leaseMs)) admitted.add(id);
  }
  await runs.offer(
    ready
      .filter(({ id, phase }) => phase === "queued" && admitted.has(id))
      .map(({ id, task }) => ({
        ticket: { v: 1, subject: key, runId: id },
        pool: poolOf(task),
        priority: LAST_PRIORITY,
      })),
  );
}
