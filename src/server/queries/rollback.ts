import {
  earlierVersions,
  firstOfPresent,
  heldInstead,
  versionNamed,
  type AppliedVersion,
} from "../../domain/applies/versions.ts";
import { allHolds } from "../../domain/holds/repository-record.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import type { RollbackReply } from "../../protocol/operator-api/rollback.ts";
import type { RepositoryApi } from "../github/client/app.ts";
import { readDefaultBranch } from "../github/reads/branches.ts";
import { readPull } from "../github/reads/pulls.ts";
import { ensureRepoRecord } from "../reconcile/rebuild-holds.ts";
import type { RepoServices } from "../services.ts";

const MAX_CHOICES_SHOWN = 10;

function refusal(problem: Problem): RollbackReply {
  return { ok: false, problems: [problem] };
}

/** What a pull request applied and never merged was given up, so it is no version to go back to. */
async function firstMerged(
  github: RepositoryApi,
  versions: readonly AppliedVersion[],
): Promise<AppliedVersion | undefined> {
  for (const version of versions) if ((await readPull(github, version.pull)).state === "merged") return version;
  return undefined;
}

function noSuchVersion(to: string, name: string, history: readonly AppliedVersion[]): Problem {
  const choices = history.slice(0, MAX_CHOICES_SHOWN).map(({ planId, pull }) => `${code(planId)} (#${pull})`);
  return {
    summary: `${code(to)} is no plan or pull request that applied ${code(name)}.`,
    remedy: `Give one of these, newest first: ${choices.join(", ")}.`,
  };
}

/** `to` is a plan's id or a pull request's number. Without it, the version before the present one is meant. */
export async function findRollback(
  services: RepoServices,
  name: string,
  to: string | undefined,
): Promise<RollbackReply> {
  const { store, settings, github } = services;
  const { id } = github.repository;
  await ensureRepoRecord(services);
  const [repoRecord, latest] = [await store.records.repoRecord(id), await store.versions.latest(id)];
  const current = versionNamed(latest, name);
  const held = (repoRecord === undefined ? [] : allHolds(repoRecord)).find(
    ({ state, hold }) =>
      hold.stackId === name || hold.stackId.startsWith(`${name}@`) || ("state" in current && state === current.state),
  );
  if (held !== undefined) return refusal(heldInstead(held.hold));
  if ("summary" in current) return refusal(current);

  const history = await store.versions.of(id, current.state);
  const previous =
    to === undefined
      ? await firstMerged(github, earlierVersions(history))
      : history.find(({ planId, pull }) => [planId, `${pull}`, `#${pull}`].includes(to.trim().toLowerCase()));
  if (to !== undefined && previous === undefined) return refusal(noSuchVersion(to, name, history));
  if (previous?.removed === true)
    return refusal({
      summary: `#${previous.pull} destroyed ${code(name)}, so going back there would destroy it again.`,
      remedy: "Remove the stack in a pull request, or choose another version with `--to`.",
    });
  const first = firstOfPresent(history) ?? current;
  const origin =
    previous === undefined
      ? { previous: null, code: { ...first.code, head: null }, pull: first.pull }
      : { previous, code: previous.code, pull: previous.pull };
  const place = { gitUrl: settings.gitUrl, ...(await readDefaultBranch(github)), limits: github.admission.limits };
  return { ok: true, value: { name, current, ...origin, ...place } };
}
