import { takeEnvironment } from "../../config/environment/database-address.ts";
import { serverSettings } from "../../config/environment/server-settings.ts";
import { readOperatorFile } from "../../config/operator/operator.ts";
import { startServer } from "../../server/server.ts";
import { exitSoon, stopRequested } from "../shared/signals.ts";
import { checkDatabasePlace } from "./database-place.ts";
import { runService } from "./service.ts";

export function runServer(): Promise<number> {
  return runService("server", async (log) => {
    const environment = takeEnvironment();
    const settings = serverSettings(environment);
    if (!settings.ok) return settings.problems;
    const operator = await readOperatorFile(settings.value.operatorFile);
    if (!operator.ok) return operator.problems;
    const misplaced = checkDatabasePlace(settings.value.database, environment, operator.value, log);
    if (misplaced !== undefined) return [misplaced];
    const stopping = stopRequested();
    const server = await startServer(settings.value, operator.value, log);
    await stopping;
    await server.stop();
    exitSoon();
    return 0;
  });
}
