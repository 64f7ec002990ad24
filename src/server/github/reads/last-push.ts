import { z } from "zod";
import type { PullFacts } from "../../../domain/pulls/facts.ts";
import { GitHubTime, Login } from "../client/api.ts";
import type { RepositoryApi } from "../client/app.ts";
import { ifShown } from "../client/refusals.ts";

const Activities = z.array(
  z.object({ after: z.string(), timestamp: GitHubTime, actor: z.object({ login: Login }).nullable() }),
);

/** A commit's own author and date are whatever its maker wrote. Only the branch's activity says who pushed it, and when. */
export async function readLastPush(
  { api }: RepositoryApi,
  { head, headRef, fork }: Pick<PullFacts, "head" | "headRef" | "fork">,
): Promise<PullFacts["lastPush"]> {
  if (fork) return null;
  const parameters = { ref: `refs/heads/${headRef}`, per_page: 1 };
  const request = api.call("GET /repos/{owner}/{repo}/activity", parameters, Activities);
  const push = (await ifShown(request))?.[0];
  return push?.after !== head ? null : { by: push.actor?.login ?? null, at: push.timestamp };
}
