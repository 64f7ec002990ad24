import type { Blocker } from "../blockers/blocker.ts";
import { globAndBelow, globFault } from "../glob/glob.ts";
import { idGlob } from "../glob/stacks.ts";
import { hasRole } from "../pulls/facts.ts";
import type { RuleContext } from "../pulls/rule-context.ts";
import type { Discovery } from "../stacks/discovery.ts";
import { type Stack, withoutRemovedSuffix } from "../stacks/stack.ts";
import type { StackOrList } from "../stacks/target-list.ts";
import type { Freeze } from "./rollout.ts";
import { nextTime, timesBetween } from "./schedule.ts";

/** A recurring freeze whose periods overlap this many times in a row is shown as having no end. */
const MAX_OVERLAPS = 50;

/** One period in which a freeze is on. */
export interface FreezePeriod {
  freeze: Freeze;
  /** Whether it comes from `planlock freeze`. */
  incident: boolean;
  from: number;
  until: number | null;
}

function periodAt({ when }: Freeze, now: number): Pick<FreezePeriod, "from" | "until"> | undefined {
  if (when.kind === "dated") return when.from <= now && now < (when.until ?? Infinity) ? when : undefined;
  const from = [...timesBetween(when, now - when.durationMs, now)].at(-1);
  if (from === undefined) return undefined;
  let start = from;
  for (let runs = 0; runs < MAX_OVERLAPS; runs++) {
    const next = nextTime(when, start);
    if (next > start + when.durationMs) return { from, until: start + when.durationMs };
    start = next;
  }
  return { from, until: null };
}

export function freezePeriodsAt(written: readonly Freeze[], incidents: readonly Freeze[], now: number): FreezePeriod[] {
  return [...written, ...incidents].flatMap((freeze, index) => {
    const period = periodAt(freeze, now);
    return period ? { freeze, incident: index >= written.length, from: period.from, until: period.until } : [];
  });
}

/** When a freeze next begins or ends. */
export function freezeBoundaries(freezes: readonly Freeze[], now: number): number[] {
  return freezes
    .flatMap((freeze) => {
      const { when } = freeze;
      return [when.kind === "dated" ? when.from : nextTime(when, now), periodAt(freeze, now)?.until ?? now];
    })
    .filter((time) => time > now);
}

/** An override is for one period of one freeze: the next weekend, or a new incident, needs its own. */
export function periodKey({ freeze, incident, from }: FreezePeriod): string {
  return `${incident ? "incident" : "written"}:${from}:${freeze.name}`;
}

/**
 * Tells the stacks that a freeze covers. A directory covers its targets and all below it, under their present names and
 * under those on the default branch.
 */
export function coverage({
  stacks,
}: Pick<Freeze, "stacks">): (
  stack: Pick<Stack, "id" | "path"> & { rules: Pick<Stack["rules"], "knownAs"> },
) => boolean {
  // A stored pattern that cannot be read may have meant any stack.
  if (stacks.length === 0 || stacks.some((pattern) => pattern === "." || globFault(pattern))) return () => true;
  const matchers = stacks.flatMap((pattern) => [idGlob(pattern), globAndBelow(pattern)]);
  return ({ id, path, rules: { knownAs } }) =>
    [withoutRemovedSuffix(id), knownAs ?? path].some((name) => matchers.some((matches) => matches(name)));
}

/**
 * Finds the freezes that keep a stack from being applied. An override lasts until a push, and only while its author is
 * an admin.
 */
export function freezesOn(
  { record, repoRecord, facts, now }: RuleContext,
  found: Discovery,
): (stack: StackOrList) => FreezePeriod[] {
  const overridden = record.freezeOverrides
    .filter(({ revision, by }) => revision === record.revision?.serial && hasRole(facts, by, "admin"))
    .map(({ period }) => period);
  const periods = freezePeriodsAt(found.freezes, repoRecord.freezes, now)
    .filter((period) => !overridden.includes(periodKey(period)))
    .map((period) => ({ period, covers: coverage(period.freeze) }));
  return (stack) => periods.filter(({ covers }) => covers(stack)).map(({ period }) => period);
}

export function notFrozen(periods: readonly FreezePeriod[]): Blocker[] {
  return periods.map((period) => ({ code: "frozen", ...period }));
}
