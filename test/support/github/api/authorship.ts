import { timestamp } from "../../../../src/demo/github/clock.ts";
import { emailOf } from "../../../../src/demo/github/git-store.ts";
import { isBot, nodeId, userJson, type Json } from "../../../../src/demo/github/payloads/accounts.ts";
import { otherAppJson } from "../payloads/reports.ts";
import { apiUrl } from "../../../../src/demo/github/payloads/repositories.ts";
import type { PullRecord } from "../../../../src/demo/github/records.ts";
import type { Reply, RepositoryCall } from "../../../../src/demo/github/api/call.ts";
import { paged } from "../../../../src/demo/github/api/paging.ts";

/**
 * An event stays when its assignee is removed [API issues/list-events-for-timeline]. `copilot_work_started` is in no
 * schema: that its actor is the person who asked, and that Copilot assigns them, is seen in public timelines only.
 */
export function listTimeline(call: RepositoryCall, pull: PullRecord): Reply {
  const { site, repository } = call;
  const events = (pull.traces ?? []).flatMap((trace): Json[] => {
    if (!("actor" in trace)) return [];
    const app = "app" in trace ? otherAppJson(site, { id: site.accountId(trace.app), slug: trace.app }) : null;
    return [
      {
        id: trace.id,
        node_id: nodeId("E", trace.id),
        url: `${apiUrl(site, repository)}/issues/events/${trace.id}`,
        event: trace.event,
        actor: userJson(site, trace.actor),
        commit_id: null,
        commit_url: null,
        created_at: timestamp(trace.at),
        performed_via_github_app: app,
        ...("assignee" in trace && { assignee: userJson(site, trace.assignee) }),
      },
    ];
  });
  return paged(call, events, (page) => page);
}

/** A deleted edit keeps only who deleted it [GQL UserContentEdit]. Co-authors are authors [GQL Commit.authors]. */
export function authorshipJson({ body, head, traces = [] }: PullRecord): Json {
  const edits = traces.flatMap((trace) => {
    if (trace.event !== "described") return [];
    const editor = { type: isBot(trace.editor) ? "Bot" : "User" };
    const deletedBy = trace.deletedBy === undefined ? null : { login: trace.deletedBy };
    return { editor, deletedBy, diff: deletedBy ? null : trace.text };
  });
  const commits = traces.flatMap((trace) => {
    if (trace.event !== "committed") return [];
    return {
      commit: { authors: { nodes: trace.authors.map((login) => ({ email: emailOf(login), user: { login } })) } },
    };
  });
  return {
    headRefOid: head.sha,
    body: body ?? "",
    userContentEdits: { nodes: edits.toReversed() },
    commits: { nodes: commits },
  };
}
