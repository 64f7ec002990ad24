import { nodeId, userJson } from "../payloads/accounts.ts";
import { apiUrl, repositoryJson } from "../payloads/repositories.ts";
import { roleOf, type Role } from "../records.ts";
import { sameName } from "../site.ts";
import { notFound, type Reply, type RepositoryCall, type TokenCall } from "./call.ts";

/** The `permission` field predates the maintain and triage roles, and hides them. */
const LEGACY_PERMISSION: Record<Role, string> = {
  admin: "admin",
  maintain: "write",
  write: "write",
  triage: "read",
  read: "read",
  none: "none",
};

export function getRepository({ site, repository }: RepositoryCall): Reply {
  return { status: 200, body: repositoryJson(site, repository) };
}

export function getRef({ site, repository, params: { ref = "" } }: RepositoryCall): Reply {
  const commit = ref.startsWith("heads/")
    ? repository.branches.get(ref.slice("heads/".length))
    : repository.pulls.find(({ number }) => ref === `pull/${number}/head`)?.head;
  if (!commit) return notFound();
  const api = apiUrl(site, repository);
  return {
    status: 200,
    body: {
      ref: `refs/${ref}`,
      node_id: nodeId("REF", ref),
      url: `${api}/git/refs/${ref.split("/").map(encodeURIComponent).join("/")}`,
      object: { type: "commit", sha: commit.sha, url: `${api}/git/commits/${commit.sha}` },
    },
  };
}

export function getPermission({ site, repository, params: { username = "" } }: RepositoryCall): Reply {
  const role = roleOf(repository, username);
  const user = { ...userJson(site, username), role_name: role };
  return { status: 200, body: { permission: LEGACY_PERMISSION[role], role_name: role, user } };
}

/** A missing team, a stranger and another organization's team are all the same 404. */
export function getMembership({ site, token, params: { org = "", team_slug, username = "" } }: TokenCall): Reply {
  const state = site.teams.get(`${org}/${team_slug}`.toLowerCase())?.get(username.toLowerCase());
  if (!state || !sameName(token.installation.owner, org)) return notFound();
  const url = `${site.api}/orgs/${org}/teams/${team_slug}/memberships/${encodeURIComponent(username)}`;
  return { status: 200, body: { state, role: "member", url } };
}
