import { CronExpressionParser } from "cron-parser";
import type { Schedule } from "./rollout.ts";

/** These throw on a schedule that is not valid or never fires, which planlock.yml's parser uses to refuse one. */

export function nextTime({ cron, timezone }: Schedule, after: number): number {
  return CronExpressionParser.parse(cron, { currentDate: after, tz: timezone }).next().getTime();
}

/** The times that it fires in `(after, until]`. Going forward alone treats a skipped or repeated hour one way. */
export function* timesBetween(schedule: Schedule, after: number, until: number): Generator<number> {
  const times = CronExpressionParser.parse(schedule.cron, { currentDate: after, tz: schedule.timezone });
  for (let time = times.next().getTime(); time <= until; time = times.next().getTime()) yield time;
}
