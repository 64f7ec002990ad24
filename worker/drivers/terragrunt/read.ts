import { chmod, mkdir } from "node:fs/promises";
import { join } from "node:path";
import { hclLiteral } from "../../engines/hcl.ts";
import { writeForRun } from "../../workspace/untrusted.ts";
import type { Attempt, Fetching, Variables } from "../driver.ts";
import type { LiveOutputs } from "../outputs.ts";
import type { Launch } from "./launcher.ts";
import type { Workbench } from "./workbench.ts";

/**
 * Terragrunt is made to prepare the unit as it would for a dependent. Given a `remote_state` block, it then needs
 * neither the unit's source nor the outputs of the unit's own dependencies, which may have none yet.
 */
async function initialise(bench: Workbench, access: Variables, signal: AbortSignal): Promise<Attempt<void>> {
  const laidOut = await bench.layOut(access, signal);
  if (!laidOut.ok) return laidOut;
  const reader = join(bench.site.paths.tools, "reader");
  await mkdir(reader);
  await chmod(reader, 0o755);
  await writeForRun(
    join(reader, "terragrunt.hcl"),
    `dependency "unit" {\n  config_path = ${hclLiteral(bench.unit)}\n}\n`,
  );
  const args = ["run", `--working-dir=${reader}`, "--", "plan"];
  const launch: Launch = { args, task: { command: "output" }, init: [], access };
  let launched = await bench.run(launch, signal);
  if (launched.report?.refused === "download-outside") {
    bench.launcher.downloadIntoCheckout();
    launched = await bench.run(launch, signal);
  }
  const { call, init } = launched.report ?? {};
  if (!call || init?.code !== 0) return bench.explain(launched);
  bench.enter(call);
  const problems = await bench.commands.checkState();
  return problems.length > 0 ? { ok: false, problems } : { ok: true, value: undefined };
}

export async function readUnit(
  bench: Workbench,
  fetching: Fetching,
  signal: AbortSignal,
): Promise<Attempt<LiveOutputs>> {
  const initialised = await fetching((access) => initialise(bench, access, signal));
  return initialised.ok ? bench.commands.outputs(signal) : initialised;
}

export async function listWorkspaces(
  bench: Workbench,
  fetching: Fetching,
  signal: AbortSignal,
): Promise<Attempt<string[]>> {
  const initialised = await fetching((access) => initialise(bench, access, signal));
  return initialised.ok ? bench.commands.workspaces(signal) : initialised;
}
