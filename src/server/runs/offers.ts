import type { DriftRecord } from "../../domain/drift/record.ts";
import { isRunning, poolOf, type Run } from "../../domain/runs/run.ts";
import { DEFAULT_POOL } from "../../domain/stacks/pool.ts";
import { lastFound, type RunFields } from "../../domain/subjects/shared-fields.ts";
import { subjectKey, type Subject, type DriftSubject, type BaseSubject } from "../../domain/subjects/subject.ts";
import { MERGES_LANE } from "../../protocol/queue/pools.ts";
import type { Ticket } from "../../protocol/runs/messages.ts";
import { takeSpareSlots } from "../queue/spare-slots.ts";
import type { Services } from "../services.ts";

/** Puts tickets for queued runs on the workers' queues. A ticket that is offered twice is claimed once. */

export const FIRST_PLAN_PRIORITY = 3;
/** After every run of a pull request, however many plans it has. */
const LAST_PRIORITY = 2_000_000;

/** Lower goes first. A pull request's hundredth plan waits for every other pull request's first. */
function priorityOf({ task }: Run, position: number): number {
  return task.kind === "plan" ? FIRST_PLAN_PRIORITY + position : task.kind === "apply" ? 1 : 2;
}

function dueRuns({ runs }: RunFields): Run[] {
  const now = Date.now();
  return runs.filter(({ phase, notBefore }) => phase === "queued" && notBefore <= now);
}

function ticketOf(subject: Subject, { id }: Run): Ticket {
  return { v: 1, subject: subjectKey(subject), runId: id };
}

/** Returns the pools that have runs waiting and no worker. */
export function offerRuns({ runs }: Services, subject: Subject, record: RunFields): Promise<string[]> {
  return runs.offer(
    dueRuns(record).map((run, position) => ({
      ticket: ticketOf(subject, run),
      pool: poolOf(run.task),
      priority: priorityOf(run, position),
    })),
  );
}

/** Green checks wait for a move's discovery, so it has a queue of its own, where no plan is ahead of it. */
export async function offerBaseRuns({ runs }: Services, subject: BaseSubject, record: RunFields): Promise<void> {
  await runs.offer(dueRuns(record).map((run) => ({ ticket: ticketOf(subject, run), pool: MERGES_LANE, priority: 1 })));
}

/** Drift checks use only a pool's spare slots. A discovery that an operator is waiting for needs no such slot. */
export async function offerDriftRuns(
  { runs, settings, database }: Services,
  subject: DriftSubject,
  record: DriftRecord,
): Promise<void> {
  const awaited = ({ task }: Run): boolean => task.kind === "discover" && record.asked;
  const due = dueRuns(record);
  const ready = [...record.runs.filter(isRunning), ...due];
  const admitted = new Set(ready.filter(awaited).map(({ id }) => id));
  // Also the pools with no run left, whose slots are given back.
  const pools = [DEFAULT_POOL, ...(lastFound(record)?.stacks ?? []).map(({ rules }) => rules.pools.plan)];
  for (const pool of new Set([...pools, ...ready.map(({ task }) => poolOf(task))])) {
    const ids = ready.filter((run) => poolOf(run.task) === pool && !awaited(run)).map(({ id }) => id);
    const size = { name: pool, slots: await runs.slots(pool) };
    for (const id of await takeSpareSlots(database, size, subjectKey(subject), ids, 3 * settings.leaseMs))
      admitted.add(id);
  }
  await runs.offer(
    due
      .filter(({ id }) => admitted.has(id))
      .map((run) => ({ ticket: ticketOf(subject, run), pool: poolOf(run.task), priority: LAST_PRIORITY })),
  );
}

/** For queues that may have lost tickets. It asks GitHub nothing. Returns the subjects that wait for a pool with no worker. */
export async function offerEveryRun(services: Services): Promise<Subject[]> {
  const { records, activity } = services.store;
  const subjects = new Map((await activity.runs(Date.now())).map(({ subject }) => [subjectKey(subject), subject]));
  const unserved: Subject[] = [];
  for (const subject of subjects.values()) {
    if (subject.kind === "drift") await offerDriftRuns(services, subject, await records.record(subject));
    else if (subject.kind === "base") await offerBaseRuns(services, subject, await records.record(subject));
    else if ((await offerRuns(services, subject, await records.record(subject))).length > 0) unserved.push(subject);
  }
  return unserved;
}
