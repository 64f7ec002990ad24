import { notFound, type Reply, type RepositoryCall } from "../../../../src/demo/github/api/call.ts";
import { compareCommits } from "../../../../src/demo/github/api/compare.ts";
import { nodeId, type Json } from "../../../../src/demo/github/payloads/accounts.ts";
import { apiUrl, htmlUrl } from "../../../../src/demo/github/payloads/repositories.ts";
import { storeOf } from "../git-store.ts";

/** One level of a tree, or of a commit's [API git/get-tree]. A replica that lacks the commit does not find it. */
export async function getTree({ site, repository, params: { tree_sha = "" } }: RepositoryCall): Promise<Reply> {
  const entries = await storeOf(repository)
    .entries(repository.git.find(tree_sha)?.tree ?? tree_sha)
    .catch(() => undefined);
  const url = `${apiUrl(site, repository)}/git/trees/${tree_sha}`;
  return entries ? { status: 200, body: { sha: tree_sha, url, truncated: false, tree: entries } } : notFound();
}

/** [API git/get-blob] */
export async function getBlob({ site, repository, params: { file_sha: sha = "" } }: RepositoryCall): Promise<Reply> {
  const text = await storeOf(repository)
    .blob(sha)
    .catch(() => undefined);
  if (text === undefined) return notFound();
  const [bytes, url] = [Buffer.from(text), `${apiUrl(site, repository)}/git/blobs/${sha}`];
  const content = bytes.toString("base64");
  return {
    status: 200,
    body: { sha, node_id: nodeId("B", sha), url, size: bytes.length, encoding: "base64", content },
  };
}

/** A renamed file has its old name too, and each link names a commit [API diff-entry, and its examples]. */
export async function diffEntries({ site, repository }: RepositoryCall, base: string, head: string): Promise<Json[]> {
  const [html, api] = [htmlUrl(site, repository), apiUrl(site, repository)];
  return (await storeOf(repository).changes(base, head)).map(({ path, from }) => ({
    sha: head,
    filename: path,
    status: from === undefined ? "modified" : "renamed",
    previous_filename: from,
    additions: 0,
    deletions: 0,
    changes: 0,
    blob_url: `${html}/blob/${head}/${encodeURIComponent(path)}`,
    raw_url: `${html}/raw/${head}/${encodeURIComponent(path)}`,
    contents_url: `${api}/contents/${encodeURIComponent(path)}?ref=${head}`,
  }));
}

const MAX_COMPARED_FILES = 300;

export function compareWithFiles(call: RepositoryCall): Promise<Reply> {
  return compareCommits(call, async (base, head) => (await diffEntries(call, base, head)).slice(0, MAX_COMPARED_FILES));
}
