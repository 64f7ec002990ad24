import { z } from "zod";
import type { Level } from "../core/assess.ts";
import type { RepositoryApi } from "./app.ts";

const CheckRun = z.object({
  id: z.number(),
  name: z.string(),
  conclusion: z.string().nullable(),
  external_id: z.string().nullable(),
  output: z.object({ title: z.string().nullable(), summary: z.string().nullable() }),
});
export type CheckRun = z.infer<typeof CheckRun>;

const Page = z.object({ check_runs: z.array(CheckRun) }).transform((page) => page.check_runs);

/** Never `neutral` or `skipped`: both satisfy branch protection. */
const CONCLUSIONS = {
  success: "success",
  pending: null,
  "action-required": "action_required",
  failure: "failure",
  withdrawn: "cancelled",
} as const;

export interface WantedCheck {
  name: string;
  level: Level | "withdrawn";
  title: string;
  summary: string;
  /** The subject that the re-run button wakes. */
  externalId: string;
  detailsUrl: string | undefined;
}

/** The App's newest run of each name on a commit, which is the one that counts. */
export async function currentChecks({ api, appId }: RepositoryApi, sha: string): Promise<Map<string, CheckRun>> {
  // `latest` goes by completion time, and so might hide a newer run that has not completed.
  const runs = await api.list(
    "GET /repos/{owner}/{repo}/commits/{ref}/check-runs",
    { ref: sha, app_id: appId, filter: "all" },
    Page,
  );
  return new Map(runs.toSorted((first, second) => first.id - second.id).map((run) => [run.name, run]));
}

/** A completed run cannot be reopened or reliably given another conclusion, so a new run takes its place. */
export async function publishCheck(
  { api }: RepositoryApi,
  sha: string,
  current: CheckRun | undefined,
  wanted: WantedCheck,
): Promise<void> {
  const { name, title, summary, externalId, detailsUrl } = wanted;
  const conclusion = CONCLUSIONS[wanted.level];
  const same =
    current?.output.title === title && current.output.summary?.trim() === summary && current.external_id === externalId;
  if (same && current.conclusion === conclusion) return;
  const fields = {
    external_id: externalId,
    details_url: detailsUrl,
    output: { title, summary },
    ...(conclusion === null ? { status: "in_progress" } : { status: "completed", conclusion }),
  };
  if (current !== undefined && (current.conclusion === null || current.conclusion === conclusion)) {
    await api.call(
      "PATCH /repos/{owner}/{repo}/check-runs/{check_run_id}",
      { check_run_id: current.id, ...fields },
      z.unknown(),
    );
  } else {
    await api.call("POST /repos/{owner}/{repo}/check-runs", { name, head_sha: sha, ...fields }, z.unknown());
  }
}
