import { z } from "zod";
import { isOwnCheck, type CheckResult } from "../../domain/approval/branch-rules.ts";
import { Sha } from "../../domain/stacks/stack.ts";
import { OtherRun, StatusState } from "../github/branch-rules/other-checks.ts";
import type { WebhookEffect } from "./effects.ts";

/** What another App, or a person, has reported on a commit. */

const RunEvent = z.object({ check_run: OtherRun });
const RunCommit = z.object({ check_run: z.object({ head_sha: Sha }) });
const StatusEvent = z.object({ id: z.number(), sha: Sha, context: z.string(), state: StatusState });

/** The result is stored even if no pull request waits for it yet: the first read of the commit's checks may lack it. */
function effectsOf(sha: string, result: CheckResult): WebhookEffect[] {
  if (isOwnCheck(result.name)) return [];
  return [
    { kind: "announced", announcements: [{ kind: "check", sha, result }] },
    { kind: "check", sha, name: result.name },
  ];
}

export function ofCheckRun(action: string, payload: unknown): WebhookEffect[] {
  if (action !== "created" && action !== "completed") return [];
  return effectsOf(RunCommit.parse(payload).check_run.head_sha, RunEvent.parse(payload).check_run);
}

export function ofStatus(payload: unknown): WebhookEffect[] {
  const { id, sha, context, state } = StatusEvent.parse(payload);
  return effectsOf(sha, { kind: "status", id, name: context, appId: null, state });
}
