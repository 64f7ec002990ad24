import { claim, report, start, type Claimant } from "../core/claims.ts";
import { lastFound, type Docket } from "../core/docket.ts";
import { reported } from "../core/journal.ts";
import { lookups } from "../core/lookups.ts";
import type { Outcome } from "../core/outcome.ts";
import type { Run, Task } from "../core/run.ts";
import { parseSubject, type Subject } from "../core/subject.ts";
import { versionOf } from "../core/versions.ts";
import type { RepositoryApi } from "../github/app.ts";
import { readFacts, readPull } from "../github/pulls.ts";
import type { ClaimReply, Given, HeartbeatReply, Job, Lease, Report, StartReply } from "../protocol/runs.ts";
import { journalWrites } from "../store/journal.ts";
import type { Write } from "../store/keys.ts";
import { wakeWrite } from "../store/schedule.ts";
import { moduleAccess } from "./modules.ts";
import { admit, logAbout, type Services } from "./services.ts";
import { transact } from "./transact.ts";

/** The server's side of a run. Each step is safe to repeat, and a fault in it makes the worker ask again. */

const MAX_HEARTBEAT_MS = 2000;

interface Located {
  subject: Subject;
  /** Absent for a repository that has left the operator's list. What it has running may still report. */
  github: RepositoryApi | undefined;
  run: Run;
  claimant: Claimant;
  people: ReturnType<typeof lookups>;
}

/** Finds nothing when the run was dropped or belongs to another worker, and then costs no request to GitHub. */
async function locate(services: Services, { ticket, lease }: Lease): Promise<Located | undefined> {
  const { store } = services;
  const subject = parseSubject(ticket.subject);
  if (subject === undefined) return undefined;
  const docket = await store.records.docket(subject);
  const run = docket.runs.find(({ id }) => id === ticket.runId);
  const repository = await store.repositories.byId(subject.repositoryId);
  if (run === undefined || repository === undefined || (run.lease ?? lease) !== lease) return undefined;
  return {
    subject,
    run,
    github: admit(services, repository),
    claimant: { runId: run.id, lease },
    people: lookups(docket),
  };
}

function givenIn({ values }: Docket, hashes: Readonly<Record<string, string>>): Given {
  return Object.fromEntries(
    Object.entries(hashes).map(([variable, hash]) => {
      const sealed = values[hash];
      if (sealed === undefined) throw new Error("A run's input is missing from its docket.");
      return [variable, { hash, sealed }];
    }),
  );
}

function jobFor(task: Task, docket: Docket): Job {
  switch (task.kind) {
    case "discover":
      return { kind: "discover", request: task.request };
    case "plan":
      return { kind: "plan", stack: task.stack, preview: task.preview, given: givenIn(docket, task.given) };
    case "read":
    case "probe":
      return { kind: task.kind, stack: task.stack };
    case "apply": {
      const { stack, planId, bundleDigest, binaryVersion, engine, counts } = task;
      return {
        kind: "apply",
        stack,
        given: givenIn(docket, task.given),
        planId,
        bundleDigest,
        binaryVersion,
        engine,
        counts,
      };
    }
  }
}

export async function claimRun(services: Services, lease: Lease): Promise<ClaimReply> {
  const { store, app, settings } = services;
  const located = await locate(services, lease);
  if (located?.github === undefined) return { kind: "dropped" };
  const { subject, github, claimant } = located;
  const pull = subject.kind === "pull" ? await readPull(github, subject.number) : undefined;
  // A run that is tried again may have failed for a token that was revoked.
  const fresh = located.run.task.kind !== "plan" || located.run.attempt > 1;
  const remote = await app.remote(github.repository, { fresh });
  const modules = ["plan", "read", "probe"].includes(located.run.task.kind)
    ? await moduleAccess(services, github, lease.ticket)
    : null;
  await store.heartbeats.beat(claimant.runId);
  const { task, docket } = await transact(
    services,
    subject,
    (records) => claim(records, claimant, pull, Date.now()),
    (result) => [wakeWrite(subject, result.task === undefined ? 0 : settings.leaseMs)],
  );
  if (task === undefined) return { kind: "dropped" };
  return {
    kind: "granted",
    job: jobFor(task, docket),
    remote,
    modules,
    withheld: task.kind === "discover" ? [] : await store.history.withheld(subject.repositoryId, task.stack),
    heartbeatMs: Math.min(MAX_HEARTBEAT_MS, Math.ceil(settings.leaseMs / 4)),
  };
}

export async function hearFromRun(services: Services, lease: Lease): Promise<HeartbeatReply> {
  const located = await locate(services, lease);
  if (located === undefined) return { kind: "forgotten" };
  await services.store.heartbeats.beat(located.run.id);
  return { kind: located.run.cancelled ? "cancelled" : "wanted" };
}

export async function startRun(services: Services, lease: Lease): Promise<StartReply> {
  const located = await locate(services, lease);
  if (located?.github === undefined || located.subject.kind !== "pull") return { kind: "dropped" };
  const { subject, github, claimant, people } = located;
  const facts = await readFacts(github, located.subject.number, people);
  const inbox = await services.store.inbox.read(subject);
  const { started } = await transact(
    services,
    subject,
    (records) => start({ ...records, facts, inbox }, claimant, Date.now()),
    (result) => (result.started ? [] : [wakeWrite(subject)]),
  );
  return { kind: started ? "started" : "dropped" };
}

function leavings(
  { store, operator }: Services,
  subject: Subject,
  { id, task }: Run,
  outcome: Outcome,
  docket: Docket,
): Write[] {
  if (task.kind === "plan" && outcome.kind === "planned") return [store.history.changesWrite(id, outcome.changes)];
  if (task.kind !== "apply" || outcome.kind !== "applied" || subject.kind !== "pull") return [];
  const recorded = {
    v: 1 as const,
    stackId: task.stack.id,
    planId: task.planId,
    at: Date.now(),
    outputs: outcome.outputs,
  };
  const version = versionOf(task, docket, { pull: subject.number, runId: id, at: recorded.at });
  return [
    store.history.outputsWrite(subject.repositoryId, task.stack.state, recorded),
    store.history.applyOutputsWrite(subject.repositoryId, id, recorded, operator.retention.evidenceMs),
    store.history.withheldWrite(subject.repositoryId, task.stack, outcome.withheld ?? []),
    ...store.versions.writes(subject.repositoryId, version),
  ];
}

function isRead(docket: Docket, state: string): boolean {
  return (lastFound(docket)?.stacks ?? []).some(({ links }) => links.reads.some((read) => read.state === state));
}

/** While other plans are still out, the docket's own timer shows the progress: a pass for each would swamp GitHub. */
export async function acceptReport(services: Services, { outcome, ...lease }: Report): Promise<void> {
  const located = await locate(services, lease);
  if (located === undefined) {
    const level = outcome.kind.startsWith("appl") ? "warn" : "debug";
    return (await logAbout(services, lease.ticket.subject))[level](
      { runId: lease.ticket.runId, outcome: outcome.kind },
      "A result came for a run that is no longer on record.",
    );
  }
  const { subject, claimant } = located;
  const ended = await transact(
    services,
    subject,
    (records) => report(records, claimant, outcome, Date.now()),
    ({ run, docket }) => {
      if (run === undefined) return [];
      const oneOfMany =
        subject.kind === "pull" &&
        run.task.kind === "plan" &&
        outcome.kind !== "retry" &&
        !isRead(docket, run.task.stack.state) &&
        docket.runs.some(({ task }) => task.kind === "plan");
      return [
        ...leavings(services, subject, run, outcome, docket),
        ...journalWrites(subject, [reported(run, outcome, Date.now())], services.operator.retention.logsMs),
        ...(oneOfMany ? [] : [wakeWrite(subject)]),
      ];
    },
  );
  if (ended.run !== undefined) services.meters.runReported(ended.run, outcome.kind);
}
