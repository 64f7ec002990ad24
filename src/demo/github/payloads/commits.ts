import { timestamp } from "../clock.ts";
import { emailOf, type Commit } from "../git-store.ts";
import type { RepositoryRecord } from "../records.ts";
import type { Site } from "../site.ts";
import { nodeId, type Json } from "./accounts.ts";
import { apiUrl, htmlUrl } from "./repositories.ts";

/** [API commit] */
export function restCommitJson(site: Site, repository: RepositoryRecord, commit: Commit): Json {
  const api = apiUrl(site, repository);
  const url = `${api}/commits/${commit.sha}`;
  const person = { name: commit.author, email: emailOf(commit.author), date: timestamp(commit.at) };
  const tree = { sha: commit.tree, url: `${api}/git/trees/${commit.tree}` };
  const verification = { verified: false, reason: "unsigned", signature: null, payload: null, verified_at: null };
  return {
    sha: commit.sha,
    node_id: nodeId("C", commit.sha),
    url,
    html_url: `${htmlUrl(site, repository)}/commit/${commit.sha}`,
    comments_url: `${url}/comments`,
    commit: { author: person, committer: person, comment_count: 0, message: commit.message, tree, url, verification },
    author: null,
    committer: null,
    parents: [],
  };
}
