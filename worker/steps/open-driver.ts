import type { Driver } from "../drivers/driver.ts";
import type { Site, Variables } from "../drivers/site.ts";
import { driverFor } from "../drivers/open.ts";
import type { Toolset } from "../engines/toolset.ts";
import { workingPath } from "../packages/root.ts";
import type { ResolvedSecrets } from "../secrets/secrets.ts";
import type { Context } from "./context.ts";
import { give, type Step } from "./step.ts";

/** The JSON of each variable in the stack's `inputs`. */
export type Inputs = { inputs: Variables };

/** Puts the directory in the sandbox. From here on, steps run the stack's commands through `driver`. */
export const openDriver: Step<
  Context & Inputs & { tools: Toolset; secrets: ResolvedSecrets },
  { driver: Driver }
> = async ({
  stack,
  directory,
  run: { log, redactor, onErrorDetails, signal },
  services: { host, sandbox, providers },
  inputs,
  tools,
  secrets,
}) => {
  const { paths } = directory;
  const stackPath = workingPath(stack);
  await providers?.linkInto(paths, stackPath);
  const sandboxSession = await directory.openSandbox(sandbox, log, tools.needs);
  if (!sandboxSession.ok) return sandboxSession;
  const variables = Object.entries(secrets.variables).map(([name, value]) => [`TF_VAR_${name}`, value]);
  const site: Site = {
    host,
    paths,
    stackPath,
    settings: stack.settings,
    given: inputs,
    tools,
    sandboxSession: sandboxSession.value,
    secrets: { ...secrets.environment, ...Object.fromEntries(variables) },
    redactor,
    log,
    onErrorDetails,
  };
  const driver = await driverFor(stack, site, signal);
  return driver.ok ? give({ driver: driver.value }) : driver;
};
