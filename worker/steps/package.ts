import type { Context } from "./context.ts";
import { NEXT, type Step } from "./step.ts";

/** Unpacks the stack's `source` into the checkout, if it has one. */
export const addPackage: Step<Context, object> = async ({ stack, directory, run, services }) => {
  const added = await services.packages.add(stack, directory.paths.tree, run.log, run.signal);
  return added.ok ? NEXT : added;
};
