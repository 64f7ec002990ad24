import type { LocalStack, LocalStackOrList } from "../../src/discovery/local/local.ts";
import { toMessage } from "../../src/domain/blockers/blocker.ts";
import { faultAhead } from "../../src/domain/layers/output-rules.ts";
import type { StateOutputs } from "../../src/domain/layers/outputs.ts";
import type { OutputsRecord } from "../../src/domain/layers/outputs-run.ts";
import { listsRead } from "../../src/domain/layers/reads.ts";
import {
  type UpstreamProgress,
  type UpstreamStatus,
  upstreamStatusOf,
} from "../../src/domain/layers/upstream-status.ts";
import type { OutputRef } from "../../src/domain/stacks/links.ts";
import { sourceOf } from "../../src/domain/stacks/target-list.ts";
import type { StackResult } from "./events.ts";
import type { Laptop } from "./laptop.ts";

export interface Progress {
  /** By state. */
  stacks: ReadonlyMap<string, LocalStackOrList>;
  /** By state, for the selected stacks that are done. */
  results: ReadonlyMap<string, StackResult>;
}

/** The stack to read for this output. A list stands for the workspaces that it lists, but not for its targets. */
export function sourceFor({ output }: OutputRef, node: LocalStackOrList | undefined): LocalStack | undefined {
  if (node === undefined || (node.kind === "targets" && node.links.targetsFrom?.output !== output)) return undefined;
  return sourceOf<LocalStack>(node)[0];
}

/** Whether the upstream's result leaves the output's live value to be of any use. */
function needsLiveValue(ref: OutputRef, result: StackResult | undefined): boolean {
  if (result === undefined) return true;
  if (result.kind === "planned" && faultAhead(ref, result.outputs) !== undefined) return false;
  return "outputs" in result && !Object.hasOwn(result.outputs.known, ref.output);
}

function progressOf(result: StackResult, live: StateOutputs): UpstreamProgress {
  if (!("outputs" in result)) return { kind: "deferred" };
  // Unlike a pull request's, a preview here takes the live value where the upstream's plan knows none.
  const hashes = Object.entries(live).map(([name, { hash }]) => [name, hash]);
  const outputs = { ...result.outputs, known: { ...Object.fromEntries(hashes), ...result.outputs.known } };
  const deferred = result.kind === "previewed";
  return { kind: deferred ? "deferred" : "planned", plan: { binding: { deferred }, summary: { outputs } } };
}

/**
 * Asks a pull request's own rule. The server reads every upstream, to bind a plan to their outputs. A dry run binds
 * nothing, so it reads only the values that Planlock passes on and that no plan knows.
 */
export async function checkUpstreams(
  stack: LocalStackOrList,
  { stacks, results }: Progress,
  laptop: Laptop,
): Promise<UpstreamStatus<LocalStack>> {
  const outputsRuns: Record<string, OutputsRecord["outputsRuns"][string]> = {};
  for (const ref of [...listsRead(stack, stacks), ...(stack.kind === "targets" ? [] : stack.links.inputs)]) {
    for (const state of ref.states) {
      const [source, result] = [sourceFor(ref, stacks.get(state)), results.get(state)];
      const isList = source?.links.listed.includes(ref.output) && result?.kind === "planned";
      if (source === undefined || !(isList || needsLiveValue(ref, result))) continue;
      const outputs = await laptop.read(source);
      const blockers = [toMessage({ code: "upstream-unreadable", upstream: source.id })];
      outputsRuns[state] = {
        outputs: outputs ?? {},
        lists: {},
        failure: outputs ? null : { passing: false, blockers },
      };
    }
  }
  const statuses = new Map<string, UpstreamProgress>();
  for (const [state, result] of results) {
    const { outputs: live = {}, failure = null } = outputsRuns[state] ?? {};
    statuses.set(state, progressOf(result, live));
    if (result.kind !== "planned") continue;
    const planned = Object.entries(result.outputs.known).map(([name, hash]) => [
      name,
      { hash, sensitive: false, names: live[name]?.names ?? null },
    ]);
    outputsRuns[state] = { outputs: { ...live, ...Object.fromEntries(planned) }, lists: {}, failure };
  }
  const upstreams = { record: { outputsRuns, values: laptop.values }, isRead: () => true, stacks, statuses };
  const status = upstreamStatusOf<LocalStack>(stack, upstreams);
  if (status.kind !== "deferred" || stack.kind === "targets") return status;
  // A pull request shows a broken input once the stack stops waiting. A dry run ends before that, so it asks of each now.
  const blockers = stack.links.inputs.flatMap((input) => {
    const reads = input.states.map((state) => ({ state, outputs: [input.output] }));
    const links = { ...stack.links, reads, inputs: [input], targetsFrom: null };
    const alone = upstreamStatusOf<LocalStack>({ ...stack, links }, upstreams);
    return alone.kind === "broken" ? alone.blockers : [];
  });
  return blockers.length > 0 ? { kind: "broken", sources: [], blockers } : status;
}
