import { versionLabel } from "../../engines/binary.ts";
import type { Commands } from "../commands/commands.ts";
import { DONE, type Driver } from "../driver.ts";
import { prepareUnit } from "./apply.ts";
import { Launcher } from "./launcher.ts";
import { planUnit } from "./plan.ts";
import { listWorkspaces, readUnit } from "./read.ts";
import { UnitRun } from "./unit-run.ts";

/** Drives one Terragrunt unit. */
export async function terragruntUnit(commands: Commands, generatedBy: string | null): Promise<Driver> {
  const launcher = await Launcher.open(commands);
  const unitRun = new UnitRun(commands, launcher, generatedBy);
  return {
    commands,
    binaryVersion: `${versionLabel(commands.version)} and terragrunt ${launcher.version}`,
    // Terragrunt runs `init` itself, in the same command as the plan.
    init: async () => DONE,
    plan: (destroy, fetching, baseline) => launcher.withAccess(fetching, () => planUnit(unitRun, destroy, baseline)),
    read: (fetching) => readUnit(unitRun, fetching),
    workspaces: (fetching) => listWorkspaces(unitRun, fetching),
    prepareApply: (shownPlan) => prepareUnit(unitRun, shownPlan),
  };
}
