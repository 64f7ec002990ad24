import type { Redis } from "ioredis";
import { typedCommand } from "../../config/environment/typed-command.ts";
import { code } from "../../domain/text/text.ts";
import { openRedis } from "../../protocol/queue/connection.ts";
import { isAtLeast, PROGRAMS } from "../../toolchain/tools.ts";
import { admitsAnyone, infoFields } from "../queue/redis-warnings.ts";
import { failed, passed, reasonOf, unchecked, warning, type Finding } from "./finding.ts";
import type { LocalSetup } from "./settings.ts";

const TIMEOUT_MS = 10_000;
const NEARLY_FULL = 0.8;

/** One attempt, where a server would keep trying. */
export async function reachRedis({ redis: { url, isPrivate } }: LocalSetup): Promise<Redis | Finding> {
  const start = `Run ${code(typedCommand("start"))} and leave it running. If Planlock has its own Redis, set \`REDIS_URL\`.`;
  const stopped = failed("The private Redis is not running.", start);
  if (url === undefined) return stopped;
  const limits = { connectTimeout: TIMEOUT_MS, commandTimeout: TIMEOUT_MS, retryStrategy: () => null };
  const redis = openRedis(url, { ...limits, lazyConnect: true, enableReadyCheck: false });
  let cause: unknown;
  redis.on("error", (error) => (cause ??= error));
  try {
    await redis.connect();
    await redis.ping();
    return redis;
  } catch (error) {
    redis.disconnect();
    const summary = `Redis at ${new URL(url).host} does not answer: ${reasonOf(cause ?? error)}`;
    return isPrivate ? stopped : failed(summary, "Start it, or correct the address and the password in `REDIS_URL`.");
  }
}

function setting(line: string): string {
  return `Set ${code(line)} in redis.conf and restart it, or with \`CONFIG SET\` and \`CONFIG REWRITE\`.`;
}

function kind(field: (name: string) => string | undefined): Finding {
  const [version, { oldest }] = [field("redis_version") ?? "0", PROGRAMS["redis-server"]];
  if (!isAtLeast(version, oldest)) return failed(`Redis is ${version}.`, `Upgrade it to ${oldest} or later.`);
  if (field("cluster_enabled") === "1") return failed("Redis is a cluster.", "Use a single primary.");
  if (field("role") === "slave") return failed("This Redis is a replica.", "Name the primary in `REDIS_URL`.");
  return passed(`Redis ${version} answers, and is a single primary.`);
}

function eviction(policy: string | undefined): Finding {
  if (policy === "noeviction") return passed("It never evicts a key.");
  const remedy = setting("maxmemory-policy noeviction");
  if (policy === undefined) return unchecked("It does not show its `maxmemory-policy`.", remedy);
  return failed(
    `It may evict parts of its queues, which holds up runs: its \`maxmemory-policy\` is ${code(policy)}.`,
    remedy,
  );
}

/** Redis judges this as a write. The key never exists, so nothing changes. */
async function writes(redis: Redis): Promise<Finding[]> {
  const remedy = "Give it memory and disk space, and let Planlock's user write the keys `planlock:*`.";
  return redis.set("planlock:probe", "", "XX").then(
    () => [],
    (error: unknown) => [failed(`It takes no write: ${reasonOf(error)}`, remedy)],
  );
}

export async function checkRedis(redis: Redis): Promise<Finding[]> {
  const access = (await admitsAnyone(redis))
    ? failed(
        "It asks for no password, so a pull request's code could disrupt the queues.",
        "Set `requirepass`, and put the password in `REDIS_URL`.",
      )
    : passed("It asks for a password.");
  const field = await infoFields(redis).catch(reasonOf);
  if (typeof field === "string") {
    const summary = `Its version and eviction cannot be read without the permission to run \`INFO\`: ${field}`;
    return [unchecked(summary, "Allow Planlock's Redis user `+info`."), access, ...(await writes(redis))];
  }
  const share = Number(field("used_memory")) / Number(field("maxmemory"));
  const full = warning(
    `It has used ${Math.round(share * 100)}% of its \`maxmemory\`, and takes no write beyond it.`,
    "Raise `maxmemory`. No run starts while Redis is full.",
  );
  const room = Number.isFinite(share) && share >= NEARLY_FULL ? [full] : [];
  return [kind(field), eviction(field("maxmemory_policy")), access, ...room, ...(await writes(redis))];
}
