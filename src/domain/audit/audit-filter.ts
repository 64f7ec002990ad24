import { z } from "zod";
import { select } from "../commands/selection.ts";
import { AuditEvent } from "./audit.ts";

/** As a query string carries it. Times are milliseconds, `since` inclusive and `before` not. */
export const AuditFilter = z.object({
  pull: z.coerce.number().int().positive().optional(),
  stack: z.string().min(1).max(500).optional(),
  person: z.string().optional(),
  kind: z
    .string()
    .transform((kinds) => kinds.split(","))
    .pipe(z.array(AuditEvent.shape.kind))
    .optional(),
  since: z.coerce.number().optional(),
  before: z.coerce.number().optional(),
});
export type AuditFilter = z.infer<typeof AuditFilter>;

/** As `/apply` takes a name. A stack's removal is part of its history. */
function isStack(name: string, id: string): boolean {
  return select([name], [id, id.replace(/:removed$/, "")], "stack").chosen.size > 0;
}

export function matches({ pull, stack, person, kind, since, before }: AuditFilter, event: AuditEvent): boolean {
  const people = [event.actor, ...(event.approvers ?? [])];
  return (
    (pull === undefined || event.pull === pull) &&
    (kind === undefined || kind.includes(event.kind)) &&
    (since === undefined || event.at >= since) &&
    (before === undefined || event.at < before) &&
    (person === undefined || people.some((login) => login?.toLowerCase() === person.replace(/^@/, "").toLowerCase())) &&
    (stack === undefined || (event.stackId !== undefined && isStack(stack, event.stackId)))
  );
}
