import { z } from "zod";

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

/** Refuses the syntax of other globs, which would silently match nothing. */
export function checkGlob(
  faultIn: (pattern: string) => string | undefined,
): (pattern: string, context: z.RefinementCtx) => void {
  return (value, context) => {
    const message = faultIn(value.replace(/^!/, ""));
    if (message !== undefined) context.addIssue({ code: "custom", message });
  };
}

export const people = list(
  text
    .refine((name) => /^@?[\w-]+(\/[\w.-]+)?$/.test(name), "Give a GitHub login, or a team as `org/team`.")
    .transform((name) => name.replace(/^@/, "").toLowerCase()),
);
