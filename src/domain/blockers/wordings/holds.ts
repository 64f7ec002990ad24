import { code } from "../../text/text.ts";
import { typed } from "../../text/typed-command.ts";
import { BLOCKED, wording } from "../wording.ts";

/** `stack` is the holder's name for the stack. */
export interface Held {
  holder: number;
  stack: string;
}

function unlock(stack: string): string {
  return `a maintainer can comment ${typed("unlock", stack)}`;
}

export const HOLDS = {
  held: wording(BLOCKED, ({ holder, stack }: Held) => ({
    summary: `It is waiting for #${holder}, which holds this state until it merges.`,
    remedy: `It is planned again by itself when #${holder} merges. If that will not happen, ${unlock(stack)}.`,
  })),
  "held-deadlock": wording(BLOCKED, ({ holder, stack }: Held) => ({
    summary: `#${holder} holds this state and is itself waiting for this pull request, so neither can go on.`,
    remedy: `Take the stack out of one of them, or ${unlock(stack)}.`,
  })),
  "held-orphaned": wording(BLOCKED, ({ holder, stack }: Held) => ({
    summary: `#${holder} applied to this state and was then closed, so the state may be ahead of the base branch.`,
    remedy: `Reopen #${holder} and merge it, as it is or with a revert applied, or ${unlock(stack)}, after which a plan here may undo its change.`,
  })),
  "held-diverged": wording(BLOCKED, ({ holder, stack }: Held) => ({
    summary: `#${holder} was merged, and Planlock cannot show that its apply branch now has what was applied to this state.`,
    remedy: `Once someone has compared the two, ${unlock(stack)}. The next plan then shows the difference.`,
  })),
  "kept-hold": wording(BLOCKED, ({ stack, diverged }: { stack: string; diverged: boolean }) => ({
    summary: diverged
      ? `${code(stack)} stays held: no apply branch is known to have what was applied.`
      : `${code(stack)} stays held: it was applied and not merged. Reopen this pull request and merge it, as it is or with a revert applied.`,
    remedy: `A maintainer can comment ${typed("unlock", stack)} to let others go on.`,
  })),
};
