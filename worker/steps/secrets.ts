import type { Plan } from "../drivers/driver.ts";
import { keptForApply } from "../drivers/plan/ephemeral.ts";
import type { Variables } from "../drivers/site.ts";
import type { ResolvedSecrets, SecretsRequest } from "../secrets/secrets.ts";
import type { WorkerContext } from "./context.ts";
import { give, type Step, type StepResult } from "./step.ts";

type Resolved = { secrets: ResolvedSecrets };

/** The plan's values of the `secret_vars` that its apply must be given again. The bundle carries them. */
export type PlannedSecrets = { plannedSecrets: Variables };

async function resolve(
  { stack, run, services }: WorkerContext,
  wanted: Pick<SecretsRequest, "phase" | "planned">,
): Promise<StepResult<Resolved>> {
  const resolved = await services.secrets.resolve({ repository: run.remote, stack, ...wanted }, run.signal);
  if (!resolved.ok) return resolved;
  run.redactor.add(...resolved.value.values);
  return give({ secrets: resolved.value });
}

export const resolvePlanSecrets: Step<WorkerContext, Resolved> = (state) => resolve(state, { phase: "plan" });

export const resolveApplySecrets: Step<WorkerContext & PlannedSecrets, Resolved> = (state) =>
  resolve(state, { phase: "apply", planned: state.plannedSecrets });

/** Fails a plan whose apply could not get its secrets, so that nobody approves it in vain. */
export const checkApplySecrets: Step<WorkerContext & Resolved & { plan: Plan }, PlannedSecrets> = async ({
  stack,
  directory,
  run,
  services,
  secrets,
  plan,
}) => {
  const planned = await keptForApply(secrets.variables, directory.paths);
  // A plan without changes has no apply, and may be the very repair.
  if (!plan.hasChanges) return give({ plannedSecrets: planned });
  const leased = services.secrets.leasedAmong(planned, stack.settings);
  if (leased.length > 0) return { ok: false, problems: leased };
  // Another pool's workers have an operator's file of their own.
  if (stack.rules.pools.plan === stack.rules.pools.apply) {
    const problems = services.secrets.ungranted({ repository: run.remote, stack, phase: "apply", planned });
    if (problems.length > 0) return { ok: false, problems };
  }
  return give({ plannedSecrets: planned });
};
