import { NO_COMMIT } from "../../domain/github-lag/announcements.ts";
import {
  decideBase,
  needsJudging,
  isTouchedBy,
  positionOf,
  type BaseFacts,
  type Dependent,
} from "../../domain/merges/base-moves.ts";
import type { BaseRecord } from "../../domain/merges/records.ts";
import { pullSubject, type BaseSubject } from "../../domain/subjects/subject.ts";
import { nextRunTime } from "../../domain/subjects/timers.ts";
import { within } from "../deadline.ts";
import { GitHubLagging } from "../github/client/failures.ts";
import { heartbeatsOf } from "../runs/heartbeats.ts";
import { offerBaseRuns } from "../runs/offers.ts";
import type { RepoServices } from "../services.ts";
import type { WaitingPush } from "../store/pushes.ts";
import type { Store } from "../store/store.ts";
import { transact } from "../transact.ts";
import { changesConfig, dependentsOf } from "./base-dependents.ts";
import { confirmTip, currentTip, isConfirmed, currentDefaultBranch } from "./catch-up.ts";

/**
 * While GitHub lags, a merge's discovery may be long delayed, so a green `planlock/apply` waits only this long for it.
 */
const LAG_WAIT_MS = 500;

async function pullsToJudge(store: Store, subject: BaseSubject): Promise<Dependent[]> {
  const pulls = (await dependentsOf(store, subject)).filter((each) => each.kind === "pull");
  const all = await Promise.all(
    pulls.map(async (pull) => ({ number: pull.number, record: await store.records.record(pull) })),
  );
  return all.filter(needsJudging);
}

/** For the sweep: whether a pull request has yet to be woken or cleared for this tip. */
export async function isAnyBehind(store: Store, subject: BaseSubject, tip: string): Promise<boolean> {
  const record = await store.records.record(subject);
  return (await pullsToJudge(store, subject)).some((pull) => positionOf(subject, record, pull) !== tip);
}

/**
 * The pull requests whose `planlock/apply` is green, or may be about to be: a running reconcile may have read the old
 * tip.
 */
async function greenAmong(
  { schedule, verdicts }: Store,
  { repositoryId }: BaseSubject,
  numbers: readonly number[],
): Promise<number[]> {
  const green = await Promise.all(
    numbers.map(async (number) => {
      const pull = pullSubject(repositoryId, number);
      if (await schedule.isReconciling(pull)) return true;
      return (await verdicts.read(pull))?.checks.apply.level === "success";
    }),
  );
  return numbers.filter((_, index) => green[index]);
}

async function wake(store: Store, { repositoryId }: BaseSubject, numbers: readonly number[]): Promise<void> {
  await Promise.all(numbers.map((number) => store.schedule.wake(pullSubject(repositoryId, number))));
}

/** Wakes the pull requests that the pushes' own file lists affect, and returns the others. It asks GitHub nothing. */
async function wakeForPushes(
  store: Store,
  subject: BaseSubject,
  record: BaseRecord,
  pushes: readonly WaitingPush[],
): Promise<Dependent[]> {
  const pulls = await pullsToJudge(store, subject);
  const woken = new Set<number>();
  for (const { after, paths } of pushes) {
    const behind = pulls.filter((pull) => positionOf(subject, record, pull) !== after);
    const touched = behind.filter((pull) => paths === null || changesConfig(paths) || isTouchedBy(paths, pull));
    const numbers = touched.map(({ number }) => number);
    for (const number of paths === null ? await greenAmong(store, subject, numbers) : numbers) woken.add(number);
  }
  await wake(store, subject, [...woken]);
  await store.pushes.drop(subject, pushes);
  return pulls.filter(({ number }) => !woken.has(number));
}

/** The first of `commits` that no webhook has overtaken. */
async function firstCurrent(
  services: RepoServices,
  ref: string,
  commits: readonly string[],
): Promise<string | undefined> {
  for (const commit of new Set(commits)) if (await isConfirmed(confirmTip(services, ref, commit))) return commit;
  return undefined;
}

/**
 * Reads the branch's tip. If GitHub is behind, slow or failing, the newest of the `announced` commits is used instead.
 */
async function readBase(
  services: RepoServices,
  { ref, isDefault }: BaseSubject,
  announced: readonly string[],
): Promise<BaseFacts & { isLagging: boolean }> {
  const tipRead = currentTip(services, ref);
  // An answer that is only slow is no sign that git lacks the commit.
  let isLagging = false;
  const prompt = await within(LAG_WAIT_MS, tipRead).catch((error: unknown) => {
    isLagging = error instanceof GitHubLagging;
    return undefined;
  });
  const tip = prompt ?? (await firstCurrent(services, ref, announced)) ?? (await tipRead);
  // GitHub closes or retargets the pull requests whose base is deleted, so this passes.
  if (tip === undefined || tip === NO_COMMIT) throw new Error(`GitHub shows no branch ${ref}.`);
  const facts = { tip, limits: services.github.admission.limits, isLagging };
  return { ...facts, defaultTip: isDefault ? tip : (await currentDefaultBranch(services)).tip };
}

/** One reconcile of a branch that pull requests depend on. Returns when it next needs one. */
export async function reconcileBase(services: RepoServices, subject: BaseSubject): Promise<number | undefined> {
  const { store, settings } = services;
  const began = Date.now();
  const known = await store.records.record(subject);
  const pushes = await store.pushes.read(subject);
  const dependents = await wakeForPushes(store, subject, known, pushes);

  const advance = async (facts?: BaseFacts & { isLagging: boolean }): Promise<number | undefined> => {
    const heartbeats = await heartbeatsOf(services, subject);
    const now = Date.now();
    const { record, ...decision } = await transact(services, subject, (records) =>
      decideBase({ ...records, facts, dependents, heartbeats, began }, now),
    );
    await offerBaseRuns(services, subject, record);
    await wake(store, subject, decision.wake);
    if (record.outdatedSince === null) return undefined;

    // If the move's discovery is slow, pull requests are woken without it: first those with a green check, then all.
    const isLagging = facts?.isLagging !== false || record.runs.some(({ attempt }) => attempt > 1);
    const since = record.outdatedSince;
    const greenAt = since + Math.min(settings.mergeWaitMs, isLagging ? LAG_WAIT_MS : Infinity);
    const allAt = since + 2 * settings.mergeWaitMs;
    if (allAt <= now) await wake(store, subject, decision.unsure);
    else if (greenAt <= now) await wake(store, subject, await greenAmong(store, subject, decision.unsure));
    const coming = [greenAt, allAt].filter((time) => time > now);
    return Math.min(...coming, nextRunTime(record, settings.leaseMs, now) ?? now + settings.leaseMs);
  };

  if (dependents.length === 0) return known.outdatedSince === null ? undefined : advance();
  const underWay = known.outdatedSince === null || known.head === null ? [] : [known.head.commit];
  const announced = [...pushes.map(({ after }) => after).toReversed(), ...underWay];
  try {
    return await advance(await within(settings.mergeWaitMs, readBase(services, subject, announced)));
  } catch (error) {
    // Green checks must be withdrawn in time even when GitHub does not give the tip.
    const nextAt = await advance();
    if (nextAt !== undefined) await store.schedule.wake(subject, nextAt - Date.now());
    throw error;
  }
}
