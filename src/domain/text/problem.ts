import { z } from "zod";

/** Something wrong with a user's files or with a run. It is published, so it never quotes a value. */
export const Problem = z.object({
  summary: z.string(),
  remedy: z.string(),
  /** From the repository root. */
  file: z.string().optional(),
  line: z.int().optional(),
});
export type Problem = z.infer<typeof Problem>;

export type Checked<T> = { ok: true; value: T } | { ok: false; problems: Problem[] };

export function refusal(summary: string, remedy: string): { ok: false; problems: Problem[] } {
  return { ok: false, problems: [{ summary, remedy }] };
}
