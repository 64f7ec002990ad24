import { z } from "zod";

/** Rules see an output only as a keyed hash, which is equal exactly when two values are. */

/** Values by their hash, each encrypted by the worker that read it. Only `inputs` need any. */
export const SealedValues = z.record(z.string(), z.string());
export type SealedValues = z.infer<typeof SealedValues>;

export const MAX_TARGETS = 500;
export const TARGET_NAME = /^[A-Za-z0-9][\w.-]{0,62}$/;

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
