import { logFields } from "../../domain/runs/log-fields.ts";
import type { ModuleAccess, Ticket } from "../../protocol/runs/messages.ts";
import type { RunAttempt } from "../github/client/app.ts";
import type { RepoServices } from "../services.ts";

/** A wrong name in the operator's list fails only the plans that need that repository. */
export async function moduleAccess(
  { app, log, github: { repository, admission } }: RepoServices,
  { subject, runId }: Ticket,
  attempt: RunAttempt,
): Promise<ModuleAccess | null> {
  // An installation covers one owner, so another's repositories are passed over.
  const listed = admission.modules.filter((name) =>
    name.toLowerCase().startsWith(`${repository.owner.toLowerCase()}/`),
  );
  if (listed.length === 0) return null;
  const all = await app.moduleAccess(repository, listed, attempt);
  if (all !== undefined) return all;

  /** Halving finds one wrong name among hundreds in a few requests. */
  async function wrongAmong(names: string[]): Promise<string[]> {
    if (names.length === 1) return names;
    const wrong: string[] = [];
    for (const half of [names.slice(0, names.length >> 1), names.slice(names.length >> 1)]) {
      if ((await app.moduleAccess(repository, half, attempt)) === undefined) wrong.push(...(await wrongAmong(half)));
    }
    return wrong;
  }
  const wrong = await wrongAmong(listed);
  for (const name of wrong) {
    log.error(
      { ...logFields(repository, subject), runId, module: name },
      `\`repos[].modules\` lists ${name}, which does not exist or does not have the App installed. Plans go without it.`,
    );
  }
  const right = listed.filter((name) => !wrong.includes(name));
  // A token for no repository in particular would read them all.
  return right.length === 0 ? null : ((await app.moduleAccess(repository, right, attempt)) ?? null);
}
