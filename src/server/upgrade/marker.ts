import type { Redis } from "ioredis";
import { z } from "zod";
import { parseJson } from "../../protocol/json.ts";
import { keyOf } from "./redis-keys.ts";

/** Says which database this Redis's records went to, so that no server starts on another one without them. */
export const MARKER_KEY = keyOf("imported-into");

const Marker = z.object({
  id: z.string(),
  location: z.string(),
  /** Redis has all of its records only while they are being copied. */
  phase: z.enum(["copying", "deleting", "done"]),
});
export type Marker = z.infer<typeof Marker>;

export function parseMarker(json: string | null | undefined): Marker | undefined {
  return parseJson(Marker, json ?? "");
}

export async function readMarker(redis: Redis): Promise<Marker | undefined> {
  return parseMarker(await redis.get(MARKER_KEY));
}

export async function writeMarker(redis: Redis, marker: Marker): Promise<void> {
  await redis.set(MARKER_KEY, JSON.stringify(marker));
}

/** Of two databases that begin an import together, one gets it. Gives the marker that then stands. */
export async function claimMarker(redis: Redis, marker: Marker): Promise<Marker | undefined> {
  await redis.set(MARKER_KEY, JSON.stringify(marker), "NX");
  return readMarker(redis);
}
