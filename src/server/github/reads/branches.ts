import { z } from "zod";
import { Sha } from "../../../domain/stacks/stack.ts";
import type { RepositoryApi } from "../client/app.ts";
import { unlessMissing } from "../client/failures.ts";

const Ref = z.object({ object: z.object({ sha: Sha }) });
const Compared = z.object({ status: z.string() });
const Described = z.object({ default_branch: z.string() });

export async function branchTip({ api }: RepositoryApi, branch: string): Promise<string | undefined> {
  return (await unlessMissing(api.call("GET /repos/{owner}/{repo}/git/ref/{ref}", { ref: `heads/${branch}` }, Ref)))
    ?.object.sha;
}

/** GitHub closes or retargets a pull request whose base is deleted, so a missing one is a passing state. */
export async function requiredTip(github: RepositoryApi, branch: string): Promise<string> {
  const tip = await branchTip(github, branch);
  if (tip === undefined) throw new Error(`GitHub shows no branch ${branch}.`);
  return tip;
}

export async function defaultBranchName({ api }: RepositoryApi): Promise<string> {
  return (await api.call("GET /repos/{owner}/{repo}", {}, Described)).default_branch;
}

export async function readDefaultBranch(github: RepositoryApi): Promise<{ defaultBranch: string; tip: string }> {
  const defaultBranch = await defaultBranchName(github);
  return { defaultBranch, tip: await requiredTip(github, defaultBranch) };
}

/** Whether `tip` is `ancestor` or descends from it. Undefined while GitHub does not show both commits. */
export async function descendsFrom(
  { api }: RepositoryApi,
  tip: string,
  ancestor: string,
): Promise<boolean | undefined> {
  const parameters = { basehead: `${ancestor}...${tip}`, per_page: 1 };
  const compared = await unlessMissing(api.call("GET /repos/{owner}/{repo}/compare/{basehead}", parameters, Compared));
  return compared && (compared.status === "ahead" || compared.status === "identical");
}
