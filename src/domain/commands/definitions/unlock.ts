import { needsRole } from "../../approval/commenter-rules.ts";
import type { Blocker } from "../../blockers/blocker.ts";
import { allHolds, type HeldState, type Hold } from "../../holds/repository-record.ts";
import { releaseHold } from "../../holds/take-holds.ts";
import type { RuleContext } from "../../pulls/rule-context.ts";
import { audit, editState } from "../../subjects/draft.ts";
import { lastFound } from "../../subjects/shared-fields.ts";
import { code } from "../../text/text.ts";
import { stackAndReason } from "../arguments.ts";
import { done, refuse, type Command, type Progress } from "../command.ts";
import type { CommandDefinition, Input } from "../definition.ts";
import { resolveName, unknownStack } from "../selection.ts";

/** `/unlock` accepts the holder's name for a stack and this pull request's name for it. They differ after a move. */
function heldStacks({ record, repoRecord }: RuleContext): { id: string; held: HeldState }[] {
  const ownIds = new Map((lastFound(record)?.stacks ?? []).map(({ state, id }) => [state, id]));
  return allHolds(repoRecord).flatMap((held) =>
    [...new Set([held.hold.stackId, ownIds.get(held.state) ?? held.hold.stackId])].map((id) => ({ id, held })),
  );
}

function releasable(hold: Hold, command: Command): Blocker[] {
  if (hold.apply?.outcome === "running") return [{ code: "apply-running", holder: hold.pull }];
  return hold.takenAt <= command.at ? [] : [{ code: "hold-is-newer", holder: hold.pull }];
}

function unlock({ draft, command, request }: Input<"unlock">): Progress {
  const candidates = heldStacks(draft);
  const ids = [...new Set(candidates.map(({ id }) => id))];
  const name = resolveName(request.stack, ids);
  const chosen = candidates.filter(({ id }) => id === name).map(({ held }) => held);
  const blockers = [
    ...needsRole(draft.facts, command.author, "maintain"),
    ...(name === undefined ? [unknownStack(request.stack, ids, "held")] : []),
    ...chosen.flatMap(({ hold }) => releasable(hold, command)),
  ];
  if (blockers.length > 0) return refuse(...blockers);
  const messages = chosen.map((held) => {
    const { pull, stackId, apply, status } = held.hold;
    audit(draft, { kind: "unlocked", actor: command.author, stackId, commandId: command.id, detail: request.reason });
    releaseHold(draft, held);
    const released = `#${pull} no longer holds ${code(stackId)}.`;
    if (apply === null) return released;
    editState(draft, held.state).unlockedFrom = pull;
    return `${released} What it applied is still in the state${status === "diverged" ? "" : " and is not merged"}, so later plans may revert it.`;
  });
  return done(messages.join(" "));
}

export const UNLOCK: CommandDefinition<"unlock"> = {
  help: {
    usage: "/unlock STACK [reason]",
    who: "maintain or admin",
    does: "Clears a hold. It works on closed pull requests too.",
  },
  parse: (words) => stackAndReason("unlock", words),
  handle: unlock,
};
