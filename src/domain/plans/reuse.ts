import { openSteps, type PullRequestRecord, type Revision } from "../pulls/pull-request-record.ts";
import type { Discovery } from "../stacks/discovery.ts";
import { isStack } from "../stacks/target-list.ts";
import type { Draft } from "../subjects/draft.ts";
import { entryOf, plansOf } from "./entry.ts";

/**
 * The revision whose plans a push from `previous` may reuse. One that was pushed over before it had any plan passes
 * on its own, so the worker always judges every file that has changed since the plans were last good.
 */
export function reusableAfter(record: PullRequestRecord, previous: Revision): Revision["reusable"] {
  const planned = plansOf(record).some(({ binding, retired }) => binding.revision === previous.serial && !retired);
  return planned ? { serial: previous.serial, head: previous.head } : previous.reusable;
}

/**
 * Binds to this revision the plans of the `untouched` states, which the push cannot have changed. All else that binds
 * a plan still does. Each starts again as unpublished, so no command, approval or override from before the push counts.
 */
export function reusePlans({ record }: Draft, found: Discovery, untouched: readonly string[]): void {
  const { revision } = record;
  if (revision?.reusable === undefined) return;
  const { serial } = revision.reusable;
  delete revision.reusable;
  const states = new Set(untouched);
  for (const { step } of openSteps(record)) states.delete(step.state);
  for (const { state, digest, code } of found.stacks.filter(isStack)) {
    const { plan } = entryOf(record, state);
    if (plan === null || !states.has(state) || plan.retired || plan.summary.mocked.length > 0) continue;
    if (plan.binding.revision !== serial || plan.binding.digest !== digest) continue;
    plan.binding.revision = revision.serial;
    plan.reusedFrom ??= plan.code;
    plan.code = code;
    plan.publishedAt = null;
    plan.approvableSince = null;
    plan.allowedBy = null;
  }
}
