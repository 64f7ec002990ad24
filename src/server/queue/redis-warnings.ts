import type { Redis } from "ioredis";
import type { Logger } from "pino";
import { messageOf } from "../../domain/text/text.ts";

/** A password in the address does not show that Redis asks for one, so this tries without. */
export async function admitsAnyone(redis: Redis): Promise<boolean> {
  const anonymous = redis.duplicate({
    username: "",
    password: "",
    lazyConnect: true,
    enableReadyCheck: false,
    retryStrategy: () => null,
  });
  anonymous.on("error", () => {});
  try {
    await anonymous.connect();
    await anonymous.exists("planlock:probe");
    return true;
  } catch {
    return false;
  } finally {
    anonymous.disconnect();
  }
}

export async function infoFields(redis: Redis): Promise<(name: string) => string | undefined> {
  const info = await redis.info();
  return (name) => new RegExp(`^${name}:(.*?)\\r?$`, "m").exec(info)?.[1];
}

/** The ways in which this Redis could hold runs up, each with its remedy. */
export async function redisWarnings(redis: Redis): Promise<string[]> {
  const field = await infoFields(redis);
  const policy = field("maxmemory_policy");
  const warnings: string[] = [];
  if (policy !== "noeviction") {
    warnings.push(
      `Redis may evict queued runs, which then wait for minutes: its maxmemory-policy is ${policy ?? "unknown"}. Set it to noeviction.`,
    );
  }
  if (await admitsAnyone(redis)) {
    warnings.push(
      "Redis asks for no password. Plans share the workers' network, so a pull request could hold up everyone's runs. Set requirepass.",
    );
  }
  return warnings;
}

/** Also after each reconnection, which may be to a Redis that is set up differently. Only new warnings are logged. */
export function reportRedis(redis: Redis, log: Logger): void {
  let known: string[] = [];
  redis.on("ready", () => {
    redisWarnings(redis).then(
      (warnings) => {
        for (const warning of warnings) if (!known.includes(warning)) log.warn(warning);
        known = warnings;
      },
      (error: unknown) => log.warn({ reason: messageOf(error) }, "Redis's settings could not be checked."),
    );
  });
}
