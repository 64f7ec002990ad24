import type { Repository } from "../stacks/repository.ts";
import { parseSubject } from "../subjects/subject.ts";

/** How every line of a process's log says what it is about. A run is `runId`, a stack `stackId` and a plan `planId`. */
export interface LogFields {
  /** `owner/name`. */
  repository?: string | undefined;
  pull?: number | undefined;
  /** The key of the records: it begins with the repository's id, and is all that a worker knows before a claim. */
  subject?: string | undefined;
}

export function logFields(repository: Pick<Repository, "owner" | "name"> | undefined, subject?: string): LogFields {
  const parsed = subject === undefined ? undefined : parseSubject(subject);
  return {
    repository: repository && `${repository.owner}/${repository.name}`,
    pull: parsed?.kind === "pull" ? parsed.number : undefined,
    subject,
  };
}
