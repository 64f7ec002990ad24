import { z } from "zod";
import { timestamp } from "../clock.ts";
import { addComment, deleteComment, editComment } from "../comments.ts";
import { nodeId, userJson } from "../payloads/accounts.ts";
import { commentJson } from "../payloads/comments.ts";
import { REACTIONS } from "../payloads/pulls.ts";
import type { CommentRecord, PullRecord } from "../records.ts";
import { inRepository, notFound, parsing, type Reply, type RepositoryCall, type TokenCall } from "./call.ts";
import { paged, sorted } from "./paging.ts";

/** Only reported [R borchero/terraform-plan-comment#25]. */
const MAX_CHARACTERS = 65_536;

const commentRequest = z.object({
  body: z
    .string()
    .refine((body) => body.trim() !== "", "Body cannot be blank")
    .refine(
      (body) => Array.from(body).length <= MAX_CHARACTERS,
      `Body is too long (maximum is ${MAX_CHARACTERS} characters)`,
    ),
});

const reactionRequest = z.object({ content: z.enum(REACTIONS) });

const listQuery = z.object({
  since: z.iso.datetime({ offset: true }).optional(),
  sort: z.enum(["created", "updated"]).optional(),
  direction: z.enum(["asc", "desc"]).default("asc"),
});

export function inComment(handle: (call: RepositoryCall, comment: CommentRecord) => Reply): (call: TokenCall) => Reply {
  return inRepository((call) => {
    const comment = allComments(call).find(({ id }) => String(id) === call.params.comment_id);
    return comment ? handle(call, comment) : notFound();
  });
}

/** [API issues/list-comments] */
export function listPullComments(call: RepositoryCall, pull: PullRecord): Reply {
  return list(call, pull.comments, { since: call.query.since });
}

/** [API issues/list-comments-for-repo] */
export function listRepositoryComments(call: RepositoryCall): Reply {
  return list(call, allComments(call), call.query);
}

/** [API issues/create-comment] */
export function createComment({ site, sender, body }: RepositoryCall, pull: PullRecord, viaApp = true): Reply {
  return parsing(commentRequest, body, (request) => {
    const { comment, event } = addComment(site, pull, site.app.login, request.body, viaApp);
    return { status: 201, body: commentJson(site, comment), webhooksSent: sender.send([event]) };
  });
}

/** [API issues/update-comment] */
export function updateComment({ site, sender, body }: RepositoryCall, comment: CommentRecord): Reply {
  return parsing(commentRequest, body, (request) => {
    const event = editComment(site, comment, site.app.login, request.body);
    return { status: 200, body: commentJson(site, comment), webhooksSent: sender.send([event]) };
  });
}

/** [API issues/delete-comment] */
export function removeComment({ site, sender }: RepositoryCall, comment: CommentRecord): Reply {
  return { status: 204, webhooksSent: sender.send([deleteComment(site, comment, site.app.login)]) };
}

/** A reaction that is there already gives 200 [API reactions/create-for-issue-comment]. */
export function react({ site, body }: RepositoryCall, comment: CommentRecord): Reply {
  return parsing(reactionRequest, body, ({ content }) => {
    const existing = comment.reactions.find((reaction) => reaction.content === content);
    const reaction = existing ?? { id: site.nextId(), content, createdAt: site.clock.now() };
    if (!existing) comment.reactions.push(reaction);
    return {
      status: existing ? 200 : 201,
      body: {
        id: reaction.id,
        node_id: nodeId("REA", reaction.id),
        user: userJson(site, site.app.login),
        content,
        created_at: timestamp(reaction.createdAt),
      },
    };
  });
}

/**
 * `since` is inclusive and looks at the last edit; `direction` counts only together with `sort`
 * [API issues/list-comments-for-repo].
 */
function list(call: RepositoryCall, comments: readonly CommentRecord[], query: unknown): Reply {
  return parsing(listQuery, query, ({ since, sort, direction }) => {
    const recent = comments.filter(({ updatedAt }) => since === undefined || updatedAt >= Date.parse(since));
    const ordered = sorted(recent, sort ?? "created", sort ? direction : "asc");
    return paged(call, ordered, (page) => page.map((comment) => commentJson(call.site, comment)));
  });
}

function allComments({ repository }: RepositoryCall): CommentRecord[] {
  return repository.pulls.flatMap((pull) => pull.comments);
}
