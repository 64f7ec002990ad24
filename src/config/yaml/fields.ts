import { z } from "zod";
import { isOwnCheck } from "../../domain/approval/branch-rules.ts";
import { globFault } from "../../domain/glob/glob.ts";
import { PoolName } from "../../domain/stacks/stack.ts";
import { checkBackend } from "../operator/backend-credentials.ts";
import { leavesRoot, tidyPath, tidyPattern } from "../repository/patterns.ts";
import type { Json } from "../repository/placeholders.ts";

/** The kinds of value that planlock.yml is made of. Each takes the spellings that people use and gives one. */

export function count(least: number, most: number): z.ZodType<number> {
  const remedy = `Set it to a whole number from ${least} to ${most}.`;
  const unquote = (value: unknown): unknown =>
    typeof value === "string" && /^\s*\+?\d+(\.0+)?\s*$/.test(value) ? Number(value) : value;
  return z.preprocess(unquote, z.int(remedy).min(least, remedy).max(most, remedy));
}

export const flag = z.preprocess((value) => {
  if (typeof value !== "string") return value;
  return /^(true|yes|on)$/i.test(value) ? true : /^(false|no|off)$/i.test(value) ? false : value;
}, z.boolean());

const UNIT_MS: Readonly<Record<string, number>> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** In milliseconds. */
export function duration(most: string): z.ZodType<number> {
  const remedy = `Set it to a time with a unit, such as \`90s\`, \`1h30m\` or \`2d\`, from 1s to ${most}.`;
  const total = (text: string): number =>
    [...text.matchAll(/([\d.]+) ?([smhd])/g)].reduce(
      (sum, [, n, unit = ""]) => sum + Number(n) * (UNIT_MS[unit] ?? 0),
      0,
    );
  return z
    .string(remedy)
    .regex(/^(\d+(\.\d+)? ?[smhd] ?)+$/, remedy)
    .transform((text) => Math.round(total(text)))
    .refine((ms) => ms >= 1000 && ms <= total(most), remedy);
}

/** YAML reads a directory named `2024`, or an account id, as a number. */
export const text = z.preprocess(
  (value) => (typeof value === "number" ? String(value) : value),
  z.string().min(1, "Give it a value, or remove it.").max(500, "Keep it under 500 characters."),
);

/** One item may stand for a list of one, and a key with nothing under it is an empty list. */
export function list<T>(item: z.ZodType<T>, most = 5000): z.ZodType<T[]> {
  const listed = (value: unknown): unknown => (value === null ? [] : typeof value === "string" ? [value] : value);
  return z.preprocess(listed, z.array(item).max(most, `List at most ${most}.`));
}

export function uniqueNames(noun: string): (all: readonly { name: string }[], context: z.RefinementCtx) => void {
  return (all, context) => {
    const seen = new Set<string>();
    for (const [index, { name }] of all.entries()) {
      if (seen.has(name)) {
        const params = { predicate: `has the name of an earlier ${noun}` };
        context.addIssue({ code: "custom", path: [index], message: "Give each its own name.", params });
      }
      seen.add(name);
    }
  };
}

export function pattern(source: z.ZodType<string>): z.ZodType<string> {
  return source
    .refine((value) => !leavesRoot(tidyPath(value.replace(/^!/, ""))), "Give a path from the repository root.")
    .transform(tidyPattern)
    .superRefine(checkGlob(globFault));
}

/** Refuses the syntax of other globs, which would silently match nothing. */
export function checkGlob(
  faultIn: (pattern: string) => string | undefined,
): (pattern: string, context: z.RefinementCtx) => void {
  return (value, context) => {
    const message = faultIn(value.replace(/^!/, ""));
    if (message !== undefined) context.addIssue({ code: "custom", message });
  };
}

export const mapping: z.ZodType<Record<string, Json>> = z.preprocess(
  (value) => value ?? {},
  z.record(
    z.string().regex(/^[\p{L}_][\p{L}\p{M}\p{N}_-]*$/u, "Use letters, digits, `_` and `-` in a name."),
    z.json(),
  ),
);

export const backendSettings = mapping.superRefine((value, context) => checkBackend(value, context));

const POOL_REMEDY = "Give a name of up to 40 lower-case letters, digits, `_` and `-`, or `{plan: NAME, apply: NAME}`.";
const poolName = text.refine((name) => PoolName.safeParse(name).success, POOL_REMEDY);

export const pools = z
  .union([poolName, z.strictObject({ plan: poolName, apply: poolName })], POOL_REMEDY)
  .transform((pool) => (typeof pool === "string" ? { plan: pool, apply: pool } : pool));

export const checkNames = list(
  text.refine((name) => !isOwnCheck(name), "Leave out Planlock's own checks: they report on the apply."),
  100,
);

/** GitHub writes one App as `renovate[bot]`, `app/renovate` and `renovate`. */
export function botName(login: string): string {
  return login.toLowerCase().replace(/^(@|app\/)|\[bot\]$/g, "");
}

export const bots = list(
  text
    .transform(botName)
    .refine((name) => /^[\w-]+$/.test(name), "Give a bot's name, such as `dependabot`, without wildcards."),
);

export const people = list(
  text
    .refine((name) => /^@?[\w-]+(\/[\w.-]+)?$/.test(name), "Give a GitHub login, or a team as `org/team`.")
    .transform((name) => name.replace(/^@/, "").toLowerCase()),
);
