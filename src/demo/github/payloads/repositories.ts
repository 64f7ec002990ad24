import { timestamp } from "../clock.ts";
import { emailOf, type Commit } from "../git-store.ts";
import { isOpen, roleOf, type RepositoryRecord } from "../records.ts";
import type { Site } from "../site.ts";
import { nodeId, userJson, type Json } from "./accounts.ts";

type Named = Pick<RepositoryRecord, "owner" | "name">;

const LINKS = {
  archive_url: "{archive_format}{/ref}",
  assignees_url: "assignees{/user}",
  blobs_url: "git/blobs{/sha}",
  branches_url: "branches{/branch}",
  collaborators_url: "collaborators{/collaborator}",
  comments_url: "comments{/number}",
  commits_url: "commits{/sha}",
  compare_url: "compare/{base}...{head}",
  contents_url: "contents/{+path}",
  contributors_url: "contributors",
  deployments_url: "deployments",
  downloads_url: "downloads",
  events_url: "events",
  forks_url: "forks",
  git_commits_url: "git/commits{/sha}",
  git_refs_url: "git/refs{/sha}",
  git_tags_url: "git/tags{/sha}",
  hooks_url: "hooks",
  issue_comment_url: "issues/comments{/number}",
  issue_events_url: "issues/events{/number}",
  issues_url: "issues{/number}",
  keys_url: "keys{/key_id}",
  labels_url: "labels{/name}",
  languages_url: "languages",
  merges_url: "merges",
  milestones_url: "milestones{/number}",
  notifications_url: "notifications{?since,all,participating}",
  pulls_url: "pulls{/number}",
  releases_url: "releases{/id}",
  stargazers_url: "stargazers",
  statuses_url: "statuses/{sha}",
  subscribers_url: "subscribers",
  subscription_url: "subscription",
  tags_url: "tags",
  teams_url: "teams",
  trees_url: "git/trees{/sha}",
};

/** Required by GitHub's schemas, and not modelled. */
const UNMODELLED = {
  description: null,
  homepage: null,
  language: null,
  license: null,
  mirror_url: null,
  topics: [],
  disabled: false,
  has_discussions: false,
  has_downloads: false,
  has_issues: true,
  has_pages: false,
  has_projects: false,
  has_wiki: false,
  forks: 0,
  forks_count: 0,
  network_count: 0,
  size: 0,
  stargazers_count: 0,
  subscribers_count: 0,
  watchers: 0,
  watchers_count: 0,
};

export function apiUrl(site: Site, { owner, name }: Named): string {
  return `${site.api}/repos/${encodeURIComponent(owner)}/${name}`;
}

export function htmlUrl(site: Site, { owner, name }: Named): string {
  return `${site.url}/${encodeURIComponent(owner)}/${name}`;
}

/** [API full-repository] */
export function repositoryJson(site: Site, repository: RepositoryRecord): Json {
  const url = apiUrl(site, repository);
  const html = htmlUrl(site, repository);
  const fullName = `${repository.owner}/${repository.name}`;
  // GitHub "considers every pull request an issue" [D rest/issues/issues], and users report that this count does too.
  const openIssues = [...repository.pulls, ...repository.issues].filter(isOpen).length;
  return {
    id: repository.id,
    node_id: nodeId("R", repository.id),
    name: repository.name,
    full_name: fullName,
    owner: userJson(site, repository.owner),
    private: !repository.isPublic,
    visibility: repository.isPublic ? "public" : "private",
    fork: false,
    default_branch: repository.defaultBranch,
    created_at: timestamp(repository.createdAt),
    updated_at: timestamp(repository.createdAt),
    pushed_at: timestamp(repository.pushedAt),
    open_issues: openIssues,
    open_issues_count: openIssues,
    url,
    html_url: html,
    svn_url: html,
    clone_url: `${html}.git`,
    git_url: `${html.replace(/^http/, "git")}.git`,
    ssh_url: `git@${new URL(site.url).hostname}:${fullName}.git`,
    ...Object.fromEntries(Object.entries(LINKS).map(([field, path]) => [field, `${url}/${path}`])),
    ...UNMODELLED,
    archived: repository.archived,
  };
}

export function commitJson(commit: Commit): Json {
  const person = { name: commit.author, email: emailOf(commit.author) };
  return {
    id: commit.sha,
    tree_id: commit.tree,
    message: commit.message,
    timestamp: timestamp(commit.at),
    author: person,
    committer: person,
  };
}

/** A reader is as much a collaborator as an admin is: this is not a permission [R github/gh-aw-mcpg#2861]. */
export function authorAssociation(repository: RepositoryRecord, login: string): string {
  return roleOf(repository, login) === "none" ? "NONE" : "COLLABORATOR";
}
