import { z } from "zod";
import { SealedValues, StateOutputs } from "../layers/outputs.ts";
import { ChangeList, PlanSummary } from "../plans/changes.ts";
import { ProbeResult } from "../rollouts/rollout.ts";
import { Discovery } from "../stacks/discovery.ts";
import { Footprint } from "../stacks/footprint.ts";
import { StateFacts } from "../states/lineage.ts";
import { Problem } from "../text/problem.ts";

/** The outputs that are not sensitive, by name. */
export const Outputs = z.record(z.string(), z.object({ type: z.json(), value: z.json() }));
export type Outputs = z.infer<typeof Outputs>;

/** A stack's outputs as its latest successful apply left them. */
export const RecordedOutputs = z.object({
  v: z.literal(1),
  stackId: z.string(),
  planId: z.string(),
  at: z.number(),
  outputs: Outputs,
});
export type RecordedOutputs = z.infer<typeof RecordedOutputs>;

/** `state` is what the backend has after the apply. `unsaved` is what the apply could not write there. */
const stateAfterApply = { state: StateFacts.optional() };
const unsavedByApply = {
  /** Whether Planlock has kept the unsaved state. */
  erroredState: z.boolean(),
  unsaved: z.union([StateFacts, z.literal("lost")]).optional(),
};

/** How a run ended, as its worker reports it. Only the three `appl…` kinds follow the start of an apply. */
export const Outcome = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("discovered"),
    discovery: Discovery,
    /** The states that no file pushed since the request's `since` can affect. */
    untouched: z.array(z.string()).optional(),
  }),
  z.object({ kind: z.literal("planned"), summary: PlanSummary, changes: ChangeList, values: SealedValues }),
  z.object({ kind: z.literal("read"), outputs: StateOutputs, values: SealedValues }),
  z.object({ kind: z.literal("inspected"), state: StateFacts }),
  /** One result for each of the stack's probes, in their order. */
  z.object({ kind: z.literal("probed"), results: z.array(ProbeResult) }),
  /** Terragrunt cannot evaluate the unit until these dependencies have outputs. */
  z.object({ kind: z.literal("lacks-outputs"), dependencies: z.array(z.string()) }),
  /** Trying again would fail the same way. */
  z.object({
    kind: z.literal("failed"),
    problems: z.array(Problem).min(1),
    /** For a discovery: a move of the base that does not overlap this cannot cure it. */
    footprint: Footprint.optional(),
  }),
  /** Git or storage was unreachable, or the worker is stopping: another attempt may work. */
  z.object({ kind: z.literal("retry"), problem: Problem }),
  /** The bundle is missing or altered, was made by another version of the binary, or used outputs that have changed. */
  z.object({ kind: z.literal("plan-unusable"), problem: Problem }),
  /** `withheld` has a keyed hash of each value that was left out because it holds a secret. */
  z.object({
    kind: z.literal("applied"),
    outputs: Outputs,
    withheld: z.array(z.string()).optional(),
    ...stateAfterApply,
  }),
  z.object({
    kind: z.literal("apply-failed"),
    problems: z.array(Problem).min(1),
    ...stateAfterApply,
    ...unsavedByApply,
  }),
  /** The binary was killed, so what it did may be missing from the state. */
  z.object({ kind: z.literal("apply-unknown"), problem: Problem, ...stateAfterApply, ...unsavedByApply }),
]);
export type Outcome = z.infer<typeof Outcome>;
export type OutcomeOf<Kind extends Outcome["kind"]> = Extract<Outcome, { kind: Kind }>;
