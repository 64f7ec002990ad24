import { z } from "zod";
import type { RepositoryApi } from "../client/app.ts";

export interface IssueText {
  title: string;
  body: string;
}

const Issue = z.object({
  number: z.int(),
  state: z.string(),
  title: z.string(),
  body: z.string().nullish(),
  user: z.object({ login: z.string() }).nullable(),
  pull_request: z.unknown().optional(),
});
export type Issue = z.infer<typeof Issue>;

/** Open or closed, oldest first. GitHub lists pull requests as issues too. */
export async function openedBy({ api }: RepositoryApi, login: string): Promise<Issue[]> {
  const parameters = { creator: login, state: "all", direction: "asc" };
  const listed = await api.list("GET /repos/{owner}/{repo}/issues", parameters, z.array(Issue));
  return listed.filter(({ user }) => user?.login === login);
}

export async function issuesBy(github: RepositoryApi, login: string): Promise<Issue[]> {
  return (await openedBy(github, login)).filter(({ pull_request }) => pull_request === undefined);
}

export function createIssue({ api }: RepositoryApi, text: IssueText): Promise<Issue> {
  return api.call("POST /repos/{owner}/{repo}/issues", { ...text }, Issue);
}

export function editIssue(
  { api }: RepositoryApi,
  number: number,
  change: Partial<IssueText> & { state: "open" | "closed" },
): Promise<Issue> {
  return api.call("PATCH /repos/{owner}/{repo}/issues/{issue_number}", { issue_number: number, ...change }, Issue);
}
