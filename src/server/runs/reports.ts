import { versionOf } from "../../domain/applies/versions.ts";
import { report } from "../../domain/runs/claims.ts";
import type { Outcome } from "../../domain/runs/outcome.ts";
import type { Run } from "../../domain/runs/run.ts";
import { reported } from "../../domain/runs/run-history.ts";
import { lastFound } from "../../domain/subjects/shared-fields.ts";
import type { Subject } from "../../domain/subjects/subject.ts";
import type { SubjectRecord } from "../../domain/subjects/subject-record.ts";
import type { Report } from "../../protocol/runs/messages.ts";
import { acceptForgottenReport } from "../backup/forgotten-results.ts";
import { logAbout, type Services } from "../services.ts";
import type { Store } from "../store/store.ts";
import { transact } from "../transact.ts";
import { handOver } from "./handover.ts";
import { locate } from "./leased-run.ts";
import { sealedForRecord } from "./values.ts";

async function saveResult(
  { runResults, versions }: Store,
  { operator }: Services,
  subject: Subject,
  { run: { id, task }, record, outcome }: { run: Run; record: SubjectRecord; outcome: Outcome },
): Promise<void> {
  if (task.kind === "plan" && outcome.kind === "planned") return runResults.saveChanges(subject, id, outcome.changes);
  if (task.kind !== "apply" || outcome.kind !== "applied" || subject.kind !== "pull" || record.kind !== "pull") return;
  const [{ repositoryId }, at] = [subject, Date.now()];
  const recorded = { v: 1 as const, stackId: task.stack.id, planId: task.planId, at, outputs: outcome.outputs };
  await runResults.saveOutputs(repositoryId, task.stack.state, recorded);
  await runResults.saveApplyOutputs(repositoryId, id, recorded, operator.retention.evidenceMs);
  await runResults.saveWithheld(repositoryId, task.stack, outcome.withheld ?? []);
  await versions.add(repositoryId, versionOf(task, record, { pull: subject.number, runId: id, at }));
}

function isRead(record: SubjectRecord, state: string): boolean {
  return (lastFound(record)?.stacks ?? []).some(({ links }) => links.reads.some((read) => read.state === state));
}

/**
 * Stores a run's result. The server does not reconcile after each plan's result: it waits for the last one, which saves
 * requests to GitHub, and the pull request's timer shows the progress until then. `alongside` writes in the same
 * transaction. False when the result ended no run, and then `alongside` was not called.
 */
export async function acceptReport(
  services: Services,
  { outcome: sent, ...lease }: Report,
  startReconcile: () => void,
  alongside?: (inside: Store) => Promise<void>,
): Promise<boolean> {
  const located = await locate(services, lease);
  // A database that has gone back may have the run, but not its claim.
  if (located === undefined || located.run.lease === null) {
    if (await acceptForgottenReport(services, lease.ticket, sent)) return false;
    const level = sent.kind.startsWith("appl") ? "warn" : "debug";
    (await logAbout(services, lease.ticket.subject))[level](
      { runId: lease.ticket.runId, outcome: sent.kind },
      "A result came for a run that is no longer on record.",
    );
    return false;
  }
  const { subject, claimant } = located;
  const valueKeys = { keys: services.settings.keys, repositoryId: subject.repositoryId };
  const outcome = sealedForRecord(sent, claimant.runId, valueKeys);
  const ended = await transact(
    services,
    subject,
    (records) => report(records, claimant, outcome, Date.now()),
    async (inside, { run, record }) => {
      if (run === undefined) return;
      const oneOfMany =
        subject.kind === "pull" &&
        run.task.kind === "plan" &&
        outcome.kind !== "retry" &&
        !isRead(record, run.task.stack.state) &&
        record.runs.some(({ task }) => task.kind === "plan");
      await alongside?.(inside);
      await saveResult(inside, services, subject, { run, record, outcome });
      await inside.runHistory.save(subject, [reported(run, outcome, Date.now())], services.operator.retention.logsMs);
      if (!oneOfMany) await inside.schedule.makeDue([subject]);
    },
  );
  if (ended.run === undefined) return false;
  services.meters.runReported(ended.run, outcome.kind);
  if (subject.kind === "pull" && outcome.kind === "discovered") await handOver(services, subject, startReconcile);
  return true;
}
