import type { Git } from "./git.ts";

export const MAX_GITMODULES_BYTES = 1024 * 1024;

/** An entry of `.gitmodules`. Its text is the pull request's, so it is only ever compared, never given to git. */
export interface Declared {
  name: string;
  url: string;
}

/** The name becomes a directory under `.git/modules`. */
function isSafe(name: string, names: ReadonlySet<string>): boolean {
  const parts = name.split("/");
  if (name.length > 200 || /[\\\p{Cc}]/u.test(name) || parts.some((part) => /^\.{0,2}$/.test(part))) return false;
  return !parts.some((_, index) => names.has(parts.slice(0, index).join("/").toLowerCase()));
}

/**
 * By path, the submodules that `git clone --recurse-submodules` checks out. Null stands for one that git refuses, and
 * undefined for a file that it cannot read.
 */
export async function parseGitmodules(git: Git, text: string): Promise<Map<string, Declared | null> | undefined> {
  const result = await git.attempt(["config", "--file", "-", "--no-includes", "--null", "--list"], { input: text });
  if (result.exitCode !== 0) return undefined;
  const sections = new Map<string, Map<string, string>>();
  for (const record of result.stdout.toString().split("\0")) {
    const [, name, key = "", value = ""] = /^submodule\.([^\n]*)\.(path|url|update)\n(.*)$/s.exec(record) ?? [];
    if (name !== undefined) sections.set(name, (sections.get(name) ?? new Map<string, string>()).set(key, value));
  }
  const names = new Set([...sections.keys()].map((name) => name.toLowerCase()));
  const declared = new Map<string, Declared | null>();
  for (const [name, keys] of sections) {
    const [path, url] = [keys.get("path"), keys.get("url")];
    if (path === undefined || url === undefined || keys.get("update") === "none") continue;
    declared.set(path, isSafe(name, names) ? { name, url } : null);
  }
  return declared;
}

/** The other names under which github.com serves git. */
function canonicalHost(hostname: string): string {
  return hostname.toLowerCase().replace(/^(www|ssh)\.github\.com$/, "github.com");
}

/** The repository that `url` names on the GitHub of `cloneUrl`, by any protocol. Undefined for every other place. */
export function repositoryOn(cloneUrl: string, url: string): { owner: string; name: string } | undefined {
  if (!/^https?:\/\//.test(cloneUrl)) return undefined;
  const absolute = url.replace(/^((?:[\w.-]+@)?[\w.-]+):(?!\/\/)\/?/, "ssh://$1/");
  const base = /^\.\.?\//.test(url) ? `${cloneUrl}/` : undefined;
  if (!URL.canParse(absolute, base)) return undefined;
  const [own, named] = [new URL(cloneUrl), new URL(absolute, base)];
  const isWeb = /^https?:$/.test(named.protocol);
  if (!isWeb && !/^(ssh|git|git\+ssh|ssh\+git):$/.test(named.protocol)) return undefined;
  if (canonicalHost(named.hostname) !== own.hostname || (isWeb && named.port !== own.port)) return undefined;
  const [, owner, name] = /^\/([\w-]+)\/((?!\.{1,2}(?:\.git)?\/*$)[\w.-]+?)(?:\.git)?\/*$/.exec(named.pathname) ?? [];
  return owner === undefined || name === undefined ? undefined : { owner, name };
}
