import { emailOf, type ChangedFiles, type Commit } from "../git-store.ts";
import type { EventName } from "../permissions.ts";
import type { CommentRecord, PullRecord, RepositoryRecord, ReviewRecord } from "../records.ts";
import type { Site } from "../site.ts";
import type { SiteEvent } from "../webhooks.ts";
import { nodeId, userJson, type Json } from "./accounts.ts";
import { commentJson } from "./comments.ts";
import { issueJson, pullJson, pullSummaryJson, reviewJson } from "./pulls.ts";
import { commitJson, htmlUrl, repositoryJson } from "./repositories.ts";

const NO_COMMIT = "0".repeat(40);

export interface Push {
  readonly branch: string;
  readonly before: Commit | undefined;
  readonly after: Commit | undefined;
  readonly forced: boolean;
  /** Only when `after` is the whole push: a list without the other commits' files would mislead. */
  readonly files: ChangedFiles | undefined;
  readonly pusher: string;
}

/** [WH pull-request-*] */
export function pullEvent(site: Site, pull: PullRecord, action: string, details: Json = {}): SiteEvent {
  const fields = { number: pull.number, pull_request: pullJson(site, pull), ...details };
  return siteEvent(site, pull.repository, { event: "pull_request", action, sender: pull.author }, fields);
}

/** [WH pull-request-review-*]. States are in lower case here, as in @octokit/webhooks-examples, and not in the API. */
export function reviewEvent(site: Site, pull: PullRecord, review: ReviewRecord, action: string): SiteEvent {
  const fields = {
    review: { ...reviewJson(site, pull, review), state: review.state.toLowerCase() },
    pull_request: pullSummaryJson(site, pull),
  };
  return siteEvent(site, pull.repository, { event: "pull_request_review", action, sender: review.login }, fields);
}

/** [WH issue-comment-*] */
export function commentEvent(
  site: Site,
  comment: CommentRecord,
  action: string,
  sender: string,
  details: Json = {},
): SiteEvent {
  const fields = { issue: issueJson(site, comment.pull), comment: commentJson(site, comment), ...details };
  return siteEvent(site, comment.pull.repository, { event: "issue_comment", action, sender }, fields);
}

/**
 * Only the newest commit is listed. GitHub lists each, up to 2,048, and need not name their files
 * [WH push].
 */
export function pushEvent(site: Site, repository: RepositoryRecord, push: Push): SiteEvent {
  const [before, after] = [push.before?.sha ?? NO_COMMIT, push.after?.sha ?? NO_COMMIT];
  const html = htmlUrl(site, repository);
  const head = push.after
    ? { ...commitJson(push.after), ...push.files, distinct: true, url: `${html}/commit/${after}` }
    : null;
  const fields = {
    ref: `refs/heads/${push.branch}`,
    before,
    after,
    created: !push.before,
    deleted: !push.after,
    forced: push.forced,
    base_ref: null,
    compare: `${html}/compare/${before}...${after}`,
    commits: head ? [head] : [],
    head_commit: head,
    pusher: { name: push.pusher, email: emailOf(push.pusher) },
    // In this event alone, these two times are numbers.
    repository: {
      ...repositoryJson(site, repository),
      created_at: repository.createdAt / 1000,
      pushed_at: repository.pushedAt / 1000,
    },
  };
  return siteEvent(site, repository, { event: "push", action: undefined, sender: push.pusher }, fields);
}

export interface Heading {
  readonly event: EventName;
  readonly action: string | undefined;
  readonly sender: string;
}

export function siteEvent(site: Site, repository: RepositoryRecord, heading: Heading, fields: Json): SiteEvent {
  const { event, action, sender } = heading;
  const { id } = repository.installation;
  const payload = {
    ...(action === undefined ? {} : { action }),
    repository: repositoryJson(site, repository),
    sender: userJson(site, sender),
    installation: { id, node_id: nodeId("I", id) },
    ...fields,
  };
  return { event, action, repository, payload };
}
