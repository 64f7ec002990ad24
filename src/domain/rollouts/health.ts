import { BlockerMessage } from "../blockers/blocker.ts";
import { hashOf } from "../collections/hash.ts";
import { stateEntry } from "../holds/repository-record.ts";
import type { Watch } from "../plans/entry.ts";
import type { PullRequestRecord } from "../pulls/pull-request-record.ts";
import type { RuleContext } from "../pulls/rule-context.ts";
import type { Stack } from "../stacks/stack.ts";
import type { Probe } from "./rollout.ts";

export type Health =
  /** `unwatched` when there is nothing to wait for. */
  | { kind: "unwatched" | "healthy" | "probing" }
  | { kind: "baking"; until: number }
  | { kind: "failing"; blockers: BlockerMessage[] };

export function probesOf({ removed, rules }: Stack): Probe[] {
  return removed ? [] : rules.probes;
}

export function currentWatch(record: PullRequestRecord, state: string, starts: number): Watch | undefined {
  const watch = record.entries[state]?.watch;
  return watch?.starts === starts ? watch : undefined;
}

/**
 * For a stack whose state matches its code. One that the pull request applied to is watched however it came to
 * match, so that neither an `/unlock` nor a lost database, each followed by an empty plan, gets around a probe.
 */
export function healthOf({ record, repoRecord, facts, now }: RuleContext, stack: Stack): Health {
  const { hold, starts } = stateEntry(repoRecord, stack.state);
  const [probes, bakeMs] = [probesOf(stack), stack.rules.wave?.bakeMs ?? 0];
  const touched = (hold?.pull === facts.number && hold.apply !== null) || Boolean(record.entries[stack.state]?.watch);
  if (!touched || (probes.length === 0 && bakeMs === 0)) return { kind: "unwatched" };
  const { since = now, verdict = null, again = false } = currentWatch(record, stack.state, starts) ?? {};
  const until = since + bakeMs;
  if (probes.length > 0) {
    if (again || verdict?.probes !== hashOf(probes)) return { kind: "probing" };
    if (verdict.failures.length > 0) return { kind: "failing", blockers: verdict.failures };
    if (now >= until && verdict.at < until) return { kind: "probing" };
  }
  return now < until ? { kind: "baking", until } : { kind: "healthy" };
}

export function isWell({ kind }: Health): boolean {
  return kind === "unwatched" || kind === "healthy";
}
