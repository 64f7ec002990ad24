import type { Claimant } from "../../domain/runs/claims.ts";
import type { Run } from "../../domain/runs/run.ts";
import { parseSubject, type Subject } from "../../domain/subjects/subject.ts";
import type { Lease } from "../../protocol/runs/messages.ts";
import { admit, type Services, type RepoServices } from "../services.ts";

interface Located {
  subject: Subject;
  /** Absent for a repository that has left the operator's list. What it has running may still report. */
  admitted: RepoServices | undefined;
  run: Run;
  claimant: Claimant;
}

/** Finds nothing when the run was dropped or belongs to another worker, and then costs no request to GitHub. */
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
