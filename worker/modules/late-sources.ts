import type { Outcome } from "../../src/domain/runs/outcome.ts";
import type { RunLog } from "../run-log.ts";

/** The waits before `init` is tried again. Together they are as long as a checkout waits for a commit. */
export const LATE_SOURCE_DELAYS_MS = [3000, 7000];
const LOG_END_BYTES = 32 * 1024;

/** What git and the binaries' downloader say of a ref or a commit that the server does not have, and of an outage. */
const SIGNS = new RegExp(
  [
    "invalid ref",
    "Remote branch \\S+ not found",
    "couldn't find remote ref|not our ref",
    "did not match any file",
    "reference is not a tree|unable to read tree",
    "returned error: 5\\d\\d|RPC failed|early EOF",
  ].join("|"),
);

/**
 * Whether a module's download failed as it would for a tag that was pushed a moment ago, or in an outage that the
 * module proxy did not see. Only the log shows that, and a run can forge its log, so this leads to no more than a few
 * attempts.
 */
export function mayBeLateSource(outcome: Outcome | null, log: RunLog): boolean {
  if (outcome?.kind !== "failed") return false;
  const said = log
    .contents()
    .subarray(-LOG_END_BYTES)
    .toString()
    .replace(/[\s│]+/g, " ");
  return /error downloading|downloading source url/.test(said) && SIGNS.test(said);
}
