import type { Problem } from "../text/problem.ts";

function remedyFor(status: number): string {
  if (status === 400) return "run the same version of Planlock on every server and worker";
  if (status === 401 || status === 403)
    return "give the worker a valid `PLANLOCK_WORKER_TOKEN` for the run's pool, and let its requests through any proxy in front of them";
  if (status === 413) return "let any proxy in front of the servers take requests of 1 MiB";
  return "check the worker's `PLANLOCK_URL`, and any proxy in front of the servers";
}

/** For the worker's log and for the pull request. A status below 300 came with a page that is not the server's answer. */
export function refusedResult(status: number): Problem {
  const answer = status < 300 ? "a page that is not the server's" : `status ${status}`;
  return {
    summary: `The run ended, but its result was answered with ${answer}. The worker has kept it, and keeps sending it.`,
    remedy: `An operator should ${remedyFor(status)}.`,
  };
}
