import { isDeepStrictEqual } from "node:util";
import type { Discovery, DiscoveryRequest } from "../stacks/discovery.ts";
import type { Blocker } from "../blockers/blocker.ts";
import type { Docket } from "./pull-request-record.ts";
import type { PullFacts } from "./facts.ts";
import { holdsOf, type Ledger } from "../holds/repository-record.ts";
import { listsOf } from "../layers/outputs-run.ts";
import type { Code } from "../stacks/stack.ts";

/** Everything that a rule may look at. */
export interface Situation {
  docket: Docket;
  ledger: Ledger;
  facts: PullFacts;
  now: number;
}

export type Findings =
  | { kind: "pending" }
  | { kind: "failed"; blockers: Blocker[] }
  | { kind: "found"; found: Discovery };

/** What merged is judged by the rules that stood before it merged, since those are what it was applied under. */
function codeOf({ docket, facts }: Situation): Code {
  const { base, head } = facts;
  if (facts.state !== "merged") return { rules: facts.defaultTip, base, head };
  const unchanged = facts.baseRef === facts.defaultBranch ? base : facts.defaultTip;
  return { rules: docket.discovery?.request.code.rules ?? unchanged, base, head };
}

export function wantedDiscovery(situation: Situation): DiscoveryRequest {
  const { docket, ledger, facts } = situation;
  const since = facts.state === "open" ? docket.revision?.reusable?.head : undefined;
  return {
    code: codeOf(situation),
    limits: facts.limits,
    added: docket.added,
    held: holdsOf(ledger, facts.number).map(({ state, hold }) => ({
      state,
      stackId: hold.stackId,
      appliedFrom: hold.apply?.code ?? null,
    })),
    landed: facts.merge?.commit ?? null,
    lists: listsOf(docket),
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

export function isAtRevision(docket: Docket, at: { head: string; baseRef: string }): boolean {
  return docket.revision?.head === at.head && docket.revision.baseRef === at.baseRef;
}

export function findingsFor(docket: Docket, wanted: DiscoveryRequest): Findings {
  const { discovery } = docket;
  const current = discovery !== null && discovery.revision === docket.revision?.serial;
  return current && answers(discovery.request, wanted) ? discovery.result : { kind: "pending" };
}

/** The affected stacks as of GitHub's facts now. Anything older is `pending`, never a guess. */
export function findings(situation: Situation): Findings {
  if (!isAtRevision(situation.docket, situation.facts)) return { kind: "pending" };
  return findingsFor(situation.docket, wantedDiscovery(situation));
}
