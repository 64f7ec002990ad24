import type { Outcome } from "../../src/domain/runs/outcome.ts";
import { outcomeOf } from "../drivers/driver.ts";
import type { LiveOutputs } from "../drivers/state/outputs.ts";
import { outputsIn } from "../probes/address.ts";
import { runProbe } from "../probes/probes.ts";
import type { RunDirectory } from "../run-directory/run-directory.ts";
import { randomRunName } from "../run-directory/run-paths.ts";
import { type Reading, readOutputs } from "./read.ts";
import type { Facilities, Run } from "../runs/run.ts";
import { takePath } from "../steps/take-path.ts";

export async function probe(job: Reading, directory: RunDirectory, run: Run, facilities: Facilities): Promise<Outcome> {
  const { stack } = job;
  const { probes } = stack.rules;
  const outputs: LiveOutputs = {};
  const needed = new Set(probes.flatMap(({ url }) => outputsIn(url)));
  if (needed.size > 0) {
    const occupied = await takePath({ stack }, directory, run, facilities);
    if (occupied !== undefined) return occupied;
    const live = await readOutputs(job, directory, run, facilities);
    // Probes may go on for minutes, during which the stack's other runs can have its path.
    await directory.moveTo(randomRunName());
    if (!live.ok) return outcomeOf(live);
    for (const [name, { json, sensitive }] of Object.entries(live.value)) {
      if (needed.has(name)) outputs[name] = { json, sensitive: sensitive || run.redactor.redact(json) !== json };
    }
  }
  const probing = { outputs, hosts: facilities.host.operator.probeHosts, log: run.log };
  const results = await Promise.all(probes.map((one) => runProbe(one, probing, run.interruption.signal)));
  return { kind: "probed", results };
}
