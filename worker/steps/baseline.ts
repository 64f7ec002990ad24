import { Baseline } from "../bundle/baseline.ts";
import type { Context } from "./context.ts";
import { give, type Step } from "./step.ts";

/** For a run that plans. The checkout's step says what is committed, and `openDriver` takes the snapshot. */
export const keepBaseline: Step<Context, { baseline: Baseline }> = async ({ directory }) =>
  give({ baseline: new Baseline(directory) });
