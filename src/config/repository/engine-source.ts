import { posix } from "node:path";
import { grantGlob } from "../../domain/glob/glob.ts";
import { isLocalSource } from "../../domain/stacks/engine.ts";
import { leavesRoot } from "./patterns.ts";

export const RELEASE_TAG = /^\w[\w.+-]{0,99}$/;

export const SOURCE_REMEDY =
  "Give `github.com/OWNER/REPO`, a path in the repository such as `./engine.mjs`, or an absolute path on the worker.";

const REPOSITORY = /^(?:([\w*][\w*.-]*(?::\d{1,5})?)\/)?([\w*-]+)\/(?!\.+$)([\w*.-]+)$/;

/**
 * One spelling for each source, so that the operator's list cannot be passed by another. `from` is the directory
 * that a relative path starts in. Undefined for what is no source.
 */
export function tidySource(source: string, from = "."): string | undefined {
  if (/\p{Cc}/u.test(source)) return undefined;
  if (source.startsWith("/")) return posix.normalize(source);
  if (isLocalSource(source)) {
    const path = posix.join(from, source);
    return leavesRoot(path) || path === "." || path.endsWith("/") ? undefined : `./${path}`;
  }
  const bare = source.replace(/^https:\/\//, "").replace(/(\.git)?\/?$/, "");
  const [, host = "github.com", owner, name] = REPOSITORY.exec(bare) ?? [];
  return owner === undefined ? undefined : `${host.toLowerCase()}/${owner}/${name}`;
}

/** Both are tidy. A pattern of one kind never matches a source of another, and a repository's case does not count. */
export function isAllowedSource(allow: readonly string[], source: string): boolean {
  const kind = (text: string): string => /^[./]?/.exec(text)?.[0] ?? "";
  const comparable = (text: string): string => (isLocalSource(text) ? text.replace(/^\.?\//, "") : text.toLowerCase());
  return allow.some((pattern) => kind(pattern) === kind(source) && grantGlob(comparable(pattern))(comparable(source)));
}
