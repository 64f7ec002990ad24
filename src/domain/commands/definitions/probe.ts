import type { RuleContext } from "../../pulls/rule-context.ts";
import { type Affected, withoutLists } from "../../pulls/stack-status.ts";
import { probeAgain } from "../../rollouts/probes.ts";
import type { Draft } from "../../subjects/draft.ts";
import { some } from "../../text/text.ts";
import { stackList } from "../arguments.ts";
import { done, refuse, type Progress, type RequestOf } from "../command.ts";
import { asWriter, withStacks, type CommandDefinition } from "../definition.ts";
import { selectAffected } from "../selection.ts";

function probe(draft: Draft & RuleContext, request: RequestOf<"probe">, all: readonly Affected[]): Progress {
  const { chosen, blockers } = selectAffected(request.stacks, all);
  if (blockers.length > 0) return refuse(...blockers);
  const probed = probeAgain(draft, withoutLists(chosen)).map(({ stack }) => stack.id);
  if (probed.length === 0) return refuse({ code: "nothing-to-probe" });
  return done(`Probing ${some(probed)} again. The summary comment will show the result.`);
}

export const PROBE: CommandDefinition<"probe"> = {
  help: { usage: "/probe [STACK...]", who: "write access", does: "Runs the probes of applied stacks again." },
  parse: (words) => stackList("probe", words),
  handle: (draft, command, request) =>
    asWriter(draft, command, () => withStacks(draft, (all) => probe(draft, request, all))),
};
