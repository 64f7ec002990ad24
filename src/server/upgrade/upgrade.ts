import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { within } from "../deadline.ts";
import { FENCE_KEYS, fenceStands, isFence, listedRepositories, raiseFence } from "./fence.ts";
import { enterPhase, hasRecords, readImportState, type ImportState } from "./import-state.ts";
import { runImport, wakeOpenSubjects } from "./import.ts";
import { MARKER_KEY, parseMarker, readMarker, writeMarker, type Marker } from "./marker.ts";
import { checkValues, deleteImported, oldestSince } from "./passes.ts";
import { readRepoRecord } from "./record-copies.ts";
import { keyOf, lookUp, movedKey } from "./redis-keys.ts";
import { takenByAnother, twoSetsOfRecords, UpgradeRefusal } from "./refusals.ts";
import type { UpgradeServices } from "./services.ts";

/** Decides, from what the database and Redis each say, whether to import, to go on, or to refuse. */

/** A server whose database needs no import starts without Redis after this long. */
const REDIS_WITHIN_MS = 5000;
const ANOTHER_SERVER_MS = 250;
const NEVER_IMPORTED = "This Redis holds records of an earlier release, and the database has records of its own.";
const WORKED_SINCE = "An earlier release has worked on this Redis's records since they were imported.";
const IGNORED =
  "Redis holds records of an earlier release again, from a restored snapshot or a server that is still running. They " +
  "are ignored, as the database's are newer. Stop any such server, and empty Redis with `FLUSHDB`. See " +
  "docs/guides/upgrade.md.";

function refuseAnother(marker: Marker | undefined, state: ImportState | undefined): void {
  if (marker === undefined || marker.id === state?.id) return;
  throw takenByAnother(marker.location, MARKER_KEY, marker.phase !== "copying");
}

/** Whether a repository's record is from before the import, and its audit log from after: a release was rolled back. */
async function hasWorkedSince(redis: Redis, repositoryId: string, importedAt: number): Promise<boolean> {
  const key = keyOf("ledger", repositoryId);
  const old = (await lookUp(redis, [key, movedKey(key)])).find((each) => !isFence(each));
  if (old === undefined || ((await readRepoRecord(old))?.since ?? Infinity) > importedAt) return false;
  return (await redis.xrange(keyOf("audit", repositoryId), importedAt, "+", "COUNT", 1)).length > 0;
}

async function listsRepositories(redis: Redis): Promise<boolean> {
  return (await within(REDIS_WITHIN_MS, listedRepositories(redis)).catch(() => [])).length > 0;
}

/** Does all that the database needs before its first use. Once that is done, it does not depend on Redis. */
async function importOnce(services: UpgradeServices, signal: AbortSignal): Promise<ImportState> {
  const { database, redis } = services;
  for (;;) {
    const state = await readImportState(database);
    if (state?.phase === "imported" || (state?.phase === "unneeded" && (await hasRecords(database)))) return state;
    // An empty database can still take the records of a Redis that it meets later, but does not wait for one.
    if (state?.phase === "unneeded" && !(await listsRepositories(redis))) return state;
    const marker = await readMarker(redis);
    // A server that began just now has written the database first.
    if ((await readImportState(database))?.id !== state?.id) continue;
    refuseAnother(marker, state);
    if (state?.phase !== "copying") {
      const isNeeded = !(await hasRecords(database)) && (await checkValues(redis, signal)) > 0;
      await enterPhase(database, state, isNeeded ? "copying" : "unneeded", isNeeded ? await oldestSince(redis) : null);
    } else if (!(await runImport(services, state, signal))) await sleep(ANOTHER_SERVER_MS, undefined, { signal });
  }
}

/** One command, for the case that nothing has happened to Redis. */
export async function isInOrder(redis: Redis, { id, phase }: ImportState): Promise<boolean> {
  const [json, ...fence] = await redis.mget(MARKER_KEY, ...FENCE_KEYS);
  const marker = parseMarker(json);
  return fenceStands(fence) && (phase === "imported" ? marker?.id === id && marker.phase === "done" : !marker);
}

/** For a database that is in use. A refusal has changed nothing, so any old servers go on working. */
export async function putRedisInOrder(services: UpgradeServices, state: ImportState): Promise<void> {
  const { database, redis, log } = services;
  const done: Marker = { id: state.id, location: database.engine.location, phase: "done" };
  const marker = await readMarker(redis);
  refuseAnother(marker, state);
  if (marker !== undefined && marker.phase !== "done") {
    await writeMarker(redis, { ...done, phase: "deleting" });
    await deleteImported(redis);
  }
  const found = await listedRepositories(redis);
  if (found.length > 0 && state.phase !== "imported") throw twoSetsOfRecords(NEVER_IMPORTED);
  for (const [id] of found) if (await hasWorkedSince(redis, id, state.changed_at)) throw twoSetsOfRecords(WORKED_SINCE);
  await raiseFence(redis);
  if (state.phase === "imported") await writeMarker(redis, done);
  if (found.length === 0) return;
  log.warn(IGNORED);
  await wakeOpenSubjects(services, database);
}

/** Before a server's first work. Throws until the database may be used. */
export async function upgrade(services: UpgradeServices, signal: AbortSignal): Promise<ImportState> {
  const state = await importOnce(services, signal);
  await within(REDIS_WITHIN_MS, putRedisInOrder(services, state)).catch((error: unknown) => {
    // `keepFenceUp` makes up for anything else.
    if (error instanceof UpgradeRefusal) throw error;
  });
  return state;
}
