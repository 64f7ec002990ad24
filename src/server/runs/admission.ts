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
  if (mayDeliver(keys, worker, report)) return report;
  const receipt = readReceipt(keys, report);
  if (worker.kind === "token" && worker.revoked) {
    // Its word is not taken, and the run need not wait for its lease to end.
    if (receipt?.tokenId === worker.id) return { ...report, outcome: { kind: "retry", problem: REVOKED } };
    return denial("revoked-token");
  }
  if (receipt !== undefined) return denial("not-yours");

  // A run that was claimed before the upgrade has no receipt, and another's key may have left `PLANLOCK_KEY`.
  const run = (await locate(services, report))?.run;
  if (worker.kind === "earlier-release") return run?.claimedBy === undefined ? report : denial("not-yours");
  if (run?.lease !== report.lease) return undefined;
  return poolOf(run.task) === worker.pool ? report : denial("not-yours");
}
