import { z } from "zod";
import { messageOf } from "../../../domain/text/text.ts";
import type { RepositoryApi } from "../client/app.ts";
import { GitHubLagging, unlessMissing } from "../client/failures.ts";

/** A directory, a submodule or a file of over a megabyte comes with no content. */
const Content = z.object({ content: z.string() }).catch({ content: "" });

/** Only its message tells a commit that a replica has yet to get from a file that the commit lacks. Both are a 404. */
function noticeLag(error: unknown): never {
  throw messageOf(error).startsWith("No commit found") ? new GitHubLagging() : error;
}

/** A file of the default branch, as of `commit` if one is given. While it stays the same, reading it again is free. */
export async function readDefaultFile(
  { api }: RepositoryApi,
  path: string,
  commit?: string,
): Promise<Buffer | undefined> {
  const read = api.call("GET /repos/{owner}/{repo}/contents/{path}", { path, ref: commit }, Content);
  const file = await unlessMissing(commit === undefined ? read : read.catch(noticeLag));
  return file && Buffer.from(file.content, "base64");
}
