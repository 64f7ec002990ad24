import { z } from "zod";
import { failure, type Reply, type RepositoryCall } from "../../../../src/demo/github/api/call.ts";
import { createCheckRun, listCheckRuns, updateCheckRun } from "../../../../src/demo/github/api/checks.ts";
import type { Extras } from "../services.ts";
import { otherRuns } from "./reports.ts";

type CheckCall = RepositoryCall & Extras;

/** Tells the test of a write that went through. */
function observed({ repository, checkWritten }: CheckCall, reply: Reply): Reply {
  const id = z.object({ id: z.int() }).safeParse(reply.body).data?.id;
  const run = repository.checkRuns.find((each) => each.id === id);
  if (run) checkWritten(repository, run);
  return reply;
}

/** A write can miss a commit that a webhook has named. Reported for a fork's [R home-assistant/service-hub#394]. */
export function createObservedRun(call: CheckCall): Reply {
  const { repository, replicas, request } = call;
  const sha = z.object({ head_sha: z.string() }).safeParse(call.body).data?.head_sha ?? "";
  if (repository.git.find(sha)) {
    const replica = replicas.siteFor(request).repository(repository.owner, repository.name);
    if (!replica?.git.find(sha)) return failure(422, `No commit found for SHA: ${sha}`);
  }
  return observed(call, createCheckRun(call));
}

export function updateObservedRun(call: CheckCall): Reply {
  return observed(call, updateCheckRun(call));
}

export function listAllRuns(call: RepositoryCall): Reply {
  return listCheckRuns(call, (sha) => otherRuns(call, sha));
}
