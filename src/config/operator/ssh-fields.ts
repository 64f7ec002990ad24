import { z } from "zod";
import { list, text } from "../../domain/settings/values.ts";
import { refuse } from "../yaml/schema-issues.ts";

export interface SshAccount {
  user: string;
  host: string;
  port: number;
}

/** A deploy key for the repositories at or below `path`. `key` and `knownHosts` name the operator's secrets. */
export interface SshSource extends SshAccount {
  /** With no slash at either end, and no `.git`. Empty for the whole host. */
  path: string;
  key: string;
  knownHosts: string;
}

const URL_FORM = /^ssh:\/\/(\w[\w.-]*)@([a-z\d][a-z\d.-]*)(?::([1-9]\d{0,4}))?(?:\/([\w.~/-]*))?$/i;
const SCP_FORM = /^(\w[\w.-]*)@([a-z\d][a-z\d.-]*)():([\w.~/-]*)$/i;
const URL_REMEDY = "Write `ssh://USER@HOST/`, with any `:PORT`, and any path that the key is for.";

export function tidyRepositoryPath(path: string): string {
  return path
    .split("/")
    .filter(Boolean)
    .join("/")
    .replace(/\.git$/, "");
}

const address = z.string(URL_REMEDY).transform((value, context) => {
  const [, user, host, port, path = ""] = URL_FORM.exec(value.trim()) ?? SCP_FORM.exec(value.trim()) ?? [];
  if (user !== undefined && host !== undefined && Number(port || 22) < 65_536)
    return { user, host: host.toLowerCase(), port: Number(port || 22), path: tidyRepositoryPath(path) };
  return refuse(context, URL_REMEDY);
});

export const sshSources: z.ZodType<SshSource[]> = list(
  z
    .strictObject({ url: address, key: text, known_hosts: text })
    .transform(({ url, key, known_hosts }): SshSource => ({ ...url, key, knownHosts: known_hosts })),
).refine((sources) => sources.length <= 200, "List at most 200.");
