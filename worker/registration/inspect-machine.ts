import type { Environment, WorkerSettings } from "../../src/config/environment/environment.ts";
import type { OperatorSettings } from "../../src/config/operator/operator.ts";
import type { Checked } from "../../src/domain/text/problem.ts";
import { networkLimitOf } from "../network/limit/services.ts";
import { chooseSandbox } from "../sandbox/choose.ts";
import { hostPathsOf } from "../sandbox/host-paths.ts";
import { Programs } from "./programs.ts";

/** For `planlock doctor`: finds the programs and tries the sandbox, as a worker does when it starts. */
export async function inspectMachine(
  settings: WorkerSettings,
  operator: OperatorSettings,
  environment: Environment,
): Promise<{ binaries: string[]; versions: Record<string, string>; sandbox: Checked<string> }> {
  const programs = new Programs(environment.PATH ?? "", operator.binaries);
  const versions = await programs.versions();
  const limit = networkLimitOf(operator);
  const chosen = await chooseSandbox(operator.sandbox, hostPathsOf(settings, operator, environment), limit);
  limit?.close();
  return { binaries: programs.found(), versions, sandbox: chosen.ok ? { ok: true, value: chosen.value.kind } : chosen };
}
