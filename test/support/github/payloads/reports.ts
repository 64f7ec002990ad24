import { timestamp } from "../../../../src/demo/github/clock.ts";
import type { Commit } from "../../../../src/demo/github/git-store.ts";
import { appJson, nodeId, userJson, type Json } from "../../../../src/demo/github/payloads/accounts.ts";
import { checkRunJson } from "../../../../src/demo/github/payloads/checks.ts";
import { restCommitJson } from "../../../../src/demo/github/payloads/commits.ts";
import { siteEvent } from "../../../../src/demo/github/payloads/events.ts";
import { apiUrl } from "../../../../src/demo/github/payloads/repositories.ts";
import type { CheckRunRecord, RepositoryRecord } from "../../../../src/demo/github/records.ts";
import type { Site } from "../../../../src/demo/github/site.ts";
import type { SiteEvent } from "../../../../src/demo/github/webhooks.ts";
import type { OtherApp, ReportRecord } from "../records.ts";
import { rerequestedSuiteJson } from "./events.ts";

export function otherAppJson(site: Site, { id, slug }: Pick<OtherApp, "id" | "slug">): Json {
  return { ...appJson(site), id, slug, name: slug, node_id: nodeId("A", id), events: [] };
}

function loginOf({ by }: ReportRecord): string {
  return typeof by === "string" ? by : `${by.slug}[bot]`;
}

function asCheckRun({ id, sha, at, name, state }: ReportRecord): CheckRunRecord {
  const ended = state !== "pending";
  return {
    id,
    suiteId: id,
    headSha: sha,
    startedAt: at,
    name,
    status: ended ? "completed" : "in_progress",
    conclusion: ended ? state : null,
    completedAt: ended ? at : undefined,
    externalId: "",
    detailsUrl: null,
    title: null,
    summary: null,
    text: null,
  };
}

/** [API check-run] */
export function otherRunJson(site: Site, repository: RepositoryRecord, report: ReportRecord): Json {
  const app = typeof report.by === "string" ? null : otherAppJson(site, report.by);
  return { ...checkRunJson(site, repository, asCheckRun(report)), app };
}

/** It names no App, only a login [API status]. An App's logo is at `/in/ID`, as in public payloads [unverified]. */
export function statusJson(site: Site, repository: RepositoryRecord, report: ReportRecord): Json {
  const { id, name, state, by, at, sha } = report;
  const logo = typeof by !== "string" && by.hasLogo ? { avatar_url: `${site.url}/avatars/in/${by.id}?v=4` } : {};
  return {
    id,
    node_id: nodeId("SC", id),
    context: name,
    state,
    description: null,
    target_url: null,
    avatar_url: null,
    creator: { ...userJson(site, loginOf(report)), ...logo },
    url: `${apiUrl(site, repository)}/statuses/${sha}`,
    created_at: timestamp(at),
    updated_at: timestamp(at),
  };
}

/** Every App with `checks: write` hears of every App's runs [WH check-run-created, check-run-completed, status]. */
export function reportEvent(site: Site, repository: RepositoryRecord, report: ReportRecord, commit: Commit): SiteEvent {
  const sender = loginOf(report);
  if (report.kind === "run") {
    const check_suite = rerequestedSuiteJson(site, repository, asCheckRun(report));
    const check_run = { ...otherRunJson(site, repository, report), check_suite };
    const action = report.state === "pending" ? "created" : "completed";
    return siteEvent(site, repository, { event: "check_run", action, sender }, { check_run });
  }
  const { creator: _, node_id: __, url: ___, ...status } = statusJson(site, repository, report);
  const name = `${repository.owner}/${repository.name}`;
  const fields = { ...status, sha: commit.sha, name, branches: [], commit: restCommitJson(site, repository, commit) };
  return siteEvent(site, repository, { event: "status", action: undefined, sender }, fields);
}
