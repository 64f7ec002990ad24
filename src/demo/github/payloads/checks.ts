import { timestamp } from "../clock.ts";
import { isOpen, type CheckRunRecord, type RepositoryRecord } from "../records.ts";
import type { Site } from "../site.ts";
import { appJson, nodeId, type Json } from "./accounts.ts";
import { apiUrl, htmlUrl } from "./repositories.ts";

/** [API check-run] */
export function checkRunJson(site: Site, repository: RepositoryRecord, run: CheckRunRecord): Json {
  const url = `${apiUrl(site, repository)}/check-runs/${run.id}`;
  return {
    id: run.id,
    node_id: nodeId("CR", run.id),
    name: run.name,
    head_sha: run.headSha,
    external_id: run.externalId,
    status: run.status,
    conclusion: run.conclusion,
    started_at: timestamp(run.startedAt),
    completed_at: run.completedAt === undefined ? null : timestamp(run.completedAt),
    output: {
      title: run.title,
      summary: run.summary,
      text: run.text,
      annotations_count: 0,
      annotations_url: `${url}/annotations`,
    },
    check_suite: { id: run.suiteId },
    app: appJson(site),
    pull_requests: pullsOn(site, repository, run.headSha),
    url,
    html_url: `${htmlUrl(site, repository)}/runs/${run.id}`,
    details_url: run.detailsUrl ?? site.url,
  };
}

/** Every open pull request with this head, except those from forks [API check-run]. */
export function pullsOn(site: Site, repository: RepositoryRecord, sha: string): Json[] {
  const repo = { id: repository.id, name: repository.name, url: apiUrl(site, repository) };
  return repository.pulls
    .filter((pull) => isOpen(pull) && !pull.fork && pull.head.sha === sha)
    .map((pull) => ({
      id: pull.id,
      number: pull.number,
      url: `${repo.url}/pulls/${pull.number}`,
      head: { ref: pull.branch, sha, repo },
      base: { ref: pull.base, sha: pull.baseSha, repo },
    }));
}
