import type { LocalStackOrList } from "../../src/discovery/local/local.ts";
import type { Consumer } from "../../src/domain/layers/output-rules.ts";
import type { UpstreamStatus } from "../../src/domain/layers/upstream-status.ts";
import { overLimit } from "../../src/domain/plans/destroy-rules.ts";
import { planRules, policyVerdict } from "../../src/domain/plans/plan-rules.ts";
import type { StackResult } from "./events.ts";
import type { Laptop } from "./laptop.ts";

/** Plans or previews one stack if its upstreams allow, and judges the plan by a pull request's rules. */
export async function planStack(
  stack: LocalStackOrList,
  upstreams: UpstreamStatus<unknown>,
  consumers: readonly Consumer[],
  laptop: Laptop,
): Promise<StackResult> {
  if (upstreams.kind === "unsure") throw new Error("A dry run reads each upstream before it asks about it.");
  if (upstreams.kind === "broken") return { kind: "blocked", blockers: upstreams.blockers };
  const ahead =
    upstreams.kind === "ready" ? [] : upstreams.blockers.flatMap((each) => ("ahead" in each ? each.ahead : []));
  const values = upstreams.kind === "ready" ? upstreams.values : upstreams.preview;
  if (typeof values === "string" || stack.kind === "targets") {
    return ahead.length === 0 ? { kind: "failed" } : { kind: "input-unknown", waitsFor: [...new Set(ahead)] };
  }

  const planned = await laptop.plan(stack, values.given);
  const lacking = planned.ok ? planned.value.plan.mocked : (planned.lacking ?? []);
  const waitsFor = [...new Set([...ahead, ...lacking])];
  if (!planned.ok) {
    if (waitsFor.length === 0) return { kind: "failed" };
    // A preview that fails says little, since the missing outputs may be why.
    return planned.lacking === undefined
      ? { kind: "preview-failed", waitsFor }
      : { kind: "lacks-outputs", waitsFor, lacking };
  }

  const {
    plan: { hasChanges, counts, changes, mocked, unknownActions, skipped, files },
    sealed: { outputs },
    policy,
    policyErrorDetails,
  } = planned.value;
  const made = {
    plan: { hasChanges, counts, changes, mocked, ...(files && { files }) },
    outputs,
    policy,
    policyErrorDetails,
  };
  // A unit that Terragrunt skips has no plan for a policy to judge.
  const judged = skipped === undefined ? stack : { ...stack, rules: { ...stack.rules, policies: null } };
  if (waitsFor.length > 0) return { kind: "previewed", waitsFor, ...made, blockers: policyVerdict(judged, policy) };
  const summary = { hasChanges, counts, unknownActions, outputs, policy };
  return {
    kind: "planned",
    ...made,
    blockers: [
      ...overLimit({ stack, doubt: undefined }, { id: "dry-run", preview: false, summary }),
      ...planRules({ stack: judged, summary, consumers }),
    ],
  };
}
