import { holdsOf } from "../holds/repository-record.ts";
import { listsOf } from "../layers/outputs-run.ts";
import type { DiscoveryRequest } from "../stacks/discovery.ts";
import { discoveryFor, type DiscoveryStatus } from "../stacks/request-discovery.ts";
import type { Code } from "../stacks/stack.ts";
import type { BothRecords } from "../subjects/subject-record.ts";
import type { PullFacts } from "./facts.ts";
import type { PullRequestRecord } from "./pull-request-record.ts";

/** Everything that a rule may look at. */
export interface RuleContext extends BothRecords {
  facts: PullFacts;
  now: number;
}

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

export function isAtRevision(record: PullRequestRecord, at: { head: string; baseRef: string }): boolean {
  return record.revision?.head === at.head && record.revision.baseRef === at.baseRef;
}

/** The affected stacks as of GitHub's facts now. Anything older is `pending`, never a guess. */
export function currentDiscovery(context: RuleContext): DiscoveryStatus {
  if (!isAtRevision(context.record, context.facts)) return { kind: "pending" };
  return discoveryFor(context.record, wantedDiscovery(context));
}
