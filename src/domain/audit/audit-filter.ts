import { z } from "zod";
import { select } from "../commands/selection.ts";
import { ApplyOutcome } from "./applies.ts";
import { AuditEvent } from "./audit.ts";

function listOf<Choice extends z.ZodType<string, string>>(choice: Choice) {
  return z
    .string()
    .transform((list) => list.split(","))
    .pipe(z.array(choice));
}

const Time = z.union(
  [
    z
      .string()
      .regex(/^-?\d{1,15}$/)
      .transform(Number),
    z.iso.datetime({ offset: true }).transform(Date.parse),
  ],
  "Give milliseconds since 1970, or a time such as 2026-03-01T09:00:00Z.",
);

/** As a query string carries it. `since` is inclusive, and `before` is not. */
const Filter = z.object({
  pull: z.coerce.number().int().positive().optional(),
  stack: z.string().min(1).max(500).optional(),
  person: z
    .string()
    .transform((login) => login.replace(/^@/, ""))
    .optional(),
  since: Time.optional(),
  before: Time.optional(),
});
export type Filter = z.infer<typeof Filter>;

export const AuditFilter = Filter.extend({ kind: listOf(AuditEvent.shape.kind).optional() });
export type AuditFilter = z.infer<typeof AuditFilter>;

/** An apply's time is that of its start. */
export const ApplyFilter = Filter.extend({ outcome: listOf(ApplyOutcome).optional() });
export type ApplyFilter = z.infer<typeof ApplyFilter>;

/** As `/apply` takes a name or a pattern. A stack's removal is part of its history. */
export function stacksNamed(name: string, ids: readonly string[]): Set<string> | "too-costly" {
  const whilePresent = (id: string): string => id.replace(/:removed$/, "");
  const { chosen, blockers } = select([name], [...new Set([...ids, ...ids.map(whilePresent)])], "stack");
  if (blockers.some((blocker) => blocker.code === "unknown-stack" && blocker.why === "too-costly")) return "too-costly";
  return new Set(ids.filter((id) => chosen.has(id) || chosen.has(whilePresent(id))));
}
