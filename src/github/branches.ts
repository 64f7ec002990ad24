import { z } from "zod";
import type { GroupFacts } from "../core/group.ts";
import { Sha } from "../core/stack.ts";
import type { Subject } from "../core/subject.ts";
import type { RepositoryApi } from "./app.ts";
import { unlessMissing } from "./failures.ts";

const Ref = z.object({ object: z.object({ sha: Sha }) });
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

export async function readDefaultBranch(github: RepositoryApi): Promise<{ defaultBranch: string; tip: string }> {
  const { default_branch } = await github.api.call("GET /repos/{owner}/{repo}", {}, Described);
  return { defaultBranch: default_branch, tip: await requiredTip(github, default_branch) };
}

export async function readGroup(
  github: RepositoryApi,
  { head, baseRef, headRef }: Extract<Subject, { kind: "group" }>,
): Promise<GroupFacts> {
  const queued = (await branchTip(github, headRef)) === head;
  const { defaultBranch, tip: defaultTip } = await readDefaultBranch(github);
  const base = baseRef === defaultBranch ? defaultTip : ((await branchTip(github, baseRef)) ?? head);
  return { queued, head, baseRef, base, defaultTip, limits: github.admission.limits };
}
