import { packPlan } from "../bundle/bundle.ts";
import type { Plan } from "../drivers/driver.ts";
import { withStorage } from "../runs/run.ts";
import type { Before } from "./checkout.ts";
import type { WorkerContext } from "./context.ts";
import type { PlannedSecrets } from "./secrets.ts";
import { give, type Step } from "./step.ts";

/** Stores the plan file with all that the plan wrote. A plan that can never be applied has no bundle and no digest. */
export const storeBundle: Step<
  WorkerContext & Before & PlannedSecrets & { plan: Plan },
  { bundleDigest: string | null }
> = async ({ stack, directory, run, services: { artifacts, leaseMs }, snapshot, plannedSecrets, plan }) => {
  if (snapshot === null || !plan.hasChanges || plan.mocked.length > 0) return give({ bundleDigest: null });
  const bundle = await packPlan(directory, snapshot, { secretVars: plannedSecrets, json: plan.json });
  if (!bundle.ok) return bundle;
  const identity = { repositoryId: run.remote.id, state: stack.state, planId: run.lease.ticket.runId };
  const sealed = await artifacts.sealBundle(identity, bundle.value, run.signal);
  if (!sealed.ok) return sealed;
  const store = (): Promise<void> => artifacts.storeBundle(identity, sealed.value, run);
  await withStorage(store, run, leaseMs).finally(() => sealed.value.close());
  const { bytes, digest } = sealed.value;
  run.log.write(`Stored the plan: ${bytes.toLocaleString("en-US")} bytes, SHA-256 ${digest}`);
  return give({ bundleDigest: digest });
};
