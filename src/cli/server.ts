import { serverSettings } from "../config/environment.ts";
import { startServer } from "../http/server.ts";
import { createLog, exitSoon, stopRequested } from "./lifetime.ts";
import { refuse } from "./problems.ts";

export async function runServer(): Promise<number> {
  const settings = serverSettings(process.env);
  if (!settings.ok) return refuse(settings.problems);
  const stopping = stopRequested();
  const server = await startServer(settings.value, createLog("server"));
  await stopping;
  await server.stop();
  exitSoon();
  return 0;
}
