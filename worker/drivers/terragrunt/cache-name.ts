import { createHash } from "node:crypto";

/** What Terragrunt calls a unit's directory within any download directory. `unit` is the path as the run sees it. */
export function cacheName(unit: string): string {
  return createHash("sha1").update(unit).digest("base64url");
}
