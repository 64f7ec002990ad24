import { join } from "node:path";
import { hclLiteral } from "../../engines/hcl.ts";
import { makeReadable } from "../../engines/tools-directory.ts";
import { writeForRun } from "../../run-directory/untrusted.ts";
import type { Attempt, Fetching } from "../driver.ts";
import type { Variables } from "../site.ts";
import type { LiveOutputs } from "../state/outputs.ts";
import type { Launch, Launched } from "./launcher.ts";
import type { UnitRun } from "./unit-run.ts";

/**
 * Terragrunt is made to prepare the unit as it would for a dependent. Given a `remote_state` block, it then needs
 * neither the unit's source nor the outputs of the unit's own dependencies, which may have none yet.
 */
async function prepare(unitRun: UnitRun, access: Variables, signal: AbortSignal): Promise<Attempt<Launched>> {
  const checkout = await unitRun.prepareCheckout(access, signal);
  if (!checkout.ok) return checkout;
  const reader = join(unitRun.site.paths.tools, "reader");
  makeReadable(reader);
  writeForRun(join(reader, "terragrunt.hcl"), `dependency "unit" {\n  config_path = ${hclLiteral(unitRun.unit)}\n}\n`);
  const args = ["run", `--working-dir=${reader}`, "--", "plan"];
  const launch: Launch = { args, task: { command: "output" }, init: [], access };
  let launched = await unitRun.run(launch, signal);
  if (launched.report?.refused === "download-outside") {
    unitRun.launcher.downloadIntoCheckout();
    launched = await unitRun.run(launch, signal);
  }
  return { ok: true, value: launched };
}

async function enter(unitRun: UnitRun, launched: Launched): Promise<Attempt<void>> {
  const { call, init } = launched.report ?? {};
  if (!call || init?.code !== 0) return unitRun.explain(launched);
  unitRun.enter(call);
  const problems = await unitRun.commands.checkState();
  return problems.length > 0 ? { ok: false, problems } : { ok: true, value: undefined };
}

export async function readUnit(
  unitRun: UnitRun,
  fetching: Fetching,
  signal: AbortSignal,
): Promise<Attempt<LiveOutputs>> {
  const initialised = await fetching(async (access) => {
    const prepared = await prepare(unitRun, access, signal);
    return prepared.ok ? enter(unitRun, prepared.value) : prepared;
  });
  return initialised.ok ? unitRun.commands.outputs(signal) : initialised;
}

export async function listWorkspaces(
  unitRun: UnitRun,
  fetching: Fetching,
  signal: AbortSignal,
): Promise<Attempt<string[]>> {
  const reached = await fetching(async (access): Promise<Attempt<string[] | void>> => {
    const prepared = await prepare(unitRun, access, signal);
    if (!prepared.ok) return prepared;
    const entered = await enter(unitRun, prepared.value);
    const init = prepared.value.report?.init;
    if (!init || init.code === 0) return entered;
    unitRun.enter(init, access);
    const offered = await unitRun.commands.offeredWorkspaces(signal, access);
    return offered === undefined ? entered : { ok: true, value: offered };
  });
  if (!reached.ok) return reached;
  return reached.value ? { ok: true, value: reached.value } : unitRun.commands.workspaces(signal);
}
