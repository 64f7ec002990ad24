import { createHash } from "node:crypto";
import { nodeId, userJson } from "../payloads/accounts.ts";
import { apiUrl, repositoryJson } from "../payloads/repositories.ts";
import { roleOf, type Role } from "../records.ts";
import { failure, notFound, type Reply, type RepositoryCall } from "./call.ts";

/**
 * The `permission` field predates the maintain and triage roles, and hides them
 * [API repos/get-collaborator-permission-level].
 */
const LEGACY_PERMISSION: Record<Role, string> = {
  admin: "admin",
  maintain: "write",
  write: "write",
  triage: "read",
  read: "read",
  none: "none",
};

/** [API repos/get] */
export function getRepository({ site, repository }: RepositoryCall): Reply {
  return { status: 200, body: repositoryJson(site, repository) };
}

/** [API git/get-ref] */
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

/** A file of a commit or a branch, or else of the default branch [API repos/get-content]. */
export async function getContent({ site, repository, query, params: { path = "" } }: RepositoryCall): Promise<Reply> {
  const ref = query.ref ?? repository.defaultBranch;
  const commit = repository.git.find(ref)?.sha;
  // [R googleapis/repo-automation-bots#4725]
  if (commit === undefined && /^[0-9a-f]{40}$/.test(ref)) return failure(404, `No commit found for the ref ${ref}`);
  const text = await repository.git.readFile(commit ?? `refs/heads/${ref}`, path).catch(() => undefined);
  if (text === undefined) return notFound();
  const bytes = Buffer.from(text);
  const sha = createHash("sha1").update(`blob ${bytes.length}\0`).update(bytes).digest("hex");
  const url = `${apiUrl(site, repository)}/contents/${encodeURIComponent(path)}`;
  const links = {
    url,
    git_url: null,
    html_url: null,
    download_url: null,
    _links: { self: url, git: null, html: null },
  };
  const content = bytes.toString("base64").replace(/.{1,60}/g, "$&\n");
  return {
    status: 200,
    body: { type: "file", encoding: "base64", size: bytes.length, name: path, path, sha, content, ...links },
  };
}

/** [API repos/get-collaborator-permission-level] */
export function getPermission({ site, repository, params: { username = "" } }: RepositoryCall): Reply {
  // On a public repository everyone can read [R aws-ia/cloudformation-github-resource-providers#14].
  const own = roleOf(repository, username);
  const role = own === "none" && repository.isPublic ? "read" : own;
  const user = { ...userJson(site, username), role_name: role };
  return { status: 200, body: { permission: LEGACY_PERMISSION[role], role_name: role, user } };
}
