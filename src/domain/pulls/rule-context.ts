import { isDeepStrictEqual } from "node:util";
import type { Discovery, DiscoveryRequest } from "../stacks/discovery.ts";
import type { Blocker } from "../blockers/blocker.ts";
import type { PullRequestRecord } from "./pull-request-record.ts";
import type { PullFacts } from "./facts.ts";
import { holdsOf, type RepositoryRecord } from "../holds/repository-record.ts";
import { listsOf } from "../layers/outputs-run.ts";
import type { Code } from "../stacks/stack.ts";

/** Everything that a rule may look at. */
export interface RuleContext {
  record: PullRequestRecord;
  repoRecord: RepositoryRecord;
  facts: PullFacts;
  now: number;
}

export type DiscoveryStatus =
  | { kind: "pending" }
  | { kind: "failed"; blockers: Blocker[] }
  | { kind: "found"; found: Discovery };

/** What merged is judged by the rules that stood before it merged, since those are what it was applied under. */
function codeOf({ record, facts }: RuleContext): Code {
  const { base, head } = facts;
  if (facts.state !== "merged") return { rules: facts.defaultTip, base, head };
  const unchanged = facts.baseRef === facts.defaultBranch ? base : facts.defaultTip;
  return { rules: record.discovery?.request.code.rules ?? unchanged, base, head };
}

export function wantedDiscovery(context: RuleContext): DiscoveryRequest {
  const { record, repoRecord, facts } = context;
  const since = facts.state === "open" ? record.revision?.reusable?.head : undefined;
  return {
    code: codeOf(context),
    limits: facts.limits,
    added: record.added,
    held: holdsOf(repoRecord, facts.number).map(({ state, hold }) => ({
      state,
      stackId: hold.stackId,
      appliedFrom: hold.apply?.code ?? null,
    })),
    landed: facts.merge?.commit ?? null,
    lists: listsOf(record),
    ...(since !== undefined && { since }),
  };
}

/** A hold is only ever taken on a stack that discovery has found, so a new one changes no answer. A lost one may. */
export function answers(asked: DiscoveryRequest, wanted: DiscoveryRequest): boolean {
  const held = new Set(wanted.held.map(({ state }) => state));
  return (
    isDeepStrictEqual({ ...asked, held: [], since: null }, { ...wanted, held: [], since: null }) &&
    asked.held.every(({ state }) => held.has(state))
  );
}

export function isAtRevision(record: PullRequestRecord, at: { head: string; baseRef: string }): boolean {
  return record.revision?.head === at.head && record.revision.baseRef === at.baseRef;
}

export function discoveryFor(record: PullRequestRecord, wanted: DiscoveryRequest): DiscoveryStatus {
  const { discovery } = record;
  const current = discovery !== null && discovery.revision === record.revision?.serial;
  return current && answers(discovery.request, wanted) ? discovery.result : { kind: "pending" };
}

/** The affected stacks as of GitHub's facts now. Anything older is `pending`, never a guess. */
export function currentDiscovery(context: RuleContext): DiscoveryStatus {
  if (!isAtRevision(context.record, context.facts)) return { kind: "pending" };
  return discoveryFor(context.record, wantedDiscovery(context));
}
