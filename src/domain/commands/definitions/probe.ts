import { withoutLists } from "../../pulls/stack-status.ts";
import { probeAgain } from "../../rollouts/probes.ts";
import { some } from "../../text/text.ts";
import { stackList } from "../arguments.ts";
import { done, refuse, type Progress } from "../command.ts";
import { asWriter, withStacks, type CommandDefinition, type WithStacks } from "../definition.ts";
import { selectAffected } from "../selection.ts";

function probe({ draft, request, all }: WithStacks<"probe">): Progress {
  const { chosen, blockers } = selectAffected(request.stacks, all);
  if (blockers.length > 0) return refuse(...blockers);
  const probed = probeAgain(draft, withoutLists(chosen)).map(({ stack }) => stack.id);
  if (probed.length === 0) return refuse({ code: "nothing-to-probe" });
  return done(`Probing ${some(probed)} again. The summary comment will show the result.`);
}

export const PROBE: CommandDefinition<"probe"> = {
  help: { usage: "/probe [STACK...]", who: "write access", does: "Runs the probes of applied stacks again." },
  parse: (words) => stackList("probe", words),
  handle: (input) => asWriter(input, () => withStacks(input, probe)),
};
