import { type Command, InvalidArgumentError, Option } from "commander";

const UNIT_MS: Readonly<Record<string, number>> = { m: 60_000, h: 3_600_000, d: 86_400_000 };

const MOMENT = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?)?$/i;

/** Times are UTC unless they say otherwise, as the tables print them. `dayMs` places a bare date within its day. */
export function parseTime(text: string, dayMs: number): number {
  const [, amount, unit = ""] = /^(\d{1,6})([mhd])$/.exec(text) ?? [];
  if (amount !== undefined) return Date.now() - Number(amount) * (UNIT_MS[unit] ?? 0);
  const [, day = "", time, zone = "Z"] = MOMENT.exec(text) ?? [];
  const at = Date.parse(`${day}T${time ?? "00:00"}${zone.toUpperCase()}`);
  // `Date.parse` takes 30 February for a day in March.
  if (!Number.isNaN(at) && new Date(day).toISOString().startsWith(day)) return time === undefined ? at + dayMs : at;
  throw new InvalidArgumentError("Give a date, a time such as `2026-03-01T09:00Z`, or an age such as `12h` or `7d`.");
}

function parsePull(text: string): number {
  if (/^#?[1-9]\d{0,9}$/.test(text)) return Number(text.replace("#", ""));
  throw new InvalidArgumentError("Give a pull request's number.");
}

/** The options that `planlock audit list` and `planlock evidence list` share. */
export function withFilters(command: Command): Command {
  const time = (flags: string, description: string, dayMs: number): Option =>
    new Option(flags, description).argParser((text) => parseTime(text, dayMs));
  return command
    .option("--pull <number>", "only of this pull request", parsePull)
    .option("--stack <stack>", "only of this stack or glob")
    .option("--person <login>", "only what this person did or approved")
    .addOption(time("--since <time>", "from this date, time or age, in UTC", 0))
    .addOption(time("--until <time>", "up to this time, or to the end of this date", 86_400_000));
}
