/**
 * The image's health check. One image runs either program, so the argument names a file that holds the container's
 * command line: /proc/1/cmdline. It loads little, since it runs all day.
 */
import { readFile } from "node:fs/promises";
import { isIPv6 } from "node:net";

const TIMEOUT_MS = 4000;

function setting(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}

async function checkServer(): Promise<void> {
  const listening = setting("HOST") ?? "localhost";
  const host = listening === "0.0.0.0" || listening === "::" ? "127.0.0.1" : listening;
  const url = `http://${isIPv6(host) ? `[${host}]` : host}:${setting("PORT") ?? 3000}/healthz`;
  const response = await fetch(url).catch(() => undefined);
  if (response?.ok !== true) throw new Error(`${url} answered ${response?.status ?? "nothing"}.`);
}

/** A worker listens on no port. It can take runs for as long as it can reach the queue's primary. */
async function checkWorker(): Promise<void> {
  const url = setting("REDIS_URL");
  if (url === undefined || !URL.canParse(url)) throw new Error("REDIS_URL is not set to an address.");
  const { isReplica, ON_REPLICA, openRedis } = await import("../protocol/queue/connection.ts");
  const redis = openRedis(url, { retryStrategy: () => null });
  await new Promise((resolve, reject) => {
    redis.on("error", reject).ping().then(resolve, reject);
  });
  if (await isReplica(redis)) throw new Error(ON_REPLICA);
}

async function check(commandLineFile: string): Promise<void> {
  const words = (await readFile(commandLineFile, "utf8")).split(/[\0\s]/);
  const program = words.find((word) => ["server", "start", "worker"].includes(word));
  if (program === undefined) throw new Error("This container runs neither a server nor a worker.");
  await (program === "worker" ? checkWorker() : checkServer());
}

function unhealthy(reason: unknown): never {
  console.error(reason instanceof Error ? reason.message : reason);
  process.exit(1);
}

setTimeout(unhealthy, TIMEOUT_MS, "No answer came in time.");
await check(process.argv[2] ?? "/proc/1/cmdline").catch(unhealthy);
process.exit(0);
