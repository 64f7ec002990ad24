import type { Claimant } from "../../domain/runs/claims.ts";
import type { Run } from "../../domain/runs/run.ts";
import { parseSubject, type Subject } from "../../domain/subjects/subject.ts";
import type { Lease } from "../../protocol/runs/messages.ts";
import { admit, type Services, type RepoServices } from "../services.ts";
import type { Worker } from "../worker-tokens/worker.ts";

export interface Located {
  subject: Subject;
  /** Absent for a repository that has left the operator's list. What it has running may still report. */
  admitted: RepoServices | undefined;
  run: Run;
  claimant: Claimant;
}

/**
 * Finds nothing when the run was dropped or has another lease, and then costs no request to GitHub. It finds a queued
 * run, and does not ask who the worker is, so most callers want `heldRun`.
 */
export async function locate(services: Services, { ticket, lease }: Lease): Promise<Located | undefined> {
  const { store } = services;
  const subject = parseSubject(ticket.subject);
  if (subject === undefined) return undefined;
  const [run, repository] = await Promise.all([
    store.records.run(subject, ticket.runId),
    store.repositories.byId(subject.repositoryId),
  ]);
  if (run === undefined || repository === undefined || (run.lease ?? lease) !== lease) return undefined;
  return { subject, run, admitted: admit(services, repository), claimant: { runId: run.id, lease } };
}

/** The run that this very token has claimed under this lease, even if the token has been revoked since. */
export async function claimedRun(services: Services, worker: Worker, lease: Lease): Promise<Located | undefined> {
  const located = await locate(services, lease);
  const tokenId = worker.kind === "token" ? worker.id : undefined;
  return located?.run.lease === lease.lease && located.run.claimedBy === tokenId ? located : undefined;
}

/** The run that this worker holds under this lease. Whatever gives a worker a secret or a right goes through this. */
export async function heldRun(services: Services, worker: Worker, lease: Lease): Promise<Located | undefined> {
  return isRevoked(worker) ? undefined : claimedRun(services, worker, lease);
}

export function isRevoked(worker: Worker): boolean {
  return worker.kind === "token" && worker.revoked;
}
