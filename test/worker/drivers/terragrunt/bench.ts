import type { Settings, Stack } from "../../../../src/domain/stacks/stack.ts";
import { startBench } from "../../support/bench.ts";

export const INCLUDE = 'include "root" { path = find_in_parent_folders("root.hcl") }\n';

/** A bench whose repository has a root.hcl that gives each unit a state of its directory's name. */
export async function startTerragruntBench(binary: string) {
  const bench = await startBench();
  const address = `"${bench.states.url}/state/\${basename(get_terragrunt_dir())}"`;
  const root = `remote_state {
    backend  = "http"
    generate = { path = "backend.tf", if_exists = "overwrite" }
    config   = { address = ${address}, lock_address = ${address}, unlock_address = ${address} }
  }`;
  let serial = 0;

  async function plan(stack: Stack, given = {}) {
    const run = await bench.offer({ kind: "plan", stack, preview: false, given });
    const outcome = await bench.outcomeOf(run);
    const log = String(await bench.artifacts.readLog(run.id));
    return { ...outcome, log, apply: { kind: "apply", stack, given, planId: run.id, ...outcome.summary } };
  }

  return {
    ...bench,
    plan,
    async unit(path: string, files: Record<string, string> = {}, settings: Partial<Settings> = {}): Promise<Stack> {
      const stack = await bench.stack({ "root.hcl": root, ...files }, { binary, backend: {}, ...settings });
      return { ...stack, id: path, path, kind: "terragrunt" };
    },
    async apply(job) {
      // A worker would not answer a job without one, and the test would wait.
      if (!job.bundleDigest) throw new Error("The plan stored no bundle.");
      const run = await bench.offer(job);
      const outcome = await bench.outcomeOf(run);
      const started = run.requests.some(({ step }) => step === "start");
      return { ...outcome, started, log: String(await bench.artifacts.readLog(run.id)) };
    },
    /** Writes a state as an apply of that unit would. */
    async setOutputs(name: string, outputs: Record<string, string | Record<string, string>>) {
      const typed = Object.entries(outputs).map(([key, value]) => [
        key,
        { value, type: typeof value === "string" ? "string" : ["map", "string"] },
      ]);
      const state = { version: 4, serial: ++serial, lineage: name, outputs: Object.fromEntries(typed), resources: [] };
      await fetch(bench.states.address(name), { method: "POST", body: JSON.stringify(state) });
    },
  };
}
