import { allowBotCommit } from "../../approval/bot-pushes.ts";
import { notPlannedAgain, stackNames } from "../../blockers/wordings/commands.ts";
import { voidOutputsRuns } from "../../layers/request-outputs.ts";
import { openSteps } from "../../pulls/pull-request-record.ts";
import { idsOf } from "../../pulls/stack-status.ts";
import { stateOf } from "../../runs/run.ts";
import { inspectAgain } from "../../states/inspections.ts";
import { dropRuns, type Draft } from "../../subjects/draft.ts";
import { stackList } from "../arguments.ts";
import { withSelector } from "../atlantis-selection.ts";
import { done, refuse, type Progress } from "../command.ts";
import { asWriter, whileRunnable, withStacks, type CommandDefinition, type WithStacks } from "../definition.ts";
import { select } from "../selection.ts";

/** Starts from discovery, so that it also recovers from a failed or cancelled one. */
function planAgain(draft: Draft, states: readonly string[]): void {
  const applying = new Set(openSteps(draft.record).map(({ step }) => step.state));
  const chosen = new Set<string | undefined>(states.filter((state) => !applying.has(state)));
  dropRuns(draft, (run) => run.task.kind === "plan" && chosen.has(stateOf(run)));
  for (const [state, entry] of Object.entries(draft.record.entries)) {
    if (!chosen.has(state)) continue;
    entry.halt = null;
    if (entry.watch?.verdict?.failures.length) entry.watch.again = true;
    if (entry.plan !== null) entry.plan.retired = true;
  }
  voidOutputsRuns(draft);
  // The steps of an accepted `/apply` rely on the inspections that are stored.
  if (applying.size === 0) inspectAgain(draft);
  draft.record.discovery = null;
}

function planEverything(draft: Draft): Progress {
  planAgain(draft, [...Object.keys(draft.record.entries), ...draft.record.runs.flatMap((run) => stateOf(run) ?? [])]);
  return done("Planning again whatever is not applied. The summary comment will show the result.");
}

function planNamed({ draft, request, all, found }: WithStacks<"plan">): Progress {
  const affected = new Set(idsOf(all));
  const { chosen, blockers } = select(request.stacks, [...new Set([...affected, ...found.known])], "stack");
  if (blockers.length > 0) return refuse(...blockers);

  const named = all.filter(({ stack }) => chosen.has(stack.id));
  const left = named.filter(({ status }) => status.kind === "applied" || status.kind === "applying");
  const again = named.filter((affected) => !left.includes(affected));
  const added = [...chosen].filter((id) => !affected.has(id));
  const applied = idsOf(left);
  if (again.length + added.length === 0) return refuse({ code: "nothing-to-plan", applied });
  // Naming an abandoned stack is the way to change one's mind about it.
  for (const { stack } of again) {
    const entry = draft.record.entries[stack.state];
    if (entry !== undefined) entry.abandoned = null;
  }
  const requested = again.filter(({ stack }) => stack.rules.onRequest).map(({ stack }) => stack.id);
  draft.record.added = [...new Set([...draft.record.added, ...added, ...requested])];
  planAgain(
    draft,
    again.map(({ stack }) => stack.state),
  );
  const planning = `Planning ${stackNames([...idsOf(again), ...added])}. The summary comment will show the result.`;
  return done(left.length > 0 ? `${planning} ${notPlannedAgain(applied)}` : planning);
}

export const PLAN: CommandDefinition<"plan"> = {
  help: {
    usage: "/plan [STACK...]",
    who: "write access",
    does: "Plans again. A named stack that was not affected is added.",
  },
  parse: (words) => stackList("plan", words),
  handle(input) {
    const { draft, command, request } = input;
    const plan = (): Progress =>
      request.stacks.length === 0
        ? whileRunnable(draft, () => planEverything(draft))
        : withStacks(input, (known) =>
            withSelector(request, known.found, (named) => planNamed({ ...known, request: named })),
          );
    return asWriter(input, () => allowBotCommit(draft, command, plan));
  },
};
