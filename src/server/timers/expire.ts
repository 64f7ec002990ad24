import { messageOf } from "../../domain/text/text.ts";
import { DatabaseFault } from "../database/faults.ts";
import { releaseFreePages } from "../database/free-pages.ts";
import type { Services } from "../services.ts";
import { keepEvidenceLogs } from "./retention.ts";
import type { Attempt } from "./sweep-repositories.ts";

/** Includes a repository that the App has left, whose log would otherwise stay for ever. */
export async function trimAuditLogs(
  { store, operator, log }: Pick<Services, "store" | "operator" | "log">,
  now: number,
): Promise<void> {
  for (const { id, owner, name } of await store.repositories.all()) {
    const repository = `${owner}/${name}`;
    try {
      const [fault] = await store.audit.trim(id, now - operator.retention.auditMs);
      if (fault !== undefined)
        log.warn({ repository, reason: fault.summary }, "The audit log does not verify. Run `planlock audit verify`.");
    } catch (error) {
      if (error instanceof DatabaseFault && error.kind === "unreachable") throw error;
      log.warn({ repository, reason: messageOf(error) }, "The audit log could not be trimmed.");
    }
  }
}

/** Removes what retention no longer keeps. It asks GitHub nothing. */
export async function expire(services: Services, attempt: Attempt): Promise<void> {
  await attempt("evidence", () => keepEvidenceLogs(services, Date.now()));
  await attempt("expired records", () => services.store.prune(Date.now()));
  await attempt("storage", () => services.artifacts.prune(Date.now()));
  await attempt("audit logs", () => trimAuditLogs(services, Date.now()));
  await attempt("free pages", () => releaseFreePages(services.database));
}
