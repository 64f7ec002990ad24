import { z } from "zod";

/** The rules that govern how a change goes out. */

/** A target's place among its directory's `waves`. */
export const Wave = z.object({ index: z.int(), name: z.string(), bakeMs: z.int(), manual: z.boolean() });
export type Wave = z.infer<typeof Wave>;

export const Probe = z.object({
  /** With every placeholder filled in but `{output.NAME}`. */
  url: z.string(),
  status: z.int(),
  /** Further attempts after the first, the pause between two, and the time that each may take. */
  retries: z.int(),
  intervalMs: z.int(),
  timeoutMs: z.int(),
});
export type Probe = z.infer<typeof Probe>;

/** `url` is the probe's own, so it holds no output's value. `seen` is a phrase such as "status 503" or "no answer in 10 s". */
export const ProbeResult = z.object({ url: z.string(), passed: z.boolean(), attempts: z.int(), seen: z.string() });
export type ProbeResult = z.infer<typeof ProbeResult>;

/** Files and directories of the default branch. `digest` covers all that is in them. */
export const Policies = z.object({
  paths: z.array(z.string()),
  digest: z.string(),
  /** Where they are read, for a removed stack whose `code.rules` is an earlier commit. */
  commit: z.string().optional(),
});
export type Policies = z.infer<typeof Policies>;

/** What the policies made of a plan, in messages that are fit to publish. `errors` say why one could not be evaluated. */
export const PolicyResult = z.object({
  passed: z.int(),
  denials: z.array(z.string()),
  warnings: z.array(z.string()),
  errors: z.array(z.string()),
});
export type PolicyResult = z.infer<typeof PolicyResult>;

export const Schedule = z.object({ cron: z.string(), timezone: z.string() });
export type Schedule = z.infer<typeof Schedule>;

export const Freeze = z.object({
  name: z.string(),
  /** Only `planlock freeze` gives one. */
  reason: z.string().optional(),
  /** Globs over ids and paths. Empty means every stack. */
  stacks: z.array(z.string()),
  when: z.discriminatedUnion("kind", [
    /** With no `until`, it lasts until it is lifted. */
    z.object({ kind: z.literal("dated"), from: z.number(), until: z.number().nullable() }),
    Schedule.extend({ kind: z.literal("recurring"), durationMs: z.int() }),
  ]),
});
export type Freeze = z.infer<typeof Freeze>;
