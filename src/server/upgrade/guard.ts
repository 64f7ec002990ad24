import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../domain/text/text.ts";
import { raiseFence } from "./fence.ts";
import { readImportState, type ImportState } from "./import-state.ts";
import { takeLateBlobs } from "./late-blobs.ts";
import { UpgradeRefusal } from "./refusals.ts";
import type { UpgradeServices } from "./services.ts";
import { isInOrder, putRedisInOrder } from "./upgrade.ts";

/** After a wipe, an old server needs several requests to GitHub before it writes anything there. */
const AFTER_IMPORT_MS = 100;
const OTHERWISE_MS = 1000;
/** A Redis that is shared with other programs has many keys, and is scanned less often. */
const SCAN_PAUSE = { perPageMs: 1000, maxMs: 60_000 };

function pause(durationMs: number, signal: AbortSignal): Promise<void> {
  return sleep(durationMs, undefined, { signal, ref: false }).catch(() => {});
}

/**
 * Puts the fence back whenever Redis loses it. `report` is given the reason for which this server must not work, or
 * undefined when there is none any more. A Redis that does not answer changes neither.
 */
export async function keepFenceUp(
  services: UpgradeServices,
  known: ImportState,
  report: (refusal: string | undefined) => void,
  stopped: AbortSignal,
): Promise<void> {
  let [state, refused] = [known, false];
  while (!stopped.aborted) {
    await pause(state.phase === "imported" && !refused ? AFTER_IMPORT_MS : OTHERWISE_MS, stopped);
    try {
      if (stopped.aborted || (!refused && (await isInOrder(services.redis, state)))) continue;
      state = (await readImportState(services.database)) ?? state;
      // Another server is importing, and the fence is its business until it has finished.
      if (state.phase === "copying") continue;
      await putRedisInOrder(services, state);
      refused = false;
      report(undefined);
    } catch (error) {
      if (!(error instanceof UpgradeRefusal)) continue;
      refused = true;
      report(error.message);
      // This server's reconciles go on, so an old server's must not.
      await raiseFence(services.redis).catch(() => {});
    }
  }
}

/** Only from a Redis that is known to be this database's. */
export async function keepTakingBlobs(
  services: UpgradeServices,
  state: ImportState,
  stopped: AbortSignal,
): Promise<void> {
  while (!stopped.aborted) {
    let pages = 1;
    try {
      if (await isInOrder(services.redis, state)) pages = await takeLateBlobs(services, stopped);
    } catch (error) {
      services.log.debug({ reason: messageOf(error) }, "An old worker's files could not be taken from Redis.");
    }
    await pause(Math.min(pages * SCAN_PAUSE.perPageMs, SCAN_PAUSE.maxMs), stopped);
  }
}
