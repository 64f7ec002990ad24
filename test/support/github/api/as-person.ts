import { z } from "zod";
import {
  clientFault,
  failure,
  notFound,
  parsing,
  type Reply,
  type RepositoryCall,
} from "../../../../src/demo/github/api/call.ts";
import { createComment } from "../../../../src/demo/github/api/comments.ts";
import { commentJson } from "../../../../src/demo/github/payloads/comments.ts";
import { pullJson, reviewJson } from "../../../../src/demo/github/payloads/pulls.ts";
import { isOpen, type CommentRecord, type PullRecord } from "../../../../src/demo/github/records.ts";
import { sameName } from "../../../../src/demo/github/site.ts";
import type { FullPull } from "../driving/pull.ts";
import type { Extras } from "../services.ts";

// What people otherwise do in a browser, and `planlock doctor --live` does through the API.

const reviewRequest = z.object({ event: z.enum(["APPROVE", "REQUEST_CHANGES", "COMMENT"]) });
const VERDICTS = { APPROVE: "APPROVED", REQUEST_CHANGES: "CHANGES_REQUESTED", COMMENT: "COMMENTED" } as const;

const mergeRequest = z.object({
  sha: z.string().optional(),
  merge_method: z.enum(["merge", "squash", "rebase"]).default("merge"),
});

function driverOf({ driver, repository }: RepositoryCall & Extras, { number }: PullRecord): FullPull {
  const pull = driver(repository).pull(number);
  if (!pull) throw new Error(`Pull request #${number} is still being opened.`);
  return pull;
}

function found<T extends { readonly id: number }>(records: readonly T[], id: number): T {
  const record = records.find((each) => each.id === id);
  if (!record) throw new Error(`${id} was deleted as it was made.`);
  return record;
}

/** A comment made with a person's token is that person's [API issues/create-comment]. */
export function createAnyComment(call: RepositoryCall & Extras, pull: PullRecord): Reply | Promise<Reply> {
  const login = call.token.user;
  if (login === undefined) return createComment(call, pull, call.misbehaviour.attributesComment());
  return parsing(z.object({ body: z.string().min(1) }), call.body, async ({ body }) => {
    const { id } = await driverOf(call, pull).comment(login, body);
    return { status: 201, body: commentJson(call.site, found(pull.comments, id)) };
  });
}

/** [API issues/get-comment] */
export function getComment({ site }: RepositoryCall, comment: CommentRecord): Reply {
  return { status: 200, body: commentJson(site, comment) };
}

const createRequest = z.object({
  title: z.string().min(1),
  head: z.string(),
  base: z.string(),
  body: z.string().max(65_536).optional(),
});

/** The App opens one only for `planlock doctor --live` [API pulls/create]. */
export function createPull({ site, repository, token, driver, body }: RepositoryCall & Extras): Reply | Promise<Reply> {
  return parsing(createRequest, body, async ({ head: branch, ...request }) => {
    if (![branch, request.base].every((name) => repository.branches.has(name)))
      return clientFault(422, "Validation Failed: no such branch");
    if (repository.pulls.some((pull) => isOpen(pull) && pull.branch === branch && pull.base === request.base))
      return clientFault(422, "Validation Failed: a pull request already exists");
    const { number } = await driver(repository).openPull({ ...request, branch, author: token.user ?? site.app.login });
    const [opened] = repository.pulls.filter((pull) => pull.number === number).map((pull) => pullJson(site, pull));
    return { status: 201, body: opened };
  });
}

/**
 * [API pulls/create-review]. Authors cannot approve their own pull requests
 * [D pull-requests/.../approving-a-pull-request-with-required-reviews.md].
 */
export function createReview(call: RepositoryCall & Extras, pull: PullRecord): Reply | Promise<Reply> {
  return parsing(reviewRequest, call.body, async ({ event }) => {
    const login = call.token.user;
    if (login === undefined) return clientFault(403, "The App is not meant to review.");
    if (event !== "COMMENT" && sameName(login, pull.author))
      return clientFault(422, "Can not approve your own pull request");
    const { id } = await driverOf(call, pull).review(login, VERDICTS[event]);
    return { status: 200, body: reviewJson(call.site, pull, found(pull.reviews, id)) };
  });
}

/** The same review comes back as DISMISSED [API pulls/dismiss-review]. */
export function dismissReview(call: RepositoryCall & Extras, pull: PullRecord): Reply | Promise<Reply> {
  return parsing(z.object({ message: z.string() }), call.body, async () => {
    const review = pull.reviews.find(({ id }) => String(id) === call.params.review_id);
    if (!review) return notFound();
    if (review.state === "DISMISSED" || review.state === "COMMENTED") return failure(422, "Validation Failed");
    await driverOf(call, pull).dismiss(review.id);
    return { status: 200, body: reviewJson(call.site, pull, review) };
  });
}

/** 409 when the head is not `sha`, and 405 when it cannot be merged [API pulls/merge]. Rebasing is turned off here. */
export function mergeAsPerson(call: RepositoryCall & Extras, pull: PullRecord): Reply | Promise<Reply> {
  return parsing(mergeRequest, call.body ?? {}, ({ sha = pull.head.sha, merge_method: method }) => {
    if (isOpen(pull) && sha !== pull.head.sha) return failure(409, "Head branch was modified.");
    if (method === "rebase") return failure(405, "Rebase merges are not allowed on this repository.");
    return driverOf(call, pull)
      .merge({ method })
      .then(
        (commit) => ({ status: 200, body: { sha: commit, merged: true, message: "Pull Request successfully merged" } }),
        () => failure(405, "Pull Request is not mergeable"),
      );
  });
}

/** 422 for the default branch, and for a ref that does not exist [API git/delete-ref]. */
export async function deleteRef({ driver, repository, params: { ref = "" } }: RepositoryCall & Extras): Promise<Reply> {
  const branch = ref.replace(/^heads\//, "");
  if (branch === repository.defaultBranch) return clientFault(422, "Cannot delete the default branch");
  if (branch === ref || !repository.branches.has(branch)) return failure(422, "Reference does not exist");
  await driver(repository).deleteBranch(branch);
  return { status: 204 };
}

/** It sends `check_run.rerequested`, and leaves the run as it is [API checks/rerequest-run]. */
export async function rerequestRun(call: RepositoryCall & Extras): Promise<Reply> {
  const run = call.repository.checkRuns.find(({ id }) => String(id) === call.params.check_run_id);
  if (!run) return notFound();
  const pull = call.repository.pulls.find(({ head }) => head.sha === run.headSha);
  if (!pull || run.status !== "completed") return failure(422, "This check run is not rerequestable");
  await driverOf(call, pull).rerun(run.name, call.site.app.login);
  return { status: 201, body: {} };
}
