import { tidyPath } from "../config/repository/patterns.ts";
import type { Checked } from "../domain/text/problem.ts";
import { printable, shorten } from "../domain/text/text.ts";
import { type Rollback, RollbackReply } from "../protocol/operator-api/rollback.ts";
import { get } from "../protocol/operator-client/requests.ts";
import { Clone } from "./clone.ts";
import { rollbackBody, rollbackTitle, type Restoration } from "./description.ts";
import { findPull, openPull, ownAccount, type Opened } from "./pull-request.ts";
import { restore } from "./restore.ts";

export interface RollbackRequest {
  stack: string;
  to?: string;
  /** Somewhere in the operator's clone. */
  cwd: string;
}

export interface Prepared {
  repository: string;
  clone: Clone;
  rollback: Rollback;
  restoration: Restoration;
  branch: string;
}

/** Asks the server which version to go back to, and makes its tree in the clone. Nothing is pushed. */
export async function prepare(repository: string, { stack, to, cwd }: RollbackRequest): Promise<Checked<Prepared>> {
  const query = new URLSearchParams({ stack: tidyPath(stack.trim()), ...(to !== undefined && { to }) });
  const reply = await get(`/repos/${repository}/rollback?${query.toString()}`, RollbackReply);
  if (!reply.ok) return reply;
  if (!reply.value.ok) return reply.value;
  const rollback = reply.value.value;
  const clone = await Clone.open(cwd, repository);
  if (!clone.ok) return clone;
  const { rules, base, head } = rollback.code;
  const fetched = await clone.value.fetch(
    [rollback.tip, rules, base, head ?? base],
    [`refs/heads/${rollback.defaultBranch}`, `refs/pull/${rollback.pull}/head`],
  );
  if (!fetched.ok) return fetched;
  const restored = await restore(clone.value, rollback, repository);
  if (!restored.ok) return restored;
  // The same rollback off the same commit gets the same name, so running this twice opens one pull request.
  const slug = rollback.name.replace(/[^A-Za-z0-9]+/g, "-").slice(0, 80);
  const branch = `rollback/${slug}-${rollback.tip.slice(0, 7)}-${restored.value.tree.slice(0, 7)}`;
  const value = { repository, clone: clone.value, rollback, restoration: restored.value, branch };
  return { ok: true, value };
}

/** GitHub is asked first, so that a token that does not work leaves no branch behind. */
export async function propose(prepared: Prepared): Promise<Checked<Opened>> {
  const { repository, clone, rollback, restoration, branch } = prepared;
  const account = await ownAccount(rollback.gitUrl);
  if (!account.ok) return account;
  const open = await findPull(account.value, repository, branch);
  if (!open.ok) return open;
  if (open.value[0] !== undefined) return { ok: true, value: open.value[0] };
  const title = shorten(printable(rollbackTitle(rollback)), 250);
  const pushed = await clone.publish(branch, restoration.tree, rollback.tip, title);
  if (!pushed.ok) return pushed;
  const body = rollbackBody(rollback, restoration);
  return openPull(account.value, repository, { title, body, head: branch, base: rollback.defaultBranch });
}
