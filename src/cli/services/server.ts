import { takeEnvironment } from "../../config/environment/database-address.ts";
import { serverSettings } from "../../config/environment/server-settings.ts";
import { readOperatorFile } from "../../config/operator/operator.ts";
import { connectRedis } from "../../protocol/queue/connection.ts";
import { within } from "../../server/deadline.ts";
import { startServer } from "../../server/server.ts";
import { exitSoon, stopRequested } from "../shared/signals.ts";
import { checkDatabasePlace } from "./database-place.ts";
import { RedisPairing } from "./redis-pairing.ts";
import { runService } from "./service.ts";

/** A server starts without Redis too. */
const ASK_REDIS_MS = 2000;

export function runServer(): Promise<number> {
  return runService("server", async (log) => {
    const environment = takeEnvironment();
    const settings = serverSettings(environment);
    if (!settings.ok) return settings.problems;
    const operator = await readOperatorFile(settings.value.operatorFile);
    if (!operator.ok) return operator.problems;
    const misplaced = checkDatabasePlace(settings.value.database, environment, operator.value, log);
    if (misplaced !== undefined) return [misplaced];
    const redis = connectRedis(settings.value.redisUrl, log.child({}, { level: "silent" }));
    const [pairing, stopped] = [new RedisPairing(redis, settings.value.database), new AbortController()];
    try {
      const elsewhere = await within(ASK_REDIS_MS, pairing.refuseNew()).catch(() => undefined);
      if (elsewhere !== undefined) return [elsewhere];
      const stopping = stopRequested();
      const server = await startServer(settings.value, operator.value, log);
      void pairing.keepNote(stopped.signal);
      await stopping;
      await server.stop();
    } finally {
      stopped.abort();
      redis.disconnect();
    }
    exitSoon();
    return 0;
  });
}
