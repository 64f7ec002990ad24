import { poolOf } from "../../domain/runs/run.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { denial, type Denial } from "../../protocol/runs/denials.ts";
import type { Report } from "../../protocol/runs/messages.ts";
import type { Services } from "../services.ts";
import type { Worker } from "../worker-tokens/worker.ts";
import { locate } from "./leased-run.ts";
import { mayDeliver, readReceipt } from "./receipts.ts";

const REVOKED: Problem = {
  summary: "The worker's token was revoked during the run.",
  remedy: "Comment `/plan` to plan again.",
};

/**
 * What a server takes of a worker's report. The worker keeps one that is denied, for a token that may deliver it.
 * Undefined is for one that nothing shows to be this worker's, and that no run waits for.
 */
export async function admitReport(
  services: Services,
  worker: Worker,
  report: Report,
): Promise<Report | Denial | undefined> {
  const { keys } = services.settings;
  const receipt = readReceipt(keys, report);
  if (worker.kind === "token" && worker.revoked) {
    if (receipt?.tokenId !== worker.id) return denial("revoked-token");
    // Its word is not taken, and the run need not wait for its lease to end.
    const retry: Report = { ...report, outcome: { kind: "retry", problem: REVOKED } };
    if (!receipt.isApply) return retry;
    if ((await locate(services, report))?.run.phase !== "claimed") return report;
    // It was never let start, unless the database has gone back. A token that is trusted can still deliver this.
    return report.outcome.kind.startsWith("appl") ? denial("revoked-token") : retry;
  }
  if (receipt !== undefined) return mayDeliver(keys, worker, report) ? report : denial("not-yours");

  // A run that was claimed before the upgrade has no receipt, and another's key may have left `PLANLOCK_KEY`.
  const run = (await locate(services, report))?.run;
  if (worker.kind === "earlier-release") return run?.claimedBy === undefined ? report : denial("not-yours");
  if (run?.lease !== report.lease) return undefined;
  return poolOf(run.task) === worker.pool ? report : denial("not-yours");
}
