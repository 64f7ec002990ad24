import { z } from "zod";
import { hashOf } from "../../../domain/collections/hash.ts";
import { isEditable, type ShownCheck } from "../../../domain/github-lag/own-writes.ts";
import type { Level } from "../../../domain/pulls/assess.ts";
import type { RepositoryApi } from "../client/app.ts";
import { unlessStatus } from "../client/failures.ts";

const CheckRun = z.object({
  id: z.number(),
  name: z.string(),
  conclusion: z.string().nullable(),
  external_id: z.string().nullable(),
  output: z.object({ title: z.string().nullable(), summary: z.string().nullable() }),
});

const Page = z.object({ check_runs: z.array(CheckRun) }).transform((page) => page.check_runs);
const Written = z.object({ id: z.number() });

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

/** How the check reads once it is written. */
export function shownAs({ level, title, summary, externalId }: WantedCheck): Omit<ShownCheck, "id"> {
  const conclusion = CONCLUSIONS[level];
  return { conclusion, digest: hashOf([conclusion, title, summary.trim(), externalId]) };
}

/** The App's newest run of each name on a commit, as far as GitHub's list has it. */
export async function listChecks({ api, appId }: RepositoryApi, sha: string): Promise<Map<string, ShownCheck>> {
  // `latest` goes by completion time, and so might hide a newer run that has not completed.
  const parameters = { ref: sha, app_id: appId, filter: "all" };
  const request = api.list("GET /repos/{owner}/{repo}/commits/{ref}/check-runs", parameters, Page);
  // A 422 says that the commit is too new for whichever of GitHub's machines answered.
  const runs = (await unlessStatus([422], request)) ?? [];
  return new Map(
    runs
      .toSorted((first, second) => first.id - second.id)
      .map(({ id, name, conclusion, external_id, output }) => [
        name,
        { id, conclusion, digest: hashOf([conclusion, output.title, output.summary?.trim(), external_id]) },
      ]),
  );
}

export async function writeCheck(
  { api }: RepositoryApi,
  sha: string,
  current: ShownCheck | undefined,
  wanted: WantedCheck,
): Promise<ShownCheck> {
  const { name, title, summary, externalId, detailsUrl } = wanted;
  const shown = shownAs(wanted);
  const { conclusion } = shown;
  const fields = {
    external_id: externalId,
    details_url: detailsUrl,
    output: { title, summary },
    ...(conclusion === null ? { status: "in_progress" } : { status: "completed", conclusion }),
  };
  const { id } = await (isEditable(current, conclusion)
    ? api.call(
        "PATCH /repos/{owner}/{repo}/check-runs/{check_run_id}",
        { check_run_id: current.id, ...fields },
        Written,
      )
    : api.call("POST /repos/{owner}/{repo}/check-runs", { name, head_sha: sha, ...fields }, Written));
  return { id, ...shown };
}
