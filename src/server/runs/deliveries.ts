import { messageOf } from "../../domain/text/text.ts";
import type { ParcelReply } from "../../protocol/artifacts/blob-requests.ts";
import type { Parcel } from "../../protocol/artifacts/parcel.ts";
import type { RunFiles } from "../../protocol/artifacts/run-files.ts";
import { Report } from "../../protocol/runs/messages.ts";
import { within } from "../deadline.ts";
import type { Services } from "../services.ts";
import type { Store } from "../store/store.ts";
import { acceptReport } from "./reports.ts";

/**
 * Takes a run's result together with its log, diff and unsaved state. The files go first, since the result points to
 * them. If they fail, the result is still taken: a bucket that is away must not turn an apply's outcome into an unknown
 * one. The worker then sends them again.
 */

const FILES_FIRST_MS = 5000;

/** After a restore, two workers may have had one run. The one that gave up must not replace the log of the other. */
function storeFiles(
  { artifacts, operator }: Services,
  { runId, report, files }: Parcel,
  inside?: Store,
): Promise<void> {
  const options = { ttlMs: operator.retention.logsMs, unlessPresent: report?.outcome.kind === "retry" };
  return artifacts.storeFiles(runId, files, { ...options, inside: inside?.blobs });
}

/** Nobody waits for it to go: it expires anyway. */
function discardLiveLog({ artifacts }: Services, runId: string): void {
  artifacts.live.discard(runId).catch(() => {});
}

/** Gives the reason why the files could not be stored, or null. */
async function storeApart(services: Services, parcel: Parcel): Promise<string | null> {
  try {
    await storeFiles(services, parcel);
    discardLiveLog(services, parcel.runId);
    return null;
  } catch (error) {
    return messageOf(error);
  }
}

/** For small files that came with their result. One transaction saves it all where it can. False unless they are stored. */
export async function acceptWithFiles(
  services: Services,
  report: Report,
  files: RunFiles,
  startReconcile: () => void,
): Promise<boolean> {
  const parcel = { runId: report.ticket.runId, report, files };
  if (services.artifacts.storage.kind === "s3" || files.erroredState !== undefined) {
    const unstored = await within(FILES_FIRST_MS, storeApart(services, parcel)).catch(messageOf);
    await acceptReport(services, report, startReconcile);
    return unstored === null;
  }
  const ended = await acceptReport(services, report, startReconcile, (inside) => storeFiles(services, parcel, inside));
  if (ended) discardLiveLog(services, parcel.runId);
  return ended || (await storeApart(services, parcel)) === null;
}

/** That the parcel opened shows whose it is. It may speak only for that run. */
export async function acceptParcel(
  services: Services,
  parcel: Parcel<unknown>,
  startReconcile: () => void,
): Promise<ParcelReply> {
  const parsed = Report.safeParse(parcel.report).data;
  const report = parsed?.ticket.runId === parcel.runId ? parsed : null;
  const storing = storeApart(services, { ...parcel, report });
  await within(FILES_FIRST_MS, storing).catch(() => {});
  if (report !== null) await acceptReport(services, report, startReconcile);
  return { kind: "opened", reported: report !== null || parcel.report === null, unstored: await storing };
}
