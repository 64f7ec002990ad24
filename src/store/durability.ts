import type { Redis } from "ioredis";
import { z } from "zod";

/** Hosted Redis often forbids CONFIG, so this one setting may stay unknown. */
async function syncPolicy(redis: Redis): Promise<string | undefined> {
  const reply = await redis.config("GET", "appendfsync").catch(() => undefined);
  const values = z
    .union([z.array(z.string()), z.record(z.string(), z.string()).transform(Object.values)])
    .safeParse(reply);
  return z.string().safeParse(values.data?.at(-1)).data;
}

/** The ways in which this Redis could lose a record, each with its remedy. */
export async function durabilityWarnings(redis: Redis): Promise<string[]> {
  const info = await redis.info();
  const field = (name: string): string | undefined => new RegExp(`^${name}:(.*?)\\r?$`, "m").exec(info)?.[1];
  const policy = field("maxmemory_policy");
  const warnings: string[] = [];
  if (policy !== "noeviction") {
    warnings.push(
      `Redis may evict plans and holds: its maxmemory-policy is ${policy ?? "unknown"}. Set it to noeviction.`,
    );
  }
  if (field("aof_enabled") !== "1") {
    warnings.push(
      "Redis has no append-only file, so a restart loses records or rolls them back. Set appendonly yes and appendfsync always.",
    );
  } else if (![undefined, "always"].includes(await syncPolicy(redis))) {
    warnings.push("Redis can lose its last writes in a crash, such as the start of an apply. Set appendfsync always.");
  }
  return warnings;
}
