import { CHECK_NAMES } from "../../domain/approval/branch-rules.ts";
import { newestOfPull } from "../../domain/github-lag/announcements.ts";
import { mayBeGreen, type ShownCheck } from "../../domain/github-lag/own-writes.ts";
import { pullSubject } from "../../domain/subjects/subject.ts";
import { CATCHING_UP, CHECKS, type CheckViews } from "../comments/checks.ts";
import { within } from "../deadline.ts";
import { listChecks } from "../github/writes/checks.ts";
import { confirmStoredPosition } from "../reconcile/catch-up.ts";
import type { RepoServices } from "../services.ts";
import type { Verdict } from "../store/verdicts.ts";
import { checkOfPull, placePull, rememberGreen, withCommit } from "./checks.ts";
import { readChecks } from "./commit-checks.ts";

/** A reconcile whose reads take this long withdraws outdated green checks without waiting for them. */
const SLOW_READS_MS = 2000;
/** How long a withdrawal waits for a read that might show it to be needless. */
const READ_TIMEOUT_MS = 1000;

/**
 * Replaces each check in `replacements` that may be green. When GitHub gives no list, the memory of the App's own
 * writes says which are, and a new run replaces whatever is there.
 */
async function withdrawGreen(
  services: RepoServices,
  pull: number,
  sha: string,
  replacements: Partial<CheckViews> = { plan: CATCHING_UP, apply: CATCHING_UP },
): Promise<void> {
  const listed = await within(READ_TIMEOUT_MS, listChecks(services.github, sha)).catch(
    () => new Map<string, ShownCheck>(),
  );
  const current = await readChecks(services, sha, { checks: new Map([[sha, listed]]) });
  for (const check of CHECKS) {
    const view = replacements[check];
    if (view !== undefined && mayBeGreen(current.get(CHECK_NAMES[check])))
      await current.publish({ ...checkOfPull(services, pull, check), ...view });
  }
}

/**
 * A reconcile saves its verdict before it writes the checks. If it failed in between, a green may be left on GitHub.
 */
async function finishWithdrawal(services: RepoServices, pull: number, { head, checks }: Verdict): Promise<void> {
  const { ownWrites, heads } = services.store;
  const { id } = services.github.repository;
  const written = await ownWrites.checks(id, head);
  const left = CHECKS.filter(
    (check) => checks[check].level !== "success" && mayBeGreen(written.get(CHECK_NAMES[check])),
  );
  // On a commit that the pull request has left, the green may be another's.
  if (left.length === 0 || (await heads.of(id, pull)) !== head) return;
  const replacements = Object.fromEntries(left.map((check) => [check, checks[check]]));
  await withCommit(services, head, () => withdrawGreen(services, pull, head, replacements));
}

function isOutdated(services: RepoServices, pull: number, { position }: Verdict): Promise<boolean> {
  if (position === undefined) return Promise.resolve(true);
  return within(READ_TIMEOUT_MS, confirmStoredPosition(services, pull, position)).then(
    () => false,
    () => true,
  );
}

/**
 * For a reconcile whose reads lag or fail. It needs no read to take away each green check that stands for older facts
 * than GitHub has announced. The stored verdict loses its green too, so a later call has nothing more to do.
 */
export async function withdrawOutdatedChecks(services: RepoServices, pull: number): Promise<void> {
  const { store } = services;
  const { id } = services.github.repository;
  const subject = pullSubject(id, pull);
  const announced = newestOfPull(await store.announcements.about(id, pull, []));
  if (announced.some(({ state }) => state === "merged")) return;

  const verdict = await store.verdicts.read(subject);
  const green = CHECKS.filter((check) => verdict?.checks[check].level === "success");
  if (verdict !== undefined && green.length > 0 && (await isOutdated(services, pull, verdict))) {
    const viewOf = (check: keyof CheckViews): CheckViews["plan"] =>
      verdict.checks[check].level === "success" ? CATCHING_UP : verdict.checks[check];
    await withCommit(services, verdict.head, async () => {
      await rememberGreen(services, verdict.head, green);
      await withdrawGreen(services, pull, verdict.head);
      await store.verdicts.save(subject, { ...verdict, checks: { plan: viewOf("plan"), apply: viewOf("apply") } });
    });
  } else if (verdict !== undefined) {
    await finishWithdrawal(services, pull, verdict);
  }

  // Its new head may be a commit that is green for another pull request.
  const arrived = announced.findLast(({ state, head }) => state === "open" && head !== verdict?.head);
  if (arrived === undefined || (await store.heads.of(id, pull)) === arrived.head) return;
  await withCommit(services, arrived.head, async () => {
    await withdrawGreen(services, pull, arrived.head);
    await placePull(services, pull, arrived);
  });
}

/** Runs a reconcile's reads. The reconcile goes on only once a withdrawal that began meanwhile is over. */
export async function withdrawingIfSlow<T>(services: RepoServices, pull: number, read: () => Promise<T>): Promise<T> {
  let withdrawal: Promise<void> | undefined;
  // If it fails, the rest of the reconcile puts the checks right, or fails too.
  const timer = setInterval(() => {
    withdrawal ??= withdrawOutdatedChecks(services, pull)
      .catch(() => {})
      .finally(() => (withdrawal = undefined));
  }, SLOW_READS_MS);
  try {
    return await read();
  } finally {
    clearInterval(timer);
    await withdrawal;
  }
}
