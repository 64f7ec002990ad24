import { z } from "zod";
import type { CheckResult, RequiredCheck } from "../../../domain/approval/branch-rules.ts";
import type { RepositoryApi } from "../client/app.ts";
import { ifShown } from "../client/refusals.ts";

/** What CI has reported on a commit. */

const PASSING = new Set(["success", "neutral", "skipped"]);

export const OtherRun = z
  .object({
    id: z.number(),
    name: z.string(),
    status: z.string(),
    conclusion: z.string().nullable(),
    app: z.object({ id: z.int().nullish() }).nullable(),
  })
  .transform(({ id, name, status, conclusion, app }): CheckResult => {
    const ended = PASSING.has(conclusion ?? "") ? "passed" : "failed";
    return { kind: "run", id, name, appId: app?.id ?? null, state: status === "completed" ? ended : "pending" };
  });

const RunPage = z.object({ check_runs: z.array(OtherRun) }).transform((page) => page.check_runs);

export const StatusState = z
  .string()
  .transform((state): CheckResult["state"] =>
    state === "success" ? "passed" : state === "pending" ? state : "failed",
  );

const Status = z.object({
  id: z.number(),
  context: z.string(),
  state: StatusState,
  creator: z.object({ login: z.string(), type: z.string(), avatar_url: z.string() }).nullable(),
});
type Status = z.infer<typeof Status>;

function newestBy<Item extends { id: number }>(items: readonly Item[], keyOf: (item: Item) => string): Item[] {
  const oldestFirst = items.toSorted((first, second) => first.id - second.id);
  return [...new Map(oldestFirst.map((item) => [keyOf(item), item])).values()];
}

export async function readRuns({ api }: RepositoryApi, ref: string, names: readonly string[]): Promise<CheckResult[]> {
  // `latest` goes by completion time, and so might hide a newer run that has not completed.
  const runs = await api.list("GET /repos/{owner}/{repo}/commits/{ref}/check-runs", { ref, filter: "all" }, RunPage);
  return newestBy(
    runs.filter(({ name }) => names.includes(name)),
    ({ appId, name }) => `${appId} ${name}`,
  );
}

/** A status names its App only by login. The id is in the address of an App's own logo, or can be asked of a public App. */
async function appOf({ api }: RepositoryApi, { creator }: Status): Promise<number | null> {
  if (creator?.type !== "Bot") return null;
  const inLogo = /\/in\/(\d+)(?:\?|$)/.exec(creator.avatar_url)?.[1];
  if (inLogo !== undefined) return Number(inLogo);
  const parameters = { app_slug: creator.login.replace(/\[bot\]$/, "") };
  return (await ifShown(api.call("GET /apps/{app_slug}", parameters, z.object({ id: z.int() }))))?.id ?? null;
}

/** Unlike the combined status, the list says who set each. */
export async function readStatuses(
  github: RepositoryApi,
  ref: string,
  names: readonly string[],
  ofBranch: readonly RequiredCheck[],
): Promise<CheckResult[]> {
  const all = await github.api.list("GET /repos/{owner}/{repo}/commits/{ref}/statuses", { ref }, z.array(Status));
  const results: CheckResult[] = [];
  for (const name of names) {
    // A status's name is the same in any letter case [API repos/create-commit-status].
    const named = all.filter(({ context }) => context.toLowerCase() === name.toLowerCase());
    const isPinned = ofBranch.some((check) => check.name === name && check.appId !== null);
    for (const status of newestBy(named, () => name)) {
      const appId = isPinned ? await appOf(github, status) : null;
      results.push({ kind: "status", id: status.id, name, appId, state: status.state });
    }
  }
  return results;
}
