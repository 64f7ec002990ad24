import { logFields, type LogFields } from "../../domain/runs/log-fields.ts";
import type { Repository } from "../../domain/stacks/repository.ts";
import { baseSubject, driftSubject, pullSubject } from "../../domain/subjects/subject.ts";
import type { Delivery } from "../github/accounts/deliveries.ts";
import { latestUpdates, repositoriesOf } from "../github/accounts/installations.ts";
import { branchTip } from "../github/reads/branches.ts";
import { openPulls } from "../github/reads/pulls.ts";
import { isAnyBehind } from "../reconcile/reconcile-base.ts";
import { admit, type Services, type RepoServices } from "../services.ts";
import type { Visit } from "../store/repositories.ts";

/** Longer than a round of the largest installation takes. */
const KEEP_MS = 30 * 24 * 60 * 60 * 1000;
/** What one sweep spends on an installation's repositories that show no change: 300 requests an hour by default. */
const REQUESTS_FOR_UNCHANGED = 25;
/** About what a reconcile of drift or a merge queue's commit reads. */
const REQUESTS_OF_A_RECONCILE = 4;
/** How far a search reaches back before the last sweep, for an index that lags and a search that failed. */
const SEARCH_OVERLAP_MS = 15 * 60 * 1000;

/** Runs one part of a sweep, and says whether it worked. */
export type Attempt = (part: string, work: () => Promise<void>, about?: LogFields) => Promise<boolean>;

interface Visited {
  /** How many it takes if nothing has changed. */
  requests: number;
  updatedAt: number;
}

/** Wakes only what looks different from last time. */
async function visit({ store, github }: RepoServices, pushedAt: string): Promise<Visited> {
  const { id } = github.repository;
  const pulls = await openPulls(github);
  const before = await store.repositories.lastSwept(id);
  const fingerprints = [`pushed ${pushedAt}`];
  if (!before.has(`pushed ${pushedAt}`)) await store.schedule.wake(driftSubject(id));
  const limits = JSON.stringify(github.admission.limits);
  for (const { number, head, baseRef, draft, updatedAt, defaultBranch } of pulls) {
    const fingerprint = [number, head, baseRef, draft, updatedAt, defaultBranch, limits].join(" ");
    fingerprints.push(fingerprint);
    if (!before.has(fingerprint)) await store.schedule.wake(pullSubject(id, number));
  }
  const branches = new Set(pulls.flatMap(({ baseRef, defaultBranch }) => [baseRef, defaultBranch]));
  for (const ref of branches) {
    const base = baseSubject(id, ref, ref === pulls[0]?.defaultBranch);
    const tip = await branchTip(github, ref);
    if (tip !== undefined && (await isAnyBehind(store, base, tip))) await store.schedule.wake(base);
  }
  const open = new Set(pulls.map(({ number }) => number));
  const others = (await store.watches.watching(id)).filter(
    (subject) => subject.kind !== "pull" || !open.has(subject.number),
  );
  for (const subject of others) await store.schedule.wake(subject);
  await store.repositories.saveSwept(id, fingerprints, KEEP_MS);
  return {
    requests: 1 + Math.floor(pulls.length / 100) + branches.size + REQUESTS_OF_A_RECONCILE * others.length,
    updatedAt: pulls.reduce((latest, { updatedAt }) => Math.max(latest, updatedAt), 0),
  };
}

/**
 * The list of an installation's repositories shows most changes: a push, or a pull request that opens or closes. Those
 * repositories are visited, as are the ones with a delivery that failed. A few of the others are visited too, longest
 * unvisited first, so the cost of an idle installation depends neither on its size nor on whether GitHub answers with a
 * 304. If that leaves any out, one search finds those with a change that the list hides: a retarget, or a fork's push.
 */
export async function sweepInstallation(
  services: Services,
  installationId: number,
  failed: readonly Delivery[],
  attempt: Attempt,
): Promise<void> {
  const { app, store } = services;
  const earlier = await store.repositories.lastVisits(installationId);
  const latestFailures = new Map(failed.toReversed().map(({ repository_id, id }) => [repository_id, id]));
  const listed = await repositoriesOf(app, installationId);
  const visitedAt = ({ id }: { id: number }): number => earlier[id]?.at ?? 0;
  const visits: Record<string, Visit> = {};
  let budget = REQUESTS_FOR_UNCHANGED;
  let updates: Map<string, number> | undefined;
  const isUpdated = async (repository: Repository, last: Visit | undefined): Promise<boolean> => {
    if (updates === undefined) {
      updates = new Map();
      const since = Object.values(earlier).reduce((latest, { at }) => Math.max(latest, at), 0) - SEARCH_OVERLAP_MS;
      await attempt("search", async () => void (updates = await latestUpdates(app, repository, since)));
    }
    return (updates.get(repository.name) ?? 0) > (last?.updatedAt ?? 0);
  };
  for (const { pushedAt, changeHints, ...repository } of listed.toSorted((a, b) => visitedAt(a) - visitedAt(b))) {
    const admitted = admit(services, repository);
    if (admitted === undefined) continue;
    await store.repositories.remember(repository);
    const { id } = repository;
    const last = earlier[id];
    const shown = JSON.stringify([pushedAt, changeHints, latestFailures.get(id), admitted.github.admission.limits]);
    const isChanged = last?.shown !== shown;
    const isDue = isChanged || last?.again === true;
    if (last !== undefined) visits[id] = last;
    if (!isDue && budget <= 0 && !(await isUpdated(repository, last))) continue;

    let visited: Visited = { requests: 1, updatedAt: 0 };
    const work = async (): Promise<void> => void (visited = await visit(admitted, pushedAt));
    const worked = await attempt("repository", work, logFields(repository));
    if (!isDue) budget -= visited.requests;
    // A visit's reads can lag behind the list, and the list cannot show a second push within one second.
    const again = !worked || (isChanged && last !== undefined);
    visits[id] = { shown, at: Date.now(), again, updatedAt: visited.updatedAt };
  }
  await store.repositories.saveVisits(installationId, visits, KEEP_MS);
}
