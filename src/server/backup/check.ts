import { setTimeout as sleep } from "node:timers/promises";
import { DOUBT_MS } from "../../domain/github-lag/announcements.ts";
import type { OwnComment } from "../../domain/github-lag/own-writes.ts";
import { allHolds } from "../../domain/holds/repository-record.ts";
import type { PullRequestRecord } from "../../domain/pulls/pull-request-record.ts";
import { pullSubject } from "../../domain/subjects/subject.ts";
import { GitHubLagging } from "../github/client/failures.ts";
import { ownComments } from "../github/writes/comments.ts";
import type { RepoServices } from "../services.ts";
import type { Standing } from "../store/epochs.ts";
import type { Store } from "../store/store.ts";
import { shownIn, shownSince, waitingCommands, type Shown } from "./evidence.ts";
import { logRepair, rebuild, repair } from "./repair.ts";

/** Once in each epoch, and only when it is needed, a repository's records are compared with the markers on GitHub. */

/** What GitHub's lists get to show the last writes before an epoch. After `DOUBT_MS` they are read once more. */
const SHOW_UP_MS = 2000;
/** Stamps go by a server's clock, and the list of comments by GitHub's. */
const CLOCK_SLACK_MS = 60 * 60 * 1000;

/** It is no fault: the caller is repeated soon, and checks first. */
export class NotChecked extends GitHubLagging {
  override message = "The database may have gone back, and has yet to be compared with GitHub.";
}

async function standingOf({ epochs }: Store, repositoryId: number): Promise<Standing> {
  for (;;) {
    const standing = await epochs.standing(repositoryId);
    if (standing !== undefined) return standing;
    await epochs.beginIfOver();
  }
}

function isDue({ checked, owedSince, ageMs }: Standing): boolean {
  return !checked || (owedSince !== null && ageMs >= DOUBT_MS);
}

async function readFrom({ store, app, github }: RepoServices, { owedSince }: Standing): Promise<number> {
  const { id } = github.repository;
  const newest = await store.markerStamps.newestAt(id);
  if (newest === 0) return app.createdAt();
  return Math.max(owedSince ?? newest, await store.markerStamps.horizon(id)) - CLOCK_SLACK_MS;
}

/** A list of recent comments cannot show that one has been deleted, so these pull requests are read whole. */
async function readWaiting(services: RepoServices): Promise<Map<number, Shown>> {
  const { store, github } = services;
  const { id } = github.repository;
  const repoRecord = await store.records.repoRecord(id);
  const waiting = new Map<number, Shown>();
  for (const pull of new Set((repoRecord ? allHolds(repoRecord) : []).map(({ hold }) => hold.pull))) {
    if (waitingCommands(await store.records.record(pullSubject(id, pull))).length > 0)
      waiting.set(pull, shownIn(services, pull, await ownComments(github, pull)));
  }
  return waiting;
}

async function check(services: RepoServices, standing: Standing): Promise<void> {
  const { store, github } = services;
  const { id } = github.repository;
  const [began, newest] = [Date.now(), await store.markerStamps.newestAt(id)];
  const recent = await shownSince(services, await readFrom(services, standing));
  const waiting = standing.checked ? new Map<number, Shown>() : await readWaiting(services);
  const repaired = await store.transaction(id, async (inside) => {
    if ((await inside.epochs.standing(id))?.epoch !== standing.epoch) throw new NotChecked();
    const pulls = (await inside.records.hasRepoRecord(id))
      ? await repair({ ...services, store: inside }, recent, waiting)
      : await rebuild({ ...services, store: inside }, recent);
    // So the next check reads no further back than this one.
    await inside.markerStamps.add(id, [{ stamp: standing.epoch, at: began }]);
    const owedSince = standing.ageMs < DOUBT_MS ? (standing.owedSince ?? (newest || began)) : null;
    await inside.epochs.saveCheck(id, standing.epoch, owedSince);
    return pulls;
  });
  logRepair(services, repaired);
}

/** Comes before whatever decides for a repository or edits its comments. It mostly costs one query. */
export async function ensureChecked(services: RepoServices): Promise<void> {
  const { store, github } = services;
  const { id } = github.repository;
  const first = await standingOf(store, id);
  if (!isDue(first)) return;
  if (first.ageMs < SHOW_UP_MS && (await store.records.hasRepoRecord(id)))
    await sleep(Math.min(SHOW_UP_MS, SHOW_UP_MS - first.ageMs));
  await store.locks.exclusively(`check-markers:${id}`, async () => {
    const standing = await standingOf(store, id);
    if (standing.epoch !== first.epoch) throw new NotChecked();
    if (isDue(standing)) await check(services, standing);
  });
}

/** Inside the transaction of a decision, since the database may have failed over since `ensureChecked`. */
export async function requireChecked(inside: Store, repositoryId: number): Promise<void> {
  if ((await inside.epochs.standing(repositoryId))?.checked !== true) throw new NotChecked();
}

/**
 * Comes before an apply starts or a summary is edited, for a database that has gone back without a new epoch, or whose
 * check was given an old list.
 */
export async function requireKnown(
  services: RepoServices,
  pull: number,
  record: PullRequestRecord,
  listed: readonly OwnComment[],
): Promise<void> {
  const [{ store }, repositoryId] = [services, services.github.repository.id];
  const { markers, answered } = shownIn(services, pull, listed);
  const others = markers.flatMap(({ marker, intact }) =>
    intact && marker !== undefined && marker.stamp !== record.marker?.stamp ? marker : [],
  );
  const isAnswered = (known: PullRequestRecord): boolean => waitingCommands(known).some((id) => answered.has(id));
  // The record is read again, as a reconcile may have answered the command while the list was being read.
  const ranAlready = isAnswered(record) && isAnswered(await store.records.record(pullSubject(repositoryId, pull)));
  if (!ranAlready && (await store.markerStamps.unknown(repositoryId, others)).size === 0) return;
  await store.epochs.doubtAll();
  throw new NotChecked();
}
