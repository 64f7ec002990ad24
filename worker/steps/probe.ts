import type { LiveOutputs } from "../drivers/state/outputs.ts";
import { outputsIn } from "../probes/address.ts";
import { runProbe } from "../probes/probes.ts";
import type { Ending } from "../runs/run.ts";
import type { Context } from "./context.ts";
import type { Live } from "./outputs.ts";
import { give, type Step } from "./step.ts";

function outputsNeeded({ stack }: Context): string[] {
  return stack.rules.probes.flatMap(({ url }) => outputsIn(url));
}

/** Probes whose addresses hold no output need no checkout. */
export function ifProbesNeedOutputs<Needs extends Context, Stop>(
  read: Step<Needs, Live, Stop>,
): Step<Needs, Live, Stop> {
  return async (state) => (outputsNeeded(state).length > 0 ? read(state) : give({ live: {} }));
}

/** Runs all of the stack's probes at once, each with its own retries. */
export const probe: Step<Context & Live, { ending: Ending }> = async (state) => {
  const { stack, run, services, live } = state;
  const needed = outputsNeeded(state);
  const outputs: LiveOutputs = {};
  for (const [name, { json, sensitive }] of Object.entries(live)) {
    if (needed.includes(name)) outputs[name] = { json, sensitive: sensitive || run.redactor.redact(json) !== json };
  }
  const { operator, network } = services.host;
  const probing = { outputs, hosts: operator.probeHosts, limit: network?.limit, log: run.log };
  const results = await Promise.all(stack.rules.probes.map((one) => runProbe(one, probing, run.signal)));
  return give({ ending: { outcome: { kind: "probed", results } } });
};
