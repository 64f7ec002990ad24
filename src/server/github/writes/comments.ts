import { z } from "zod";
import { GitHubTime, Login } from "../client/api.ts";
import type { RepositoryApi } from "../client/app.ts";
import { GitHubPaused, unlessMissing, unless } from "../client/failures.ts";

const Comment = z
  .object({
    id: z.number(),
    body: z.string().default(""),
    updated_at: GitHubTime,
    issue_url: z.string(),
    user: z.object({ login: Login, type: z.string() }).nullable(),
    performed_via_github_app: z.object({ id: z.number() }).nullish(),
  })
  .transform(({ id, body, updated_at, issue_url, user, performed_via_github_app }) => ({
    id,
    body,
    updatedAt: updated_at,
    pull: Number(issue_url.split("/").at(-1)),
    // A person can comment through an App too, so the App's id alone does not show that it is the author.
    bot: user?.type === "Bot" ? { login: user.login, appId: performed_via_github_app?.id } : undefined,
  }));
export type Comment = z.infer<typeof Comment>;

const Comments = z.array(Comment);

/**
 * Anyone can paste a marker, so only the App's own comments are ever searched for one. GitHub can leave out the App
 * that made a comment, and then its author tells.
 */
async function isOwn({ appId, login }: RepositoryApi, { bot }: Comment): Promise<boolean> {
  if (bot === undefined) return false;
  return bot.appId === undefined ? bot.login === (await login()).toLowerCase() : bot.appId === appId;
}

export async function ownComments(github: RepositoryApi, pull: number): Promise<Comment[]> {
  const route = "GET /repos/{owner}/{repo}/issues/{issue_number}/comments";
  const comments = github.api.pages(route, { issue_number: pull }, Comments);
  const own: Comment[] = [];
  for await (const comment of comments) if (await isOwn(github, comment)) own.push(comment);
  return own;
}

/** On every pull request of the repository, open or not. */
export async function* ownCommentsSince(github: RepositoryApi, since: number): AsyncGenerator<Comment> {
  const parameters = { since: new Date(since).toISOString().replace(/\.\d+Z$/, "Z") };
  for await (const comment of github.api.pages("GET /repos/{owner}/{repo}/issues/comments", parameters, Comments)) {
    if (await isOwn(github, comment)) yield comment;
  }
}

export function createComment({ api }: RepositoryApi, pull: number, body: string): Promise<Comment> {
  return api.call("POST /repos/{owner}/{repo}/issues/{issue_number}/comments", { issue_number: pull, body }, Comment);
}

export function editComment({ api }: RepositoryApi, id: number, body: string): Promise<Comment> {
  return api.call("PATCH /repos/{owner}/{repo}/issues/comments/{comment_id}", { comment_id: id, body }, Comment);
}

export async function deleteComment({ api }: RepositoryApi, id: number): Promise<void> {
  const route = "DELETE /repos/{owner}/{repo}/issues/comments/{comment_id}";
  await unlessMissing(api.call(route, { comment_id: id }, z.unknown()));
}

/** A reaction is a courtesy: no failure of it holds up the command. */
export async function react({ api }: RepositoryApi, id: number): Promise<void> {
  const route = "POST /repos/{owner}/{repo}/issues/comments/{comment_id}/reactions";
  const request = api.call(route, { comment_id: id, content: "eyes" }, z.unknown());
  await unless((error) => !(error instanceof GitHubPaused), request);
}
