import { setTimeout as sleep } from "node:timers/promises";
import { latestOfPull } from "../../domain/github-lag/announcements.ts";
import { entryOf } from "../../domain/plans/entry.ts";
import type { PullFacts } from "../../domain/pulls/facts.ts";
import { lookups } from "../../domain/pulls/lookups.ts";
import type { PullRequestRecord } from "../../domain/pulls/pull-request-record.ts";
import { claim, isTooLateToStart, start, type PullPosition } from "../../domain/runs/claims.ts";
import { logFields } from "../../domain/runs/log-fields.ts";
import { poolOf, type Run } from "../../domain/runs/run.ts";
import type { PullSubject } from "../../domain/subjects/subject.ts";
import { baseRefOf } from "../../domain/subjects/subject-record.ts";
import { denial, type Denial } from "../../protocol/runs/denials.ts";
import type { ClaimReply, HeartbeatReply, Lease, StartReply } from "../../protocol/runs/messages.ts";
import { ensureChecked, requireKnown } from "../backup/check.ts";
import { GitHubLagging } from "../github/client/failures.ts";
import { readPull } from "../github/reads/pulls.ts";
import { listComments } from "../publish/comments.ts";
import { markStart, saveStamp } from "../publish/marker.ts";
import { catchUpDelay, currentFacts } from "../reconcile/catch-up.ts";
import type { Services, RepoServices } from "../services.ts";
import type { Lists } from "../store/recent-reads.ts";
import { transact, transactRun } from "../transact.ts";
import type { Worker } from "../worker-tokens/worker.ts";
import { grantFor } from "./job.ts";
import { claimedRun, isRevoked, locate } from "./leased-run.ts";
import { moduleAccess } from "./modules.ts";
import { writeReceipt } from "./receipts.ts";

/**
 * The server's side of a run's claim, heartbeats and start. Each is safe to repeat: after a fault the worker asks
 * again.
 */

const MAX_HEARTBEAT_MS = 2000;
/** Well within the time that a worker waits for an answer. */
const MAX_START_WAIT_MS = 6000;
/** For an apply that its `timeout` has interrupted, to save its state and report. */
const WIND_DOWN_MS = 15 * 60_000;

/** Whether the run would be the first to execute the head's code for its stack, or is an apply. */
function needsFreshRead({ task }: Run, record: PullRequestRecord): boolean {
  if (task.kind !== "plan") return task.kind !== "discover";
  return entryOf(record, task.stack.state).plan?.binding.revision !== record.revision?.serial;
}

/**
 * Where the pull request is now, so that a push or a close stops queued work even when its webhook is lost. An
 * announcement takes the place of a read that lags it, or that the run can do without.
 */
async function pullPosition(
  { store, github }: RepoServices,
  subject: PullSubject,
  run: Run,
  record: PullRequestRecord,
): Promise<{ pull: PullPosition | undefined; headRef: string | null }> {
  const position = (await store.verdicts.read(subject))?.position;
  const spared = !needsFreshRead(run, record) && (position !== undefined || run.task.kind === "discover");
  const read = spared ? undefined : await readPull(github, subject.number);
  const announcements = await store.announcements.about(subject.repositoryId, subject.number, []);
  return {
    pull: latestOfPull(read, announcements, record, Date.now()),
    headRef: (read ?? position)?.headRef ?? null,
  };
}

export async function claimRun(services: Services, lease: Lease, worker: Worker): Promise<ClaimReply | Denial> {
  const { store, app, settings } = services;
  if (worker.kind === "earlier-release") return { kind: "dropped" };
  if (worker.revoked) return denial("revoked-token");
  const located = await locate(services, lease);
  if (located?.admitted === undefined) return { kind: "dropped" };
  const { subject, admitted, run } = located;
  if (poolOf(run.task) !== worker.pool) {
    const about = { ...logFields(admitted.github.repository, lease.ticket.subject), runId: run.id, tokenId: worker.id };
    services.log.warn(about, "A claim for another pool's run was refused. Some worker may have been taken over.");
    return denial("not-yours");
  }
  const claimant = { ...located.claimant, tokenId: worker.id };
  const around = await store.records.aroundRun(subject, run);
  const { pull, headRef: head } =
    subject.kind === "pull" && around.kind === "pull"
      ? await pullPosition(admitted, subject, run, around)
      : { pull: undefined, headRef: null };
  const attempt = { retried: run.attempt > 1 };
  const remote = await app.remote(admitted.github.repository, attempt);
  const modules = await moduleAccess(admitted, lease.ticket, attempt);
  const { task, record, repoRecord } = await transactRun(
    services,
    subject,
    run,
    (records) => claim(records, claimant, pull, Date.now()),
    async ({ heartbeats, schedule }, result) => {
      if (result.task !== undefined) await heartbeats.beat(claimant.runId);
      await schedule.makeDue([subject], result.task === undefined ? 0 : settings.leaseMs);
    },
  );
  if (task === undefined) return { kind: "dropped" };
  const [base, { database }] = [baseRefOf(record), settings];
  return {
    kind: "granted",
    ...grantFor(services, subject.repositoryId, { id: run.id, task }, record, repoRecord),
    remote: { ...remote, ...(base !== undefined && { branches: { base, head } }) },
    modules,
    withheld: task.kind === "discover" ? [] : await store.runResults.withheld(subject.repositoryId, task.stack),
    heartbeatMs: Math.min(MAX_HEARTBEAT_MS, Math.ceil(settings.leaseMs / 4)),
    receipt: writeReceipt(settings.keys, lease, task, worker.id),
    ...(database.kind === "postgres" && { database: { host: database.host, port: database.port } }),
  };
}

/** An apply that has started is let finish, but a revoked token cannot keep its state held as running for ever. */
function outlastsRevocation({ task, startedAt }: Run, now: number): boolean {
  return (
    task.kind === "apply" && startedAt !== undefined && now < startedAt + task.stack.settings.timeoutMs + WIND_DOWN_MS
  );
}

export async function hearFromRun(services: Services, lease: Lease, worker: Worker): Promise<HeartbeatReply> {
  const located = await claimedRun(services, worker, lease);
  if (located === undefined) return { kind: "forgotten" };
  if (isRevoked(worker) && !outlastsRevocation(located.run, Date.now())) return { kind: "forgotten" };
  await services.store.heartbeats.beat(located.run.id);
  return { kind: located.run.cancelled ? "cancelled" : "wanted" };
}

async function factsForStart(services: RepoServices, pull: number, record: PullRequestRecord): Promise<PullFacts> {
  for (const began = Date.now(); ;) {
    try {
      return await currentFacts(services, pull, lookups(record));
    } catch (error) {
      if (!(error instanceof GitHubLagging) || Date.now() - began > MAX_START_WAIT_MS) throw error;
      await sleep(catchUpDelay(Date.now() - began));
    }
  }
}

export async function startRun(services: Services, lease: Lease, worker: Worker): Promise<StartReply> {
  const located = await claimedRun(services, worker, lease);
  if (located?.admitted === undefined) return { kind: "dropped" };
  const { subject, admitted, claimant } = located;
  if (subject.kind !== "pull") return { kind: "dropped" };
  // If an earlier answer was lost, the apply counts as started, and the worker has to report that it changed nothing.
  if (isRevoked(worker)) return { kind: located.run.phase === "claimed" ? "dropped" : "too-late" };
  if (isTooLateToStart(located.run, Date.now())) return { kind: "too-late" };
  await ensureChecked(admitted);
  const record = await services.store.records.record(subject);
  const lists: Lists = { checks: new Map() };
  const [facts, { listed }] = await Promise.all([
    factsForStart(admitted, subject.number, record),
    listComments(admitted, subject.number, lists),
  ]);
  await requireKnown(admitted, subject.number, record, listed);
  const inbox = await services.store.inbox.read(subject);
  const { started } = await transact(
    services,
    subject,
    (records) => ({ ...start({ ...records, facts, inbox }, claimant, Date.now()), before: records.record }),
    async (inside, result) => {
      await saveStamp(inside, subject, result.before, result.record);
      await inside.schedule.makeDue(result.started ? [] : [subject]);
    },
  );
  if (started) await markStart(admitted, subject, claimant.runId, lists);
  return { kind: started ? "started" : "dropped" };
}
