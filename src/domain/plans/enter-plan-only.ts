import type { Draft } from "../subjects/draft.ts";
import { holdsOf } from "../holds/repository-record.ts";
import { releaseHold } from "../holds/take-holds.ts";
import { plansOf } from "./entry.ts";

/**
 * Gives up what a pull request had from before plan-only mode. Another tool may now apply, which no generation
 * records, so no plan may outlive the mode. A state that Planlock did apply to is still ahead, and stays held.
 */
export function enterPlanOnly(draft: Draft, pull: number): void {
  for (const plan of plansOf(draft.record)) if (!plan.preview) plan.retired = true;
  for (const held of holdsOf(draft.repoRecord, pull)) if (held.hold.apply === null) releaseHold(draft, held);
}
