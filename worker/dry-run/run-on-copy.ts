import { dataDirectory } from "../../src/config/environment/environment.ts";
import { repositoryNameOf } from "../checkout/working-copy.ts";
import type { Attempt } from "../drivers/driver.ts";
import type { Host } from "../engines/environment.ts";
import { ToolsetBuilder } from "../engines/toolset-builder.ts";
import { ExplainedFault } from "../faults.ts";
import type { LaptopContext } from "../jobs/dry-run.ts";
import { Packages } from "../packages/packages.ts";
import { RunDirectory } from "../run-directory/run-directory.ts";
import { RunLog } from "../run-log.ts";
import type { Run } from "../runs/run.ts";
import { NO_SANDBOX } from "../sandbox/none.ts";
import { Redactor } from "../secrets/redactor.ts";
import type { Step } from "../steps/step.ts";

export type LaptopRun = Pick<LaptopContext, "stack" | "given" | "workingTree"> &
  Omit<Run, "log" | "redactor"> & { host: Host };

/** Runs steps in a directory that is removed afterwards. As on a worker, they start again if another binary is needed. */
export async function runOnCopy<Gives>(list: Step<LaptopContext, Gives>, request: LaptopRun): Promise<Attempt<Gives>> {
  const { stack, given, workingTree, host, ...rest } = request;
  const { keys } = rest.sealing;
  const dataDir = dataDirectory(host.environment);
  const [packages, toolsets] = [new Packages(dataDir, "any"), new ToolsetBuilder(host, dataDir)];
  const services = { keys, host, sandbox: NO_SANDBOX, providers: null, packages, toolsets };
  const run = { ...rest, log: new RunLog(), redactor: new Redactor() };
  const directory = await RunDirectory.create(keys, await repositoryNameOf(workingTree.root));
  let result: Attempt<Gives>;
  try {
    result = await list({ stack, given, workingTree, directory, run, services });
  } catch (fault) {
    if (!(fault instanceof ExplainedFault)) throw fault;
    result = { ok: false, problems: [fault.problem] };
  } finally {
    await directory.remove();
  }
  if (result.ok || result.replanWith === undefined) return result;
  return runOnCopy(list, { ...request, stack: { ...stack, settings: result.replanWith } });
}
