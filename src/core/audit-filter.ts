import picomatch from "picomatch";
import { z } from "zod";
import { AuditEvent } from "./audit.ts";

/** As a query string carries it. Times are milliseconds, `since` inclusive and `before` not. */
export const AuditFilter = z.object({
  pull: z.coerce.number().int().positive().optional(),
  stack: z
    .string()
    .min(1)
    .max(500)
    .refine((pattern) => (pattern.match(/\*+/g) ?? []).length <= 8, "Use at most 8 wildcards.")
    .optional(),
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

/** A directory stands for all its targets. */
function isStack(pattern: string, id: string): boolean {
  const tidy = pattern.replace(/^\.\/(?=.)/, "").replace(/(?<=.)\/$/, "");
  const names = [id, id.replace(/:removed$/, ""), id.replace(/@[^@/]*$/, "")];
  return (
    names.includes(tidy) || (tidy.includes("*") && names.some((name) => picomatch.isMatch(name, tidy, { dot: true })))
  );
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
