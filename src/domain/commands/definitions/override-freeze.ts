import { needsRole } from "../../approval/commenter-rules.ts";
import { isResolved } from "../../pulls/stack-status.ts";
import { periodKey } from "../../rollouts/freeze-rules.ts";
import { audit } from "../../subjects/draft.ts";
import { some } from "../../text/text.ts";
import { invalid, reasonOf } from "../arguments.ts";
import { done, refuse, type Progress, CLOCK_SLACK_MS } from "../command.ts";
import { withStacks, type CommandDefinition, type WithStacks } from "../definition.ts";

/** Overrides only the freezes that were on when the comment was written. */
function overrideFreeze({ draft, command, request, all }: WithStacks<"override-freeze">): Progress {
  const periods = all
    .filter((affected) => !isResolved(affected))
    .flatMap(({ freezes }) => freezes)
    .filter(({ from }) => from <= command.at + CLOCK_SLACK_MS);
  const blockers = needsRole(draft.facts, command.author, "admin");
  if (periods.length === 0) blockers.push({ code: "not-frozen" });
  if (blockers.length > 0) return refuse(...blockers);
  const revision = draft.record.revision?.serial ?? 0;
  const names = [...new Set(periods.map(({ freeze }) => freeze.name))];
  for (const period of new Set(periods.map(periodKey)))
    draft.record.freezeOverrides.push({ period, revision, by: command.author });
  const detail = `${names.join(", ")}: ${request.reason}`;
  audit(draft, { kind: "freeze-overridden", actor: command.author, commandId: command.id, detail });
  return done(`This commit may be applied during ${some(names)}. That still takes the usual approval and \`/apply\`.`);
}

export const OVERRIDE_FREEZE: CommandDefinition<"override-freeze"> = {
  help: {
    usage: "/override-freeze REASON",
    who: "admin",
    does: "Lets this commit be applied during the freezes that are on.",
  },
  // Planlock's own hint reads `/override-freeze REASON`, and a copy of that gives no reason.
  parse: (words) =>
    words.length > 0 && words.join() !== "REASON"
      ? { kind: "override-freeze", reason: reasonOf(words) }
      : invalid("`/override-freeze` needs a reason.", "Say after it why this cannot wait."),
  handle: (input) => withStacks(input, overrideFreeze),
};
