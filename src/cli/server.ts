import { serverSettings } from "../config/environment.ts";
import { readOperatorFile } from "../config/operator.ts";
import { startServer } from "../http/server.ts";
import { createLog, exitSoon, stopRequested } from "./lifetime.ts";
import { refuse } from "./problems.ts";

export async function runServer(): Promise<number> {
  const settings = serverSettings(process.env);
  if (!settings.ok) return refuse(settings.problems);
  const operator = await readOperatorFile(settings.value.operatorFile);
  if (!operator.ok) return refuse(operator.problems);
  const stopping = stopRequested();
  const server = await startServer(settings.value, operator.value, createLog("server"));
  await stopping;
  await server.stop();
  exitSoon();
  return 0;
}
