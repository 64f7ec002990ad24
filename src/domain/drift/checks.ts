import { isDeepStrictEqual } from "node:util";
import { type BlockerMessage, toMessage } from "../blockers/blocker.ts";
import { locate } from "../blockers/wording.ts";
import { hashOf } from "../collections/hash.ts";
import { stateEntry, type RepositoryRecord } from "../holds/repository-record.ts";
import type { UpstreamStatus } from "../layers/upstream-status.ts";
import type { ChangeList } from "../plans/changes.ts";
import type { Entry } from "../plans/entry.ts";
import type { Schedule } from "../rollouts/rollout.ts";
import { nextTime } from "../rollouts/schedule.ts";
import type { StackOrList } from "../stacks/target-list.ts";
import type { Problem } from "../text/problem.ts";
import { shorten } from "../text/text.ts";
import type { Check, Verdict } from "./record.ts";

const MAX_CHANGES_KEPT = 25;
const MAX_REASON_LENGTH = 400;

export type NextTime = (schedule: Schedule) => number;

/** Many stacks share a schedule, and working a time out is slow. */
export function nextTimes(now: number): NextTime {
  const known = new Map<string, number>();
  return (schedule) => {
    const key = JSON.stringify(schedule);
    const time = known.get(key) ?? nextTime(schedule, now);
    known.set(key, time);
    return time;
  };
}

/** Hashes what a check's result depends on. A state's generation rises with each apply and each released hold. */
export function basisFor(repoRecord: RepositoryRecord, { digest, state, links, rules }: StackOrList): string {
  const states = [state, ...links.reads.map((read) => read.state)];
  return hashOf([digest, rules.pools.plan, states.map((each) => stateEntry(repoRecord, each).generation)]);
}

/** A stack is due when it is first seen, at its times, and whenever something may have repaired it. */
export function updatedCheck(
  earlier: Check | undefined,
  fresh: Pick<Check, "stackId" | "schedule"> & { basis: string },
  next: NextTime,
  now: number,
): Check {
  const { basis, ...named } = fresh;
  const nextAt = earlier && isDeepStrictEqual(earlier.schedule, fresh.schedule) ? earlier.nextAt : next(fresh.schedule);
  const last = earlier?.last ?? null;
  const due = last === null || nextAt <= now || (last.verdict.kind !== "clean" && last.basis !== basis);
  return { ...named, nextAt, last, dueSince: earlier?.dueSince ?? (due ? now : null) };
}

export function reasonOf(blockers: readonly Pick<BlockerMessage, "summary">[]): string {
  const sentences = blockers.map(({ summary }) => summary.trimEnd().replace(/[^.!?…:]$/u, "$&."));
  return shorten(sentences.join(" "), MAX_REASON_LENGTH);
}

function unknown(blockers: readonly Pick<BlockerMessage, "summary" | "remedy">[]): Verdict {
  const hint = blockers.map(({ remedy }) => /`planlock logs \w+`/.exec(remedy)?.[0]).find(Boolean) ?? "";
  return { kind: "unknown", reason: reasonOf(blockers), hint };
}

/** A plan made with mock outputs says nothing of what is deployed. */
export function verdictOfRun({ plan, halt }: Entry, changes: ChangeList): Verdict {
  if (plan === null) return unknown(halt?.blockers ?? []);
  const { hasChanges, counts, mocked } = plan.summary;
  if (mocked.length > 0) return unknown([toMessage({ code: "lacks-outputs", dependencies: mocked })]);
  if (!hasChanges) return { kind: "clean" };
  const kept = changes.listed.slice(0, MAX_CHANGES_KEPT);
  const omitted = changes.omitted + changes.listed.length - kept.length;
  return { kind: "drifted", planId: plan.id, counts, changes: kept, omitted };
}

export function verdictOfFault(problem: Problem): Verdict {
  return unknown([{ summary: locate(problem), remedy: "" }]);
}

/** The verdict that the upstreams' status already gives. Undefined if outputs must be read or a plan made first. */
export function verdictOfUpstreams(stack: StackOrList, upstreamStatus: UpstreamStatus): Verdict | undefined {
  if (upstreamStatus.kind === "broken" || upstreamStatus.kind === "deferred")
    return unknown(upstreamStatus.blockers.map(toMessage));
  return upstreamStatus.kind === "ready" && stack.kind === "targets" ? { kind: "clean" } : undefined;
}
