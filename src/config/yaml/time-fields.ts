import { CronDate, CronExpressionParser } from "cron-parser";
import { z } from "zod";
import type { Schedule } from "../../domain/rollouts/rollout.ts";
import { nextTime } from "../../domain/rollouts/schedule.ts";
import { refuse } from "./schema-issues.ts";

/** Crons, time zones and dates. */

const ZONE_REMEDY = "Give `UTC`, or a zone by its place, such as `Europe/London` or `America/New_York`.";

/** Abbreviations are refused though `Intl` takes some: its `BST` is Bangladesh's, and its `EST` has no summer time. */
export const timezone = z.string(ZONE_REMEDY).transform((name, context) => {
  try {
    const { timeZone } = new Intl.DateTimeFormat("en", { timeZone: name }).resolvedOptions();
    if (/^(UTC|GMT)$|\//i.test(name)) return timeZone;
  } catch {
    // Refused below.
  }
  return refuse(context, ZONE_REMEDY, "is not a known time zone");
});

const CRON_REMEDY = 'Give five fields in quotes: minute, hour, day, month and weekday, such as `"0 17 * * 5"`.';
const NEVER_FIRES = ["never fires", "Give a day that its months have."] as const;
const LONGEST_MONTHS = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

function cronFault(expression: string): readonly [predicate: string, remedy: string] | null {
  const parts = expression.split(" ");
  // `H` would be another random time at each reading.
  if (parts.length !== 5 || /\bH\b/i.test(expression)) return ["is not a cron", CRON_REMEDY];
  let fields;
  try {
    // The library refuses some days that a month lacks in the words of a syntax error, so months are read apart.
    const month = CronExpressionParser.parse(`0 0 * ${parts[3]} *`).fields.month;
    const { minute, dayOfMonth, dayOfWeek } = CronExpressionParser.parse(parts.with(3, "*").join(" ")).fields;
    fields = { minute, dayOfMonth, dayOfWeek, month };
  } catch {
    return ["is not a cron", CRON_REMEDY];
  }
  if (fields.minute.values.length > 1) return ["fires more often than hourly", "Give one minute in its first field."];
  const longest = Math.max(...fields.month.values.map((month) => LONGEST_MONTHS[month - 1] ?? 0));
  const days: readonly (number | string)[] = fields.dayOfMonth.values;
  // Searching in vain for the next time is slow, and a file may ask for it thousands of times.
  if (fields.dayOfWeek.isWildcard && days.every((day) => Number(day) > longest)) return NEVER_FIRES;
  try {
    nextTime({ cron: expression, timezone: "UTC" }, 0);
    return null;
  } catch {
    return NEVER_FIRES;
  }
}

export const cron = z
  .string(CRON_REMEDY)
  .max(200, CRON_REMEDY)
  .transform((written, context) => {
    const expression = written.trim().replace(/\s+/g, " ");
    const fault = cronFault(expression);
    if (fault !== null) refuse(context, fault[1], fault[0]);
    return expression;
  });

const DRIFT_REMEDY = 'Give a cron in quotes such as `"0 6 * * *"`, `{cron: CRON, timezone: ZONE}`, or `false`.';

export const drift: z.ZodType<Schedule | null> = z.preprocess(
  (value) => {
    if (value === false || (typeof value === "string" && /^(false|no|off)$/i.test(value))) return null;
    return typeof value === "string" ? { cron: value } : value;
  },
  z
    .strictObject(
      { cron, timezone: timezone.default("UTC") },
      { error: (issue) => (issue.code === "invalid_type" ? DRIFT_REMEDY : undefined) },
    )
    .nullable(),
);

/** A date as it is written. With no `time`, it is the whole day. */
export interface Moment {
  date: string;
  time: string | null;
  offset: string | null;
}

const MOMENT_REMEDY = "Write a date as `2026-12-20`, `2026-12-20 17:00` or `2026-12-20T17:00:00Z`.";
const MOMENT = /^(\d{4}-\d\d-\d\d)(?:[T ] *(\d\d?:\d\d)(:\d\d(?:\.\d+)?)? *(Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$/;

export const moment = z.string(MOMENT_REMEDY).transform((written, context): Moment => {
  const [, date = "", minutes, seconds = ":00", zone] = MOMENT.exec(written.trim().toUpperCase()) ?? [];
  const time = minutes === undefined ? null : minutes.padStart(5, "0") + seconds;
  const offset = zone?.replace("UTC", "Z").replace(/^(.\d\d):?(\d\d)?$/, (_, h, m = "00") => `${h}:${m}`) ?? null;
  if (!z.iso.datetime({ offset: true }).safeParse(`${date}T${time ?? "00:00:00"}${offset ?? "Z"}`).success) {
    refuse(context, MOMENT_REMEDY);
  }
  return { date, time, offset };
});

const HALF_HOUR_MS = 1_800_000;

/** Doubt makes a period longer: an `end` takes in all of a plain date, and the second of a local time that comes twice. */
export function instantOf({ date, time, offset }: Moment, zone: string, edge: "start" | "end"): number {
  if (offset !== null) return Date.parse(`${date}T${time}${offset}`);
  const day = new Date(Date.parse(date) + (time === null && edge === "end" ? 86_400_000 : 0)).toISOString();
  const found = new CronDate(`${day.slice(0, day.indexOf("T"))}T${time ?? "00:00:00"}`, zone);
  const alike = [-2, -1, 0, 1, 2]
    .map((steps) => new CronDate(found.getTime() + steps * HALF_HOUR_MS, zone))
    .filter((other) => other.getHours() === found.getHours() && other.getMinutes() === found.getMinutes())
    .map((other) => other.getTime());
  return edge === "start" ? Math.min(...alike) : Math.max(...alike);
}
