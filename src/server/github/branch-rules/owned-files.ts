import { z } from "zod";
import type { PullFacts } from "../../../domain/pulls/facts.ts";
import type { Problem } from "../../../domain/text/problem.ts";
import { code, messageOf } from "../../../domain/text/text.ts";
import type { RepositoryApi } from "../client/app.ts";
import { statusOf, GitHubLagging } from "../client/failures.ts";

/** CODEOWNERS and the changed files, each read by commit: a read by branch or by pull request could be of an older one. */

/** [API repos/compare-commits, pulls/list-files] */
const MAX_COMPARED = 300;
const MAX_LISTED = 3000;
/** GitHub ignores a larger one [D about-code-owners]. */
const MAX_CODEOWNERS_BYTES = 3_000_000;

const Entry = z.object({ path: z.string(), mode: z.string(), sha: z.string(), size: z.int().optional() });
type Entry = z.infer<typeof Entry>;
const Tree = z.object({ tree: z.array(Entry) }).transform(({ tree }) => tree);
const Blob = z.object({ content: z.string() }).transform(({ content }) => Buffer.from(content, "base64").toString());

const Files = z.array(
  z.object({
    filename: z.string(),
    previous_filename: z.string().optional(),
    status: z.string(),
    contents_url: z.string(),
  }),
);
const Compared = z.object({ files: Files.optional() }).transform(({ files }) => files ?? []);

/** GitHub has shown each of these objects already, so a 404 comes from a replica that has yet to get it. */
function lagging(error: unknown): never {
  throw statusOf(error) === 404 && !messageOf(error).startsWith("No common ancestor") ? new GitHubLagging() : error;
}

export interface CodeOwners {
  text: string;
  problems: Problem[];
}

/** Through trees, since a 404 for a path cannot tell a missing file from a missing commit. */
export async function readCodeOwners({ api }: RepositoryApi, commit: string): Promise<CodeOwners> {
  const entriesOf = (tree_sha: string): Promise<Entry[]> =>
    api.call("GET /repos/{owner}/{repo}/git/trees/{tree_sha}", { tree_sha }, Tree).catch(lagging);
  const root = await entriesOf(commit);
  for (const directory of [".github/", "", "docs/"]) {
    const subtree = root.find(({ path, mode }) => `${path}/` === directory && mode === "040000");
    const entries = directory === "" ? root : subtree ? await entriesOf(subtree.sha) : [];
    const file = entries.find(({ path, mode }) => path === "CODEOWNERS" && mode !== "040000");
    if (file === undefined) continue;
    if (!file.mode.startsWith("100") || (file.size ?? 0) > MAX_CODEOWNERS_BYTES) {
      const summary = `${code(`${directory}CODEOWNERS`)} cannot be read.`;
      return { text: "", problems: [{ summary, remedy: "Make it a plain file of under 3 MB." }] };
    }
    const route = "GET /repos/{owner}/{repo}/git/blobs/{file_sha}";
    return { text: await api.call(route, { file_sha: file.sha }, Blob).catch(lagging), problems: [] };
  }
  return { text: "", problems: [] };
}

/** Past what a comparison lists, only the pull request's own list goes on. Its links name the commit that it is of. */
export async function changedFiles(
  { api }: RepositoryApi,
  { number, base, head }: Pick<PullFacts, "number" | "base" | "head">,
  problems: Problem[],
): Promise<string[]> {
  const parameters = { basehead: `${base}...${head}`, per_page: 1 };
  const files = await api.call("GET /repos/{owner}/{repo}/compare/{basehead}", parameters, Compared).catch(lagging);
  if (files.length >= MAX_COMPARED) {
    const listed = await api.list(
      "GET /repos/{owner}/{repo}/pulls/{pull_number}/files",
      { pull_number: number },
      Files,
    );
    const kept = listed.filter(({ status }) => status !== "removed");
    const isOfHead = kept.length === 0 || kept.some(({ contents_url }) => contents_url.endsWith(head));
    if (listed.length >= MAX_LISTED) {
      const summary =
        "The base branch requires reviewers by file, and GitHub lists only 3,000 of a pull request's files.";
      problems.push({ summary, remedy: "Split the pull request." });
    } else if (!isOfHead || listed.length < files.length) {
      problems.push({
        summary: "GitHub does not list this commit's changed files yet.",
        remedy: "Try again in a moment.",
      });
    }
    files.push(...listed);
  }
  return files.flatMap(({ filename, previous_filename }) => [filename, previous_filename ?? []].flat());
}
