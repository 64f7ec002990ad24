import { z } from "zod";
import { BlockerMessage } from "../blockers/blocker.ts";

/** Rules see an output only as a keyed hash, which is equal exactly when two values are. */

/** Values by their hash, each encrypted by the worker that read it. Only `inputs` need any. */
export const SealedValues = z.record(z.string(), z.string());
export type SealedValues = z.infer<typeof SealedValues>;

/** A state's outputs, by name. A state that does not exist has none. */
export const StateOutputs = z.record(
  z.string(),
  z.object({
    hash: z.string(),
    /** Also when it holds one of the run's secrets. */
    sensitive: z.boolean(),
    /** For an output in `listed` that is a list of up to `MAX_TARGETS` distinct target names, and for a list of workspaces. */
    names: z.array(z.string()).nullable(),
  }),
);
export type StateOutputs = z.infer<typeof StateOutputs>;

/** What a plan does to the outputs. One that is `changed` and not `present` is dropped. */
export const PlannedOutputs = z.object({
  /** After the apply. An output whose value is null is not kept in a state, and so is not present. */
  present: z.array(z.string()),
  changed: z.array(z.string()),
  sensitive: z.array(z.string()),
  /** The hash of each `exported` output whose value is known before the apply, for downstream previews. */
  known: z.record(z.string(), z.string()),
});
export type PlannedOutputs = z.infer<typeof PlannedOutputs>;

/** What an outputs run's result is true for. `wanted` is a hash of which values and lists were asked for. */
export const Basis = z.object({ revision: z.int(), generation: z.int(), wanted: z.string() });
export type Basis = z.infer<typeof Basis>;

/**
 * The result of a run that read an upstream's outputs from its state. Anyone may have applied the upstream, so its
 * outputs are never taken from Planlock's own records.
 */
export const OutputsRun = z.object({
  /** Null once `/plan` has asked for the outputs to be read again. */
  basis: Basis.nullable(),
  /** How many applies had started on the state. */
  starts: z.int(),
  at: z.number(),
  /** False from when a downstream stack is next to be applied, until a run that began after that has reported. */
  fresh: z.boolean(),
  /** From the last run that succeeded. */
  outputs: StateOutputs,
  /** The last that each `listed` output was seen to hold. Removed targets need it after their upstream has dropped it. */
  lists: z.record(z.string(), z.array(z.string())),
  /** `passing` when it only waits for outputs from further upstream. */
  failure: z.object({ passing: z.boolean(), blockers: z.array(BlockerMessage) }).nullable(),
});
export type OutputsRun = z.infer<typeof OutputsRun>;
