import type { Json } from "../payloads/accounts.ts";
import { restCommitJson } from "../payloads/commits.ts";
import { apiUrl, htmlUrl } from "../payloads/repositories.ts";
import { notFound, type Reply, type RepositoryCall } from "./call.ts";

/**
 * How the second commit stands to the first; 404 when either is unknown [API repos/compare-commits]. The commits in
 * between are not listed here, and only whether there are any is counted.
 */
export async function compareCommits(
  call: RepositoryCall,
  filesBetween?: (base: string, head: string) => Promise<Json[]>,
): Promise<Reply> {
  const { site, repository } = call;
  const { basehead = "" } = call.params;
  const [base, head] = basehead.split("...").map((name) => repository.git.find(name) ?? repository.branches.get(name));
  if (!base || !head) return notFound();
  const [ahead, behind] = [
    !(await repository.git.isAncestor(head, base)),
    !(await repository.git.isAncestor(base, head)),
  ];
  const html = `${htmlUrl(site, repository)}/compare/${base.sha}...${head.sha}`;
  return {
    status: 200,
    body: {
      url: `${apiUrl(site, repository)}/compare/${base.sha}...${head.sha}`,
      html_url: html,
      permalink_url: html,
      diff_url: `${html}.diff`,
      patch_url: `${html}.patch`,
      base_commit: restCommitJson(site, repository, base),
      merge_base_commit: restCommitJson(site, repository, ahead ? base : head),
      status: ahead ? (behind ? "diverged" : "ahead") : behind ? "behind" : "identical",
      ahead_by: Number(ahead),
      behind_by: Number(behind),
      total_commits: Number(ahead),
      commits: [],
      files: await filesBetween?.(base.sha, head.sha),
    },
  };
}
