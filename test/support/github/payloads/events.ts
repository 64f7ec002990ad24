import { timestamp } from "../../../../src/demo/github/clock.ts";
import type { Commit } from "../../../../src/demo/github/git-store.ts";
import { appJson, nodeId, type Json } from "../../../../src/demo/github/payloads/accounts.ts";
import { checkRunJson, pullsOn } from "../../../../src/demo/github/payloads/checks.ts";
import { siteEvent, type Heading } from "../../../../src/demo/github/payloads/events.ts";
import { apiUrl, commitJson } from "../../../../src/demo/github/payloads/repositories.ts";
import {
  latestCheckRuns,
  type CheckRunRecord,
  type PullRecord,
  type RepositoryRecord,
} from "../../../../src/demo/github/records.ts";
import type { Site } from "../../../../src/demo/github/site.ts";
import type { SiteEvent } from "../../../../src/demo/github/webhooks.ts";

export interface QueueEntry {
  readonly pull: PullRecord;
  readonly branch: string;
  readonly parent: Commit;
  readonly head: Commit;
}

/** The suite of a run as a re-run leaves it: queued, while its runs stay as they were [API checks/rerequest-run]. */
export function rerequestedSuiteJson(site: Site, repository: RepositoryRecord, run: CheckRunRecord): Json {
  const url = `${apiUrl(site, repository)}/check-suites/${run.suiteId}`;
  return {
    id: run.suiteId,
    node_id: nodeId("CS", run.suiteId),
    head_sha: run.headSha,
    head_branch: [...repository.branches].find(([, tip]) => tip.sha === run.headSha)?.[0] ?? null,
    status: "queued",
    conclusion: null,
    before: null,
    after: run.headSha,
    // GitHub's schema for a suite lists the events that an App may have, and leaves this one out.
    app: { ...appJson(site), events: site.app.events.filter((event) => event !== "merge_group") },
    pull_requests: pullsOn(site, repository, run.headSha),
    latest_check_runs_count: latestCheckRuns(repository, run.headSha).size,
    created_at: timestamp(run.startedAt),
    updated_at: timestamp(site.clock.now()),
    url,
    check_runs_url: `${url}/check-runs`,
  };
}

/** [WH check-run-rerequested] */
export function rerunEvent(site: Site, pull: PullRecord, run: CheckRunRecord, sender: string): SiteEvent {
  const { repository } = pull;
  const check_run = {
    ...checkRunJson(site, repository, run),
    check_suite: rerequestedSuiteJson(site, repository, run),
  };
  return siteEvent(site, repository, { event: "check_run", action: "rerequested", sender }, { check_run });
}

/** [WH check-suite-rerequested] */
export function rerunSuiteEvent(site: Site, pull: PullRecord, run: CheckRunRecord, sender: string): SiteEvent {
  const { repository } = pull;
  const check_suite = { ...rerequestedSuiteJson(site, repository, run), head_commit: commitJson(pull.head) };
  return siteEvent(site, repository, { event: "check_suite", action: "rerequested", sender }, { check_suite });
}

/** It has no pull request's number [WH merge-group-*]. */
export function mergeGroupEvent(site: Site, entry: QueueEntry, action: string, details: Json = {}): SiteEvent {
  const { pull } = entry;
  const merge_group = {
    head_sha: entry.head.sha,
    head_ref: `refs/heads/${entry.branch}`,
    base_sha: entry.parent.sha,
    base_ref: `refs/heads/${pull.base}`,
    head_commit: commitJson(entry.head),
  };
  const heading: Heading = { event: "merge_group", action, sender: pull.author };
  return siteEvent(site, pull.repository, heading, { merge_group, ...details });
}
