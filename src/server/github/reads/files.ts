import { z } from "zod";
import type { RepositoryApi } from "../client/app.ts";
import { unlessMissing } from "../client/failures.ts";

/** A directory, a submodule or a file of over a megabyte comes with no content. */
const Content = z.object({ content: z.string() }).catch({ content: "" });

/** A file of the default branch, as of `commit` if one is given. While it stays the same, reading it again is free. */
export async function readDefaultFile(
  { api }: RepositoryApi,
  path: string,
  commit?: string,
): Promise<Buffer | undefined> {
  const file = await unlessMissing(
    api.call("GET /repos/{owner}/{repo}/contents/{path}", { path, ref: commit }, Content),
  );
  return file && Buffer.from(file.content, "base64");
}
