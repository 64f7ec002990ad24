import { join } from "node:path";
import { hclLiteral } from "../../engines/hcl.ts";
import { makeReadable } from "../../engines/tools-directory.ts";
import { writeForRun } from "../../run-directory/untrusted.ts";
import { withNeededRelease } from "../binary-choice/required-version.ts";
import { type Attempt, DONE, type Fetching, type Refusal } from "../driver.ts";
import type { LiveOutputs } from "../state/outputs.ts";
import type { Launch, Launched } from "./launcher.ts";
import type { UnitRun } from "./unit-run.ts";

/**
 * Terragrunt is made to prepare the unit as it would for a dependent. Given a `remote_state` block, it then needs
 * neither the unit's source nor the outputs of the unit's own dependencies, which may have none yet.
 */
async function prepare(unitRun: UnitRun): Promise<Launched> {
  const reader = join(unitRun.site.paths.tools, "reader");
  makeReadable(reader);
  writeForRun(join(reader, "terragrunt.hcl"), `dependency "unit" {\n  config_path = ${hclLiteral(unitRun.unit)}\n}\n`);
  const args = ["run", `--working-dir=${reader}`, "--", "plan"];
  const launch: Launch = { args, task: { command: "output" }, init: [] };
  const launched = await unitRun.run(launch);
  if (launched.report?.refused !== "download-outside") return launched;
  unitRun.launcher.downloadIntoCheckout();
  return unitRun.run(launch);
}

async function enter(unitRun: UnitRun, launched: Launched): Promise<Refusal | undefined> {
  const { call, init } = launched.report ?? {};
  if (!call || init?.code !== 0) return unitRun.explain(launched);
  unitRun.enter(call);
  return unitRun.commands.checkState();
}

export async function readUnit(unitRun: UnitRun, fetching: Fetching): Promise<Attempt<LiveOutputs>> {
  const { commands, launcher } = unitRun;
  const initialised = await launcher.withAccess(fetching, async () => {
    return (await unitRun.prepareCheckout()) ?? (await enter(unitRun, await prepare(unitRun))) ?? DONE;
  });
  const outputs = initialised.ok ? await commands.outputs() : initialised;
  return outputs.ok ? outputs : withNeededRelease(commands, outputs);
}

export async function listWorkspaces(unitRun: UnitRun, fetching: Fetching): Promise<Attempt<string[]>> {
  const { commands, launcher } = unitRun;
  const reached = await launcher.withAccess(fetching, async (): Promise<Attempt<string[] | undefined>> => {
    const unfit = await unitRun.prepareCheckout();
    if (unfit) return unfit;
    const launched = await prepare(unitRun);
    const entered = (await enter(unitRun, launched)) ?? DONE;
    const init = launched.report?.init;
    if (!init || init.code === 0) return entered;
    unitRun.enter(init);
    const offered = await commands.offeredWorkspaces(launcher.access);
    return offered === undefined ? entered : { ok: true, value: offered };
  });
  if (!reached.ok) return reached;
  return reached.value ? { ok: true, value: reached.value } : commands.workspaces();
}
