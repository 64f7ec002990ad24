import type { Driver } from "../drivers/driver.ts";
import type { Variables } from "../drivers/site.ts";
import { failure, RunIdentity } from "../identity/run-identity.ts";
import type { ResolvedSecrets } from "../secrets/secrets.ts";
import type { Started } from "./ask-to-start.ts";
import type { WorkerContext, WorkerStop } from "./context.ts";
import { give, NEXT, type Step } from "./step.ts";

/** Undefined for a stack without one. `own` are the stack's own variables, which it does not replace. */
type Assumed = { identity: { held: RunIdentity; own: Variables } | undefined };

/** The server has refused any of `own` that is a credential, which leaves such as `ARM_SUBSCRIPTION_ID`. */
function besides(own: Variables, variables: Variables): Variables {
  return Object.fromEntries(Object.entries(variables).filter(([name]) => !Object.hasOwn(own, name)));
}

/** Every run begins with the plan's identity. An apply's `init` and its reads of dependencies need no more. */
export const assumePlanIdentity: Step<
  WorkerContext & { secrets: ResolvedSecrets },
  Assumed & { secrets: ResolvedSecrets }
> = async ({ stack: { settings }, directory, run, services, secrets }) => {
  if (settings.identity === undefined) return give({ identity: undefined, secrets });
  const identity = {
    held: new RunIdentity(directory, run, services),
    own: { ...settings.envValues, ...secrets.environment },
  };
  const variables = await identity.held.assume("plan", run.signal);
  if (!variables.ok) return variables;
  const environment = { ...secrets.environment, ...besides(identity.own, variables.value) };
  return give({ identity, secrets: { ...secrets, environment } });
};

/** It never throws. The apply has started, so without its identity it ends as failed, though it has run nothing. */
export const assumeApplyIdentity: Step<
  WorkerContext & Started & Assumed & { driver: Driver },
  object,
  WorkerStop
> = async ({ identity, run: { interruption }, driver }) => {
  if (identity === undefined) return NEXT;
  const variables = await identity.held.assume("apply", interruption.applySignal).catch(failure);
  if (variables.ok) {
    driver.commands.session.replaceVariables(besides(identity.own, variables.value));
    return NEXT;
  }
  const causes = interruption.applyProblem === undefined ? variables.problems : [interruption.applyProblem];
  const nothing = { summary: "The apply did not get its identity, so nothing was changed.", remedy: "" };
  return { ok: false, outcome: { kind: "apply-failed", problems: [nothing, ...causes], erroredState: false } };
};
