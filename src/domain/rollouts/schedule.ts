import { CronExpressionParser } from "cron-parser";
import type { Schedule } from "./rollout.ts";

/** These throw on a schedule that is not valid or never fires, which planlock.yml's parser uses to refuse one. */

/** A search that begins within a change of the clocks loses the time that the change moved, so each begins before one could. */
const RUN_UP_MS = 3 * 3_600_000;

function timesAfter({ cron, timezone }: Schedule, after: number): () => number {
  const times = CronExpressionParser.parse(cron, { currentDate: after - RUN_UP_MS, tz: timezone });
  return () => {
    let time = times.next().getTime();
    while (time <= after) time = times.next().getTime();
    return time;
  };
}

export function nextTime(schedule: Schedule, after: number): number {
  return timesAfter(schedule, after)();
}

/** The times that it fires in `(after, until]`. A skipped local time fires an hour later, and a repeated one once. */
export function* timesBetween(schedule: Schedule, after: number, until: number): Generator<number> {
  const next = timesAfter(schedule, after);
  for (let time = next(); time <= until; time = next()) yield time;
}
