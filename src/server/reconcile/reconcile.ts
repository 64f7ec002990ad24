import { DOUBT_MS } from "../../domain/github-lag/announcements.ts";
import { subjectKey, type Subject } from "../../domain/subjects/subject.ts";
import { messageOf } from "../../domain/text/text.ts";
import { ensureChecked } from "../backup/check.ts";
import { GitHubPaused, statusOf, GitHubLagging } from "../github/client/failures.ts";
import { admit, logAbout, type Services } from "../services.ts";
import { catchUpDelay } from "./catch-up.ts";
import { enterEarlierApplies } from "./rebuild-holds.ts";
import { reconcileBase } from "./reconcile-base.ts";
import { reconcileDrift } from "./reconcile-drift.ts";
import { reconcileMergeQueue } from "./reconcile-merge-queue.ts";
import { reconcilePull } from "./reconcile-pull.ts";

const FIRST_BACKOFF_MS = 500;
const MAX_BACKOFF_MS = 5 * 60 * 1000;
/** A 403 or 404 that lasts this long is no fault: the installation is gone or suspended, or the conversation locked. */
const MISSES_BEFORE_GIVING_UP = 8;

async function reconcileByKind(shared: Services, subject: Subject): Promise<number | undefined> {
  const repository = await shared.store.repositories.byId(subject.repositoryId);
  if (repository === undefined) return undefined;
  const services = admit(shared, repository);
  if (services === undefined) return undefined;
  switch (subject.kind) {
    case "pull":
      return reconcilePull(services, subject);
    case "drift":
      // Every push wakes this subject, so a merge that a restored database has missed leads to a check.
      if (await services.store.records.hasRepoRecord(subject.repositoryId)) await ensureChecked(services);
      return reconcileDrift(services, subject);
    case "merge-queue":
      await ensureChecked(services);
      await enterEarlierApplies(services, subject);
      return reconcileMergeQueue(services, subject);
    case "base":
      return reconcileBase(services, subject);
  }
}

async function retryTime(services: Services, subject: Subject, error: unknown): Promise<number | undefined> {
  const log = await logAbout(services, subjectKey(subject));
  if (error instanceof GitHubLagging) {
    const laggingMs = await services.store.schedule.laggingFor(subject);
    log[laggingMs > DOUBT_MS ? "warn" : "debug"]({ laggingMs }, error.message);
    return Date.now() + catchUpDelay(laggingMs);
  }
  services.meters.reconcileEnded("failed");
  // A write that timed out can still land, after the next reconcile has looked.
  await services.store.schedule.lookAgain(subject, DOUBT_MS);
  const failures = await services.store.schedule.countFailure(subject);
  const context = { status: statusOf(error), reason: messageOf(error) };
  if ((context.status === 404 || context.status === 403) && failures >= MISSES_BEFORE_GIVING_UP) {
    log.warn(context, "GitHub keeps refusing this pull request. It is left until the next webhook or sweep names it.");
    return undefined;
  }
  const backoff = Math.min(FIRST_BACKOFF_MS * 2 ** (failures - 1), MAX_BACKOFF_MS);
  const waitMs = Math.round(
    error instanceof GitHubPaused ? error.waitMs + Math.random() * 500 : backoff * (1 + Math.random() / 2),
  );
  log.warn({ ...context, waitMs }, "A reconcile failed, and will be repeated.");
  return Date.now() + waitMs;
}

/**
 * Returns when the subject next needs a reconcile. One may fail or die at any step: the subject comes due again, and
 * the next reconcile starts from what is true then.
 */
export async function reconcile(services: Services, subject: Subject): Promise<number | undefined> {
  const { schedule } = services.store;
  try {
    const nextAt = await reconcileByKind(services, subject);
    const [againAt] = await Promise.all([schedule.lookAgainAt(subject), schedule.clearFailures(subject)]);
    services.meters.reconcileEnded("done");
    return againAt === undefined ? nextAt : Math.min(againAt, nextAt ?? againAt);
  } catch (error) {
    return retryTime(services, subject, error);
  }
}
