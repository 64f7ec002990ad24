import { join } from "node:path";
import type { Logger } from "pino";
import { isWithin } from "../../../worker/run-directory/run-paths.ts";
import type { DatabaseAddress } from "../../config/environment/database-address.ts";
import { diskRisk, whyUnusable } from "../../config/environment/embedded-directory.ts";
import { dataDirectory, type Environment } from "../../config/environment/environment.ts";
import type { OperatorSettings } from "../../config/operator/operator.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";

/** Where a worker on this machine deletes what it has not used for a while. */
function cachesOf(environment: Environment, { pluginCacheDir }: OperatorSettings): string[] {
  const own = ["git", "packages"].map((name) => join(dataDirectory(environment), name));
  return pluginCacheDir === null ? own : [...own, join(pluginCacheDir, "v1")];
}

/** Why no server may start on this embedded database. It is asked before anything is installed or started. */
export function checkDatabasePlace(
  address: DatabaseAddress,
  environment: Environment,
  operator: OperatorSettings,
  log: Logger,
): Problem | undefined {
  if (address.kind !== "embedded") return undefined;
  const { directory } = address;
  const cache = cachesOf(environment, operator).find((each) => isWithin(each, directory));
  if (cache !== undefined) {
    const summary = `The embedded database would lie in ${code(cache)}, a cache that workers clear out.`;
    return { summary, remedy: "Name another directory in `DATABASE_URL`." };
  }
  const risk = diskRisk(directory);
  if (risk !== undefined) log.warn(`${risk.summary} ${risk.remedy}`);
  return whyUnusable(directory);
}
