import type { Baseline } from "../bundle/baseline.ts";
import { Commands } from "../drivers/commands/commands.ts";
import type { Driver } from "../drivers/driver.ts";
import { rootModule } from "../drivers/root-module.ts";
import type { Site, Variables } from "../drivers/site.ts";
import { terragruntUnit } from "../drivers/terragrunt/unit.ts";
import { runsCodeInInit } from "../engines/bare-binary.ts";
import type { Toolset } from "../engines/toolset.ts";
import { workingPath } from "../packages/root.ts";
import type { ResolvedSecrets } from "../secrets/secrets.ts";
import type { Context } from "./context.ts";
import { give, type Step } from "./step.ts";

/** The JSON of each variable in the stack's `inputs`. */
export type Inputs = { inputs: Variables };

/** Puts the directory in the sandbox. From here on, steps run the stack's commands through `driver`. */
export const openDriver: Step<
  Context & Inputs & { tools: Toolset; secrets: ResolvedSecrets; baseline?: Baseline; planId?: string },
  { driver: Driver }
> = async ({
  stack,
  directory,
  run,
  services: { host, keys, sandbox, providers },
  inputs,
  tools,
  secrets,
  baseline,
  planId,
}) => {
  const { paths } = directory;
  const stackPath = workingPath(stack);
  // Only an apply has a `planId`, and its code has been reviewed.
  await providers?.linkInto(paths, stackPath, planId === undefined && runsCodeInInit(tools, paths));
  const sandboxSession = await directory.openSandbox(sandbox, run.log, tools.needs);
  if (!sandboxSession.ok) return sandboxSession;
  await baseline?.take(stackPath);
  const variables = Object.entries(secrets.variables).map(([name, value]) => [`TF_VAR_${name}`, value]);
  const site: Site = {
    ...run,
    host,
    keys,
    paths,
    stackPath,
    settings: stack.settings,
    given: inputs,
    tools,
    sandboxSession: sandboxSession.value,
    secrets: { ...secrets.environment, ...Object.fromEntries(variables) },
  };
  const { kind, generatedBy } = stack;
  // A generated unit has no directory yet.
  const commands = await Commands.open(site, kind === "terragrunt" && generatedBy !== null ? "." : stackPath);
  if (!commands.ok) return commands;
  return give({
    driver: kind === "module" ? rootModule(commands.value) : await terragruntUnit(commands.value, generatedBy),
  });
};
