import { z } from "zod";
import { NO_COMMIT, type Announcement } from "../../domain/github-lag/announcements.ts";
import { Sha } from "../../domain/stacks/stack.ts";
import { GitHubTime } from "../github/client/api.ts";

/** What each webhook announces, which reads then have to catch up with. */

export const Branch = z.string().transform((ref) => ref.replace(/^refs\/heads\//, ""));

export const PullAnnounced = z
  .object({
    before: Sha.optional(),
    pull_request: z.object({
      state: z.enum(["open", "closed"]),
      draft: z.boolean().optional(),
      updated_at: GitHubTime,
      merged_at: z.string().nullable(),
      head: z.object({ sha: Sha }),
      base: z.object({ ref: z.string() }),
    }),
  })
  .transform(({ before = null, pull_request: pull }): Announcement[] => {
    const state = pull.merged_at === null ? pull.state : "merged";
    const [at, draft, baseRef, head] = [pull.updated_at, pull.draft === true, pull.base.ref, pull.head.sha];
    return [{ kind: "pull", at, state, draft, baseRef, head, before }];
  });

/** Only for the `closed` action: the pull request can still be edited long after its commit has left the branch. */
export const MergeAnnounced = z
  .object({
    pull_request: z.object({
      merged_at: z.string().nullable(),
      merge_commit_sha: z.string().nullish(),
      base: z.object({ ref: z.string() }),
    }),
  })
  .transform(({ pull_request: { merged_at, merge_commit_sha, base } }): Announcement[] => {
    const commit = merged_at === null ? undefined : Sha.safeParse(merge_commit_sha).data;
    return commit === undefined ? [] : [{ kind: "commit", ref: base.ref, commit, source: "merge" }];
  });

const VERDICTS = ["approved", "changes_requested", "dismissed"];

/** Reads leave out a review that only comments, and one whose author is gone. */
export const ReviewAnnounced = z
  .object({ action: z.string(), review: z.object({ id: z.number(), state: z.string(), user: z.unknown() }) })
  .transform(({ action, review: { id, state, user } }): Announcement[] =>
    user && VERDICTS.includes(state.toLowerCase()) ? [{ kind: "review", id, dismissed: action === "dismissed" }] : [],
  );

export const CommandAnnounced = z
  .object({ issue: z.object({ updated_at: GitHubTime }), comment: z.object({ created_at: GitHubTime }) })
  .transform(({ issue, comment }): Announcement[] => [
    { kind: "command", at: Math.min(issue.updated_at, comment.created_at) },
  ]);

/** In this event alone, the time is in seconds since 1970. */
const PushTime = z.union([z.number().transform((seconds) => seconds * 1000), GitHubTime]);

export const PushAnnounced = z
  .object({
    ref: z.string(),
    before: Sha,
    after: Sha,
    forced: z.boolean().optional(),
    repository: z.object({ pushed_at: PushTime.nullable() }),
  })
  .transform(({ ref, before, after, forced, repository }): Announcement[] => {
    if (!ref.startsWith("refs/heads/")) return [];
    const at = repository.pushed_at ?? 0;
    return [{ kind: "push", at, ref: Branch.parse(ref), before, after, ...(forced && { forced }) }];
  });

export const GroupAnnounced = z
  .object({
    action: z.string(),
    merge_group: z.object({ head_sha: Sha, head_ref: Branch }),
  })
  .transform(({ action, merge_group: { head_sha: commit, head_ref } }): Announcement[] => [
    action === "destroyed"
      ? { kind: "push", at: 0, ref: head_ref, before: commit, after: NO_COMMIT }
      : { kind: "commit", ref: head_ref, commit, source: "merge" },
  ]);
