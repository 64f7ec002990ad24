import { tidyPath } from "../config/repository/patterns.ts";
import type { Checked } from "../domain/text/problem.ts";
import { printable, shorten } from "../domain/text/text.ts";
import { RollbackReply, type Rollback } from "../protocol/operator-api/rollback.ts";
import { rollbackBody, rollbackSections, rollbackTitle, type Restoration } from "../rollback/description.ts";
import { chooseRepository, get, printJson } from "./api.ts";
import { refuse } from "./problems.ts";
import { Clone } from "../rollback/clone.ts";
import { findPull, openPull, ownAccount, type Opened } from "../rollback/pull-request.ts";
import { restore } from "../rollback/restore.ts";

export interface RollbackOptions {
  stack: string;
  repository: string | undefined;
  to?: string;
  dryRun: boolean;
  json: boolean;
  cwd: string;
}

interface Prepared {
  repository: string;
  clone: Clone;
  rollback: Rollback;
  restoration: Restoration;
  branch: string;
}

async function prepare({ stack, repository: named, to, cwd }: RollbackOptions): Promise<Checked<Prepared>> {
  const repository = await chooseRepository(named);
  if (!repository.ok) return repository;
  const query = new URLSearchParams({ stack: tidyPath(stack.trim()), ...(to !== undefined && { to }) });
  const reply = await get(`/repos/${repository.value}/rollback?${query.toString()}`, RollbackReply);
  if (!reply.ok) return reply;
  if (!reply.value.ok) return reply.value;
  const rollback = reply.value.value;
  const clone = await Clone.open(cwd, repository.value);
  if (!clone.ok) return clone;
  const { rules, base, head } = rollback.code;
  const fetched = await clone.value.fetch(
    [rollback.tip, rules, base, head ?? base],
    [`refs/heads/${rollback.defaultBranch}`, `refs/pull/${rollback.pull}/head`],
  );
  if (!fetched.ok) return fetched;
  const restored = await restore(clone.value, rollback, repository.value);
  if (!restored.ok) return restored;
  // The same rollback off the same commit gets the same name, so running this twice opens one pull request.
  const slug = rollback.name.replace(/[^A-Za-z0-9]+/g, "-").slice(0, 80);
  const branch = `rollback/${slug}-${rollback.tip.slice(0, 7)}-${restored.value.tree.slice(0, 7)}`;
  const value = { repository: repository.value, clone: clone.value, rollback, restoration: restored.value, branch };
  return { ok: true, value };
}

/** GitHub is asked first, so that a token that does not work leaves no branch behind. */
async function propose({ repository, clone, rollback, restoration, branch }: Prepared): Promise<Checked<Opened>> {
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

export async function runRollback(options: RollbackOptions): Promise<number> {
  const prepared = await prepare(options);
  if (!prepared.ok) return refuse(prepared.problems);
  const { rollback, restoration, branch } = prepared.value;
  const say = (line: string): void => {
    if (!options.json) process.stdout.write(`${printable(line)}\n`);
  };
  for (const [heading, lines] of rollbackSections(rollback, restoration)) {
    for (const line of [heading, ...lines.map((each) => `  ${each}`)]) say(line);
  }
  const pull = options.dryRun ? undefined : await propose(prepared.value);
  if (pull?.ok === false) return refuse(pull.problems);
  say(
    pull === undefined
      ? `Nothing was pushed. \`git diff ${rollback.tip.slice(0, 12)} ${restoration.tree.slice(0, 12)}\` shows the change.`
      : `The pull request is ${pull.value.url}`,
  );
  if (options.json) {
    const { name: stack, current: from, previous: to, code } = rollback;
    printJson({ stack, from, to, code, ...restoration, branch, pull: pull?.value ?? null });
  }
  return 0;
}
