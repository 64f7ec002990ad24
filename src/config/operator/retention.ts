import { z } from "zod";
import { duration } from "../../domain/settings/values.ts";

const DAY_MS = 86_400_000;
const MAX_DAYS = 3650;

export interface Retention {
  auditMs: number;
  /** For the plan log, apply log and outputs of each apply. */
  evidenceMs: number;
  /** For every run's log. */
  logsMs: number;
}

export const DEFAULT_RETENTION: Retention = { auditMs: 400 * DAY_MS, evidenceMs: 400 * DAY_MS, logsMs: 30 * DAY_MS };

const REMEDY = `Give it in days, from \`1d\` to \`${MAX_DAYS}d\`.`;

/** Whoever writes `6m` means months, and would lose all but six minutes of the log. */
const period = z.unknown().transform((value, context) => {
  const ms = duration(`${MAX_DAYS}d`).safeParse(value).data ?? 0;
  if (ms < DAY_MS) context.addIssue({ code: "custom", message: REMEDY });
  return ms;
});

/** One period stands for `audit` and `evidence`. Evidence is made of audit entries, so it cannot outlast them. */
export const retention: z.ZodType<Retention> = z.preprocess(
  (value) => (typeof value === "object" ? (value ?? {}) : { audit: value }),
  z
    .strictObject({ audit: period.optional(), evidence: period.optional(), logs: period.optional() })
    .refine(({ audit = Infinity, evidence = 0 }) => evidence <= audit, {
      path: ["evidence"],
      error: "Make it no longer than `audit`, whose entries evidence is made of.",
    })
    .transform(({ audit, evidence, logs }) => {
      const auditMs = audit ?? Math.max(DEFAULT_RETENTION.auditMs, evidence ?? 0);
      const evidenceMs = evidence ?? auditMs;
      return { auditMs, evidenceMs, logsMs: logs ?? Math.min(DEFAULT_RETENTION.logsMs, evidenceMs) };
    }),
);
