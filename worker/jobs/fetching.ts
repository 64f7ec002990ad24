import type { Stack } from "../../src/core/stack.ts";
import type { Fetching } from "../drivers/driver.ts";
import { faultName } from "../faults.ts";
import { startModuleProxy } from "../modules/module-proxy.ts";
import { workingPath } from "../packages/root.ts";
import type { RunDirectory } from "../workspace/run-directory.ts";
import type { Facilities, Run } from "./run.ts";

/** Opens the module proxy for the step alone, and then shares the providers that the step installed. */
export function fetchingFor(stack: Stack, { paths }: RunDirectory, run: Run, { providers }: Facilities): Fetching {
  return async (step) => {
    const proxy = run.modules === null ? undefined : await startModuleProxy(run.modules);
    run.redactor.add(...(proxy?.secrets ?? []));
    const result = await step(proxy?.environment ?? {}).finally(() => proxy?.close());
    if (!result.ok) return result;
    await providers?.promote(paths, workingPath(stack)).catch((fault: unknown) => {
      run.log.write(`The providers could not be added to plugin_cache_dir: ${faultName(fault)}`);
    });
    return result;
  };
}
