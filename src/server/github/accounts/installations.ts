import { z } from "zod";
import type { Repository } from "../../../domain/stacks/repository.ts";
import { GitHubTime } from "../client/api.ts";
import type { GitHubApp } from "../client/app.ts";

export async function installationIds(app: GitHubApp): Promise<number[]> {
  const Installations = z.array(z.object({ id: z.int(), suspended_at: z.string().nullish() }));
  const installations = await app.api.list("GET /app/installations", {}, Installations);
  return installations.filter(({ suspended_at }) => !suspended_at).map(({ id }) => id);
}

export interface ListedRepository extends Repository {
  /** Of the latest push to any branch. */
  pushedAt: string;
  /** What else the list shows that changes when a pull request has to be looked at. */
  changeHints: string;
}

export async function repositoriesOf(app: GitHubApp, installationId: number): Promise<ListedRepository[]> {
  const Listed = z.object({
    id: z.int(),
    name: z.string(),
    owner: z.object({ login: z.string() }),
    pushed_at: z.string().nullish(),
    default_branch: z.string().optional(),
    /** It counts pull requests too. */
    open_issues_count: z.int().optional(),
    archived: z.boolean().optional(),
  });
  const Page = z.object({ repositories: z.array(Listed) }).transform((page) => page.repositories);
  const listed = await app.installation(installationId).list("GET /installation/repositories", {}, Page);
  return listed
    .filter(({ archived }) => archived !== true)
    .map(({ id, name, owner, pushed_at, default_branch, open_issues_count }) => ({
      id,
      installationId,
      owner: owner.login,
      name,
      pushedAt: pushed_at ?? "",
      changeHints: `${default_branch} ${open_issues_count}`,
    }));
}

/**
 * By the name of each of the owner's repositories: the latest update to an open pull request, if there was one `since`.
 * One search covers them all. Its index lags, so it is only a hint at where to look.
 */
export async function latestUpdates(
  app: GitHubApp,
  { installationId, owner }: Repository,
  since: number,
): Promise<Map<string, number>> {
  const Found = z.object({ repository_url: z.string(), updated_at: GitHubTime });
  const Page = z.object({ items: z.array(Found) }).transform((page) => page.items);
  const q = `is:pr is:open user:${owner} updated:>=${new Date(since).toISOString().slice(0, 19)}Z`;
  const found = await app.installation(installationId).list("GET /search/issues", { q, sort: "updated" }, Page);
  const oldestFirst = found.toSorted((a, b) => a.updated_at - b.updated_at);
  return new Map(
    oldestFirst.map(({ repository_url: url, updated_at }) => [url.slice(url.lastIndexOf("/") + 1), updated_at]),
  );
}
