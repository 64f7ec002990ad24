import { versionOf } from "../../domain/applies/versions.ts";
import { report } from "../../domain/runs/claims.ts";
import type { Outcome } from "../../domain/runs/outcome.ts";
import type { Run } from "../../domain/runs/run.ts";
import { reported } from "../../domain/runs/run-history.ts";
import { lastFound } from "../../domain/subjects/shared-fields.ts";
import type { Subject } from "../../domain/subjects/subject.ts";
import type { SubjectRecord } from "../../domain/subjects/subject-record.ts";
import type { Report } from "../../protocol/runs/messages.ts";
import { logAbout, type Services } from "../services.ts";
import type { Write } from "../store/keys.ts";
import { runHistoryWrites } from "../store/run-history.ts";
import { wakeWrite } from "../store/schedule.ts";
import { transact } from "../transact.ts";
import { handOver } from "./handover.ts";
import { locate } from "./leased-run.ts";

function resultWrites(
  { store, operator }: Services,
  subject: Subject,
  { id, task }: Run,
  outcome: Outcome,
  record: SubjectRecord,
): Write[] {
  if (task.kind === "plan" && outcome.kind === "planned") return [store.runResults.changesWrite(id, outcome.changes)];
  if (task.kind !== "apply" || outcome.kind !== "applied" || subject.kind !== "pull" || record.kind !== "pull")
    return [];
  const at = Date.now();
  const recorded = { v: 1 as const, stackId: task.stack.id, planId: task.planId, at, outputs: outcome.outputs };
  const version = versionOf(task, record, { pull: subject.number, runId: id, at });
  return [
    store.runResults.outputsWrite(subject.repositoryId, task.stack.state, recorded),
    store.runResults.applyOutputsWrite(subject.repositoryId, id, recorded, operator.retention.evidenceMs),
    store.runResults.withheldWrite(subject.repositoryId, task.stack, outcome.withheld ?? []),
    ...store.versions.writes(subject.repositoryId, version),
  ];
}

function isRead(record: SubjectRecord, state: string): boolean {
  return (lastFound(record)?.stacks ?? []).some(({ links }) => links.reads.some((read) => read.state === state));
}

/**
 * Stores a run's result. The server does not reconcile after each plan's result: it waits for the last one, which saves
 * requests to GitHub, and the pull request's timer shows the progress until then.
 */
export async function acceptReport(
  services: Services,
  { outcome, ...lease }: Report,
  startReconcile: () => void,
): Promise<void> {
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
    ({ run, record }) => {
      if (run === undefined) return [];
      const oneOfMany =
        subject.kind === "pull" &&
        run.task.kind === "plan" &&
        outcome.kind !== "retry" &&
        !isRead(record, run.task.stack.state) &&
        record.runs.some(({ task }) => task.kind === "plan");
      return [
        ...resultWrites(services, subject, run, outcome, record),
        ...runHistoryWrites(subject, [reported(run, outcome, Date.now())], services.operator.retention.logsMs),
        ...(oneOfMany ? [] : [wakeWrite(subject)]),
      ];
    },
  );
  if (ended.run === undefined) return;
  services.meters.runReported(ended.run, outcome.kind);
  if (subject.kind === "pull" && outcome.kind === "discovered") await handOver(services, subject, startReconcile);
}
