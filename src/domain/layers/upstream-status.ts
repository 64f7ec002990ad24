import { type Blocker, fromProblems, fromStored } from "../blockers/blocker.ts";
import { hashOf } from "../collections/hash.ts";
import type { Plan } from "../plans/entry.ts";
import type { Links, OutputRef } from "../stacks/links.ts";
import type { Stack } from "../stacks/stack.ts";
import type { StackStatus } from "../stacks/status.ts";
import { sourceOf, type StackOrList, type TargetList } from "../stacks/target-list.ts";
import type { PlanningRecord } from "../subjects/subject-record.ts";
import { faultAhead, takeOutput } from "./output-rules.ts";
import { hasList, type OutputsRecord, readsAny, upstreamHash } from "./outputs-run.ts";
import { listsRead, orderedReads, upstreamsRead } from "./reads.ts";

/** What a plan is made with: a hash of all that it reads upstream, and the hash of each variable in `inputs`. */
export interface UpstreamValues {
  upstream: string;
  given: Record<string, string>;
}

/** Whether the outputs that a stack reads are known. `sources` are the upstreams whose outputs must be read for it. */
export type UpstreamStatus<Source = Stack> = { sources: Source[] } & (
  | { kind: "ready"; values: UpstreamValues }
  /** An upstream's plan or outputs run has not reported yet. */
  | { kind: "unsure" }
  | { kind: "deferred"; blockers: Blocker[]; preview: UpstreamValues | "unsure" | "none" }
  | { kind: "broken"; blockers: Blocker[] }
);

/** A pull request's stacks, or a working tree's, which have no commits. */
type AnyStack = Omit<Stack, "code">;
type Node<Source> = Source | TargetList<Source>;

interface PlanAhead {
  binding: Pick<Plan["binding"], "deferred">;
  summary: Pick<Plan["summary"], "outputs">;
}

/** As much of a `StackStatus` as matters to the stacks downstream. */
export interface UpstreamProgress {
  kind: StackStatus["kind"];
  plan?: PlanAhead | null;
  previewing?: boolean;
}

/** What a pull request, a drift check or a dry run knows of the upstreams. */
export interface Upstreams<Source = Stack> {
  record: OutputsRecord & Pick<PlanningRecord, "values">;
  /** Whether the record holds a current outputs run of this stack. */
  isRead: (source: Source) => boolean;
  stacks: ReadonlyMap<string, Node<Source>>;
  /** Of those that are affected. */
  statuses: ReadonlyMap<string, UpstreamProgress>;
}

interface Edge<Source = AnyStack> {
  upstream: Source;
  outputs: string[] | null;
  status: UpstreamProgress | undefined;
  /** The upstream's plan, if the pull request has yet to apply it. */
  plan: PlanAhead | undefined;
}

function planAhead(status: UpstreamProgress | undefined): PlanAhead | undefined {
  const ahead = status?.kind === "planned" || status?.kind === "applying" || status?.kind === "deferred";
  return (ahead ? status.plan : null) ?? undefined;
}

function edgesOf<Source extends AnyStack>(
  reads: Links["reads"],
  { stacks, statuses }: Upstreams<Source>,
): Edge<Source>[] {
  return upstreamsRead<Source>(reads, stacks).map((read) => {
    const status = statuses.get(read.upstream.state);
    return { ...read, status, plan: planAhead(status) };
  });
}

function changing({ outputs, plan }: Edge): string[] {
  return (plan?.summary.outputs.changed ?? []).filter((name) => readsAny(outputs, [name]));
}

/** Whether the pull request is about to change an output that the stack reads. */
export function willChange({ links }: StackOrList, upstreams: Upstreams): boolean {
  return edgesOf(orderedReads(links), upstreams).some((edge) => changing(edge).length > 0);
}

function isStalled({ status }: Edge): boolean {
  return status?.kind === "halted" || status?.kind === "blocked";
}

function isInDoubt({ status }: Edge): boolean {
  return status?.kind === "planning" || (status?.kind === "applying" && status.plan === null);
}

function defers(edge: Edge): boolean {
  return isStalled(edge) || edge.status?.kind === "deferred" || changing(edge).length > 0;
}

function waitingFor(edges: readonly Edge[]): Blocker {
  const ahead = edges.map(({ upstream }) => upstream.id);
  return { code: "deferred", ahead, changing: [...new Set(edges.flatMap(changing))] };
}

function foreseen(refs: readonly OutputRef[], edges: readonly Edge[]): Blocker[] {
  return refs.flatMap((ref) =>
    edges.flatMap(({ upstream, plan }) => {
      if (plan === undefined || plan.binding.deferred || !ref.states.includes(upstream.state)) return [];
      return faultAhead(ref, plan.summary.outputs) ?? [];
    }),
  );
}

/** The inputs for a deferred stack's preview: the values that upstream plans already know, or else the live outputs. */
function previewOf({ links }: AnyStack, edges: readonly Edge[], record: Upstreams["record"]): UpstreamValues | "none" {
  const byState = new Map(edges.map((edge) => [edge.upstream.state, edge]));
  const given: UpstreamValues["given"] = {};
  for (const { variable, output, states } of links.inputs) {
    const hashes = states.map((state) => {
      const edge = byState.get(state);
      if (edge?.plan !== undefined) return edge.plan.summary.outputs.known[output];
      return edge === undefined || defers(edge) ? undefined : record.outputsRuns[state]?.outputs[output]?.hash;
    });
    const [hash] = hashes;
    if (hash === undefined || record.values[hash] === undefined || new Set(hashes).size > 1) return "none";
    given[variable] = hash;
  }
  return { upstream: hashOf(given), given };
}

function deferral<Source extends AnyStack>(
  stack: Node<Source>,
  edges: readonly Edge<Source>[],
  upstreams: Upstreams<Source>,
): UpstreamStatus<Source> {
  const blockers = [waitingFor(edges.filter(defers))];
  const isUnread = (upstream: Source): boolean => !upstreams.isRead(upstream);
  if (stack.kind === "targets") {
    // The present targets must be held before their list changes: afterwards nothing else tells which have gone.
    const sources = edges.filter(({ status }) => status?.kind === "planned").map(({ upstream }) => upstream);
    if (sources.some(isUnread)) return { kind: "unsure", sources };
    const failures = failuresOf(sources, upstreams);
    return failures ?? { kind: "deferred", sources, blockers, preview: "none" };
  }
  if (edges.some(isStalled)) return { kind: "deferred", sources: [], blockers, preview: "none" };
  const passed = new Set(stack.links.inputs.flatMap(({ states }) => states));
  const sources = edges
    .filter((edge) => edge.plan === undefined && !defers(edge) && passed.has(edge.upstream.state))
    .map(({ upstream }) => upstream);
  const unsure = sources.some(isUnread) || edges.some(({ status }) => status?.kind === "deferred" && status.previewing);
  const preview = unsure ? "unsure" : previewOf(stack, edges, upstreams.record);
  return { kind: "deferred", sources, blockers, preview };
}

function failuresOf<Source extends AnyStack>(
  sources: Source[],
  { record }: Upstreams<Source>,
): UpstreamStatus<Source> | undefined {
  const failures = sources.flatMap(({ state }) => record.outputsRuns[state]?.failure ?? []);
  if (failures.length === 0) return undefined;
  const blockers = failures.flatMap((failure) => fromStored(failure.blockers));
  const passing = failures.every((failure) => failure.passing);
  return passing ? { kind: "deferred", sources, blockers, preview: "none" } : { kind: "broken", sources, blockers };
}

/** A removed directory needs its list only to know which targets it had. */
function listsBehind<Source extends AnyStack>(stack: Node<Source>, { stacks, record }: Upstreams<Source>): OutputRef[] {
  if (!stack.removed) return listsRead(stack, stacks);
  const own = stack.links.targetsFrom;
  return stack.kind === "targets" && own !== null && !hasList(record, own) ? [own] : [];
}

function statusOnceRead<Source extends AnyStack>(
  stack: Node<Source>,
  sources: Source[],
  upstreams: Upstreams<Source>,
): UpstreamStatus<Source> {
  const { record, statuses } = upstreams;
  const outputsOf = (state: string): PlanningRecord["outputsRuns"][string]["outputs"] =>
    record.outputsRuns[state]?.outputs ?? {};
  const lists = listsBehind(stack, upstreams);
  const needed = new Set([...lists, ...stack.links.inputs].flatMap(({ states }) => states));
  const empty = sources.filter(
    ({ state }) => needed.has(state) && !statuses.has(state) && Object.keys(outputsOf(state)).length === 0,
  );
  const unapplied: Blocker = { code: "upstream-unapplied", ahead: empty.map(({ id }) => id) };
  if (empty.length > 0) return { kind: "deferred", sources, blockers: [unapplied], preview: "none" };

  const blockers = lists.flatMap((ref): Blocker | Blocker[] => {
    const taken = takeOutput(ref, ref.states.map(outputsOf));
    return "code" in taken ? taken : taken.names === null ? { code: "not-targets", ...ref } : [];
  });
  const given: UpstreamValues["given"] = {};
  for (const input of blockers.length > 0 || stack.kind === "targets" ? [] : stack.links.inputs) {
    const taken = takeOutput(input, input.states.map(outputsOf));
    if ("code" in taken) blockers.push(taken);
    else if (record.values[taken.hash] === undefined) blockers.push({ code: "output-too-large", ...input });
    else given[input.variable] = taken.hash;
  }
  if (blockers.length > 0) return { kind: "broken", sources, blockers };
  return { kind: "ready", sources, values: { upstream: upstreamHash(record, stack.links.reads), given } };
}

/** Undefined once each source has a current outputs run that succeeded. */
function untilRead<Source extends AnyStack>(
  sources: Source[],
  upstreams: Upstreams<Source>,
): UpstreamStatus<Source> | undefined {
  return sources.every(upstreams.isRead) ? failuresOf(sources, upstreams) : { kind: "unsure", sources };
}

/** A removed stack is destroyed before its upstreams change, so it takes their outputs as they are now. */
export function upstreamStatusOf<Source extends AnyStack>(
  stack: Node<Source>,
  upstreams: Upstreams<Source>,
): UpstreamStatus<Source> {
  const { links } = stack;
  const edges = edgesOf(orderedReads(links), upstreams);
  const lists = listsBehind(stack, upstreams);
  // A backend's workspaces do not depend on any upstream, so they are listed while those are still being planned.
  const unlisted =
    stack.kind === "targets" && lists.length > 0 ? untilRead(sourceOf<Source>(stack), upstreams) : undefined;
  if (unlisted !== undefined) return unlisted;
  if (links.blocked) return { kind: "broken", sources: [], blockers: fromProblems("not-plannable", [links.blocked]) };
  if (!stack.removed) {
    if (edges.some(isInDoubt)) return { kind: "unsure", sources: [] };
    const blockers = foreseen([...lists, ...links.inputs], edges);
    if (blockers.length > 0) return { kind: "broken", sources: [], blockers };
    if (edges.some(defers)) return deferral(stack, edges, upstreams);
  }
  const listing = lists.flatMap(({ states }) => states.flatMap((state) => upstreams.stacks.get(state) ?? []));
  const read = upstreamsRead<Source>(links.reads, upstreams.stacks).map(({ upstream }) => upstream);
  const sources = [...new Set([...read, ...listing])].flatMap(sourceOf<Source>);
  return untilRead(sources, upstreams) ?? statusOnceRead(stack, sources, upstreams);
}
