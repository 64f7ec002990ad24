import type { Blocker } from "../blockers/blocker.ts";
import { waitsOn, type Hold, type RepositoryRecord } from "./repository-record.ts";
import { typed } from "../commands/syntax.ts";

export function notHeld(repoRecord: RepositoryRecord, pull: number, hold: Hold | undefined): Blocker[] {
  if (hold === undefined) return [];
  const holder = `#${hold.pull}`;
  const unlock = `a maintainer can comment ${typed("unlock", hold.stackId)}`;
  switch (hold.status) {
    case "orphaned":
      return [
        {
          code: "held-orphaned",
          summary: `${holder} applied to this state and was then closed, so the state may be ahead of the base branch.`,
          remedy: `Reopen ${holder} and merge it, as it is or with a revert applied, or ${unlock}, after which a plan here may undo its change.`,
        },
      ];
    case "diverged":
      return [
        {
          code: "held-diverged",
          summary: `${holder} was merged, and Planlock cannot show that its apply branch now has what was applied to this state.`,
          remedy: `Once someone has compared the two, ${unlock}. The next plan then shows the difference.`,
        },
      ];
    case "held":
      if (waitsOn(repoRecord, hold.pull, pull)) {
        return [
          {
            code: "held-deadlock",
            summary: `${holder} holds this state and is itself waiting for this pull request, so neither can go on.`,
            remedy: `Take the stack out of one of them, or ${unlock}.`,
          },
        ];
      }
      return [
        {
          code: "held",
          summary: `It is waiting for ${holder}, which holds this state until it merges.`,
          remedy: `It is planned again by itself when ${holder} merges. If that will not happen, ${unlock}.`,
        },
      ];
  }
}
