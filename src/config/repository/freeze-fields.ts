import { z } from "zod";
import type { Freeze } from "../../domain/rollouts/rollout.ts";
import { duration, list } from "../../domain/settings/values.ts";
import { uniqueNames } from "../yaml/fields.ts";
import { refuse } from "../yaml/schema-issues.ts";
import { cron, instantOf, moment, timezone } from "../yaml/time-fields.ts";
import { stackPattern } from "./layer-fields.ts";
import { shownName } from "./rollout-fields.ts";

const MAX_FREEZES = 50;
const KINDS = "Give `from` and `until`, or `cron` and `duration`.";

const Written = z.strictObject({
  name: shownName,
  stacks: list(stackPattern).optional(),
  from: moment.optional(),
  until: moment.optional(),
  cron: cron.optional(),
  duration: duration("31d").optional(),
  timezone: timezone.optional(),
});

function whenOf(written: z.infer<typeof Written>, context: z.RefinementCtx): Freeze["when"] {
  const wrong = (key: string, predicate: string, remedy: string): never => refuse(context, remedy, predicate, [key]);
  const { from, until, timezone: zone = "UTC" } = written;
  if (written.cron !== undefined) {
    if (from ?? until) return wrong(from ? "from" : "until", "stands beside `cron`", KINDS);
    if (written.duration === undefined) return wrong("duration", "is missing", "Say how long it lasts, as in `63h`.");
    return { kind: "recurring", cron: written.cron, timezone: zone, durationMs: written.duration };
  }
  if (written.duration !== undefined) return wrong("duration", "has no `cron` beside it", KINDS);
  if (from === undefined || until === undefined) return wrong(from ? "until" : "from", "is missing", KINDS);
  if (written.timezone === undefined && (from.offset === null || until.offset === null)) {
    const remedy = "Give the freeze a `timezone`, such as `UTC`, or write a time that ends in `Z` or an offset.";
    return wrong(from.offset === null ? "from" : "until", "has no time zone", remedy);
  }
  const when = { kind: "dated", from: instantOf(from, zone, "start"), until: instantOf(until, zone, "end") } as const;
  return when.until > when.from ? when : wrong("until", "is not after `from`", "Correct one of them.");
}

const freeze = Written.transform((written, context): Freeze => ({
  name: written.name,
  stacks: written.stacks ?? [],
  when: whenOf(written, context),
}));

export const freezes: z.ZodType<Freeze[]> = list(freeze, MAX_FREEZES).superRefine(uniqueNames("freeze"));
