import { acceptForgottenResult } from "../../domain/restores/forgotten-results.ts";
import type { Outcome } from "../../domain/runs/outcome.ts";
import { parseSubject } from "../../domain/subjects/subject.ts";
import type { Ticket } from "../../protocol/runs/messages.ts";
import { admit, type Services } from "../services.ts";
import { transact } from "../transact.ts";
import { ensureChecked } from "./check.ts";

/** For a result whose run is not on record. True if it is that of an apply which a marker on GitHub told of. */
export async function acceptForgottenReport(services: Services, ticket: Ticket, outcome: Outcome): Promise<boolean> {
  if (outcome.kind !== "applied" && outcome.kind !== "apply-failed" && outcome.kind !== "apply-unknown") return false;
  const subject = parseSubject(ticket.subject);
  if (subject?.kind !== "pull") return false;
  const repository = await services.store.repositories.byId(subject.repositoryId);
  const admitted = repository && admit(services, repository);
  if (admitted === undefined) return false;
  await ensureChecked(admitted);
  const { accepted } = await transact(
    services,
    subject,
    (records) => acceptForgottenResult(records, ticket.runId, outcome, Date.now()),
    ({ schedule }, result) => schedule.makeDue(result.accepted ? [subject] : []),
  );
  return accepted;
}
