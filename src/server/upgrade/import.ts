import { plural } from "../../domain/text/text.ts";
import { Link } from "../../protocol/audit/chain.ts";
import { parseJson } from "../../protocol/json.ts";
import type { Database } from "../database/database.ts";
import { openStore } from "../store/store.ts";
import { FENCE_KEYS, fenceStands, oldReconcilesEnded, raiseFence } from "./fence.ts";
import { IMPORT_LEASE_MS, ImportLease, type ImportState } from "./import-state.ts";
import { FILLED_TABLES } from "./kinds.ts";
import { claimMarker, MARKER_KEY, readMarker } from "./marker.ts";
import { checkValues, copyDifferences, oldestSince } from "./passes.ts";
import { keepsChanging, lostInMidImport, takenByAnother } from "./refusals.ts";
import type { UpgradeServices } from "./services.ts";

/** One to copy and one to verify. The others are for what old workers, and requests that were under way, still write. */
const MAX_PASSES = 6;

/** Each open subject is reconciled, which offers its queued runs again and repairs what GitHub shows. */
export async function wakeOpenSubjects({ settings }: UpgradeServices, database: Database): Promise<void> {
  const store = openStore(database, settings.keys, settings.leaseMs);
  for (const { id } of await store.repositories.all()) await store.schedule.makeDue(await store.watches.watching(id));
}

/** No server took heartbeats during the import, so each worker gets a whole lease from its end. */
async function excuseSilence({ settings }: UpgradeServices, database: Database): Promise<void> {
  const store = openStore(database, settings.keys, settings.leaseMs);
  const runs = await store.activity.runs(Date.now());
  for (const { id, phase } of runs) if (phase === "running") await store.heartbeats.beat(id);
}

/**
 * The first comparison with GitHub then reads only the comments that are newer than the imported records, and not all
 * that the App has written. The import's own time would hide what a snapshot of Redis has missed.
 */
async function noteHowRecent({ settings }: UpgradeServices, database: Database): Promise<void> {
  const store = openStore(database, settings.keys, settings.leaseMs);
  for (const { id } of await store.repositories.all()) {
    const since = (await store.records.repoRecord(id))?.since;
    if (since === undefined) continue;
    const entries = database.sql.selectFrom("audit_entries").select("line").where("repository_id", "=", id);
    const last = await entries.orderBy("position", "desc").limit(1).executeTakeFirst();
    const at = Math.min((last && parseJson(Link, last.line)?.at) ?? since, Date.now());
    await store.markerStamps.add(id, [{ stamp: "imported", at: Math.floor(at) }]);
  }
}

async function isFrozenFor({ redis }: UpgradeServices, { id }: ImportState): Promise<boolean> {
  return fenceStands(await redis.mget(FENCE_KEYS)) && (await readMarker(redis))?.id === id;
}

/** An old server fills a wiped Redis again, but only with repository records that it has begun since. */
async function wasWiped({ redis }: UpgradeServices, state: ImportState): Promise<boolean> {
  return state.oldest_since !== null && ((await oldestSince(redis)) ?? Infinity) > state.oldest_since;
}

/**
 * Redis may have changed in any way since it was last fenced, so what was copied then is thrown away. Unless Redis has
 * been wiped: the database's part may then be all that is left.
 */
async function begin(services: UpgradeServices, state: ImportState, lease: ImportLease, signal: AbortSignal) {
  const { redis, database } = services;
  const keys = await checkValues(redis, signal);
  if (keys === 0 || (await wasWiped(services, state))) throw lostInMidImport();
  for (const table of FILLED_TABLES)
    await lease.transaction(({ sql }) => sql.deleteFrom(table).execute(), database.unhurried);
  const marker = await claimMarker(redis, { id: state.id, location: database.engine.location, phase: "copying" });
  if (marker !== undefined && marker.id !== state.id) throw takenByAnother(marker.location, MARKER_KEY, false);
  await raiseFence(redis);
  services.log.info(`Importing ${plural(keys, "key")} from Redis. Servers of the earlier release no longer work.`);
}

/** A Redis that restarts orders its keys anew, so a scan across a reconnection may have missed some. */
async function copyAndVerify(services: UpgradeServices, lease: ImportLease, signal: AbortSignal): Promise<void> {
  const { redis, log } = services;
  let reconnected = false;
  const onClose = (): void => void (reconnected = true);
  redis.on("close", onClose);
  try {
    for (let pass = 1; ; pass++) {
      const differed = await copyDifferences(services, lease, signal);
      if (reconnected) throw new Error("The connection to Redis was lost during the import.");
      if (differed === undefined) return;
      if (pass === MAX_PASSES) throw keepsChanging(differed);
      log.info("Reading the imported records back, to compare them with Redis.");
    }
  } finally {
    redis.off("close", onClose);
  }
}

/** Takes the database from `copying` to `imported`, and deletes nothing from Redis. False if another server is at it. */
export async function runImport(services: UpgradeServices, state: ImportState, signal: AbortSignal): Promise<boolean> {
  const lease = new ImportLease(services.database);
  if (!(await lease.take())) return false;
  const renewal = setInterval(() => void lease.transaction(async () => {}).catch(() => {}), IMPORT_LEASE_MS / 5);
  try {
    if (!(await isFrozenFor(services, state))) await begin(services, state, lease, signal);
    await oldReconcilesEnded(services.redis, signal);
    await copyAndVerify(services, lease, signal);
    // A Redis that has been emptied differs from nothing, whether that was before the marker was set or after.
    if (await wasWiped(services, state)) throw lostInMidImport();
    if (!(await isFrozenFor(services, state))) throw new Error("Redis was emptied or restored during the import.");
    await lease.finish(async (inside) => {
      await excuseSilence(services, inside);
      await noteHowRecent(services, inside);
      await wakeOpenSubjects(services, inside);
    });
    services.log.info(`Redis's records are imported into ${services.database.engine.location}, and verified.`);
    return true;
  } finally {
    clearInterval(renewal);
    await lease.release().catch(() => {});
  }
}
