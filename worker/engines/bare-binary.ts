import { isWithin, type RunPaths } from "../run-directory/run-paths.ts";
import type { Toolset } from "./toolset.ts";

/** Whether each call goes straight to a release of OpenTofu or Terraform, with no engine and no wrapper. */
export function isBareBinary({ engine, version, binary }: Toolset, paths: RunPaths): boolean {
  return engine === undefined && (version !== undefined || isWithin(paths.root, binary));
}

/** Whether a repository's programs can run before `init` has ended: as a hook or `run_cmd`, or from a wrapper. */
export function runsCodeInInit(tools: Toolset, paths: RunPaths): boolean {
  return tools.terragrunt !== null || (tools.engine === undefined && !isBareBinary(tools, paths));
}
