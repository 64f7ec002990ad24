import { CHECK_NAMES } from "../../domain/approval/branch-rules.ts";
import { Position } from "../../domain/github-lag/announcements.ts";
import { mayBeGreen } from "../../domain/github-lag/own-writes.ts";
import type { PullFacts } from "../../domain/pulls/facts.ts";
import { pullSubject, subjectKey, type MergeQueueSubject } from "../../domain/subjects/subject.ts";
import { pullPath, repositoryPath } from "../comments/addresses.ts";
import { CHECKS, sharedCheck, WORKING, type CheckViews, type MergedChecks } from "../comments/checks.ts";
import { openPulls, recentPulls } from "../github/reads/pulls.ts";
import type { WantedCheck } from "../github/writes/checks.ts";
import { confirmPosition } from "../reconcile/catch-up.ts";
import { consoleUrl, type RepoServices } from "../services.ts";
import type { PullHead } from "../store/heads.ts";
import type { Lists } from "../store/recent-reads.ts";
import { readChecks } from "./commit-checks.ts";

const WITHDRAWN = {
  level: "withdrawn",
  title: "No open pull request is on this commit",
  summary: "Planlock judges the commit again when a pull request is on it.",
} as const;

/** One reconcile's view of one pull request. */
interface Publishing extends RepoServices {
  facts: PullFacts;
  lists: Lists;
}

export function checkOfPull(
  services: RepoServices,
  pull: number,
  check: keyof CheckViews,
): Pick<WantedCheck, "name" | "externalId" | "detailsUrl"> {
  const { repository } = services.github;
  return {
    name: CHECK_NAMES[check],
    externalId: subjectKey(pullSubject(repository.id, pull)),
    detailsUrl: consoleUrl(services, pullPath(repository, pull)) ?? services.app.pullUrl(repository, pull),
  };
}

/** Keeps one pull request's pass from writing over a newer result of another's. */
export function withCommit<T>({ store, github }: RepoServices, sha: string, work: () => Promise<T>): Promise<T> {
  return store.locks.exclusively(`checks:${github.repository.id}:${sha}`, work);
}

/**
 * Call it with the commit's lock, before green checks are withdrawn. The memory of writing a check lasts an hour, and
 * the check lasts longer. With that memory renewed, a withdrawal can be made, or tried again, without a list.
 */
export async function rememberGreen(
  { store: { ownWrites }, github }: RepoServices,
  sha: string,
  green: readonly (keyof CheckViews)[],
): Promise<void> {
  const written = await ownWrites.checks(github.repository.id, sha);
  // Any run that GitHub lists has a higher id, and so counts instead.
  const assumed = { id: 0, conclusion: "success", digest: "" };
  for (const name of green.map((check) => CHECK_NAMES[check]))
    await ownWrites.saveCheck(github.repository.id, sha, name, written.get(name) ?? assumed);
}

/** Records the commit that a pull request is on. Those on the commit that it leaves may have been waiting for it. */
export async function placePull(
  { store, github }: RepoServices,
  number: number,
  at: Omit<PullHead, "number"> | undefined,
): Promise<void> {
  const { id } = github.repository;
  if (at !== undefined && (await store.heads.isEmpty(id))) await store.heads.addMissing(id, await openPulls(github));
  const left = await store.heads.of(id, number);
  await store.heads.save(id, number, at);
  if (left === undefined || left === at?.head) return;
  for (const other of await store.heads.on(id, left)) await store.schedule.wake(pullSubject(id, other.number));
}

/** The stored verdict can be of an earlier head or base, as when a reconcile had to wait for the write budget. */
async function verdictFor(
  { store, github }: RepoServices,
  { number, head, baseRef }: PullHead,
): Promise<CheckViews | undefined> {
  const verdict = await store.verdicts.read(pullSubject(github.repository.id, number));
  return verdict?.head === head && verdict.baseRef === baseRef ? verdict.checks : undefined;
}

/** Another pull request on the commit that has not been judged there yet counts as unfinished, and is woken. */
async function verdictsOn(pass: Publishing, sha: string): Promise<Map<number, CheckViews>> {
  const { store, github, facts } = pass;
  const { id } = github.repository;
  const verdicts = new Map<number, CheckViews>();
  for (const pull of await store.heads.on(id, sha)) {
    const verdict = await verdictFor(pass, pull);
    if (verdict === undefined && pull.number !== facts.number) await store.schedule.wake(pullSubject(id, pull.number));
    verdicts.set(pull.number, verdict ?? { plan: WORKING, apply: WORKING });
  }
  return verdicts;
}

/** Before the merge is let through, GitHub is asked for pull requests whose webhooks have not come. */
async function addUnannouncedPulls({ store, github, facts }: Publishing, sha: string): Promise<void> {
  const others = (await recentPulls(github)).filter(({ number, head }) => head === sha && number !== facts.number);
  await store.heads.addMissing(github.repository.id, others);
}

/**
 * Green left on a commit would pass for the next pull request there, or for this one when it is reopened. A merged
 * head keeps its finished checks, and `merged` says what becomes of the unfinished ones.
 */
async function publishCommit(pass: Publishing, sha: string, merged: MergedChecks): Promise<void> {
  const { facts, lists } = pass;
  await withCommit(pass, sha, async () => {
    const current = await readChecks(pass, sha, lists);
    let verdicts = await verdictsOn(pass, sha);
    const passes = verdicts.size > 0 && [...verdicts.values()].every(({ apply }) => apply.level === "success");
    if (passes && current.get(CHECK_NAMES.apply)?.conclusion !== "success") {
      await addUnannouncedPulls(pass, sha);
      verdicts = await verdictsOn(pass, sha);
    }
    const isMergedHead = facts.state === "merged" && facts.head === sha;
    for (const check of CHECKS) {
      const run = current.get(CHECK_NAMES[check]);
      const shared = sharedCheck([...verdicts].map(([pull, views]) => ({ pull, view: views[check] })));
      const unfinished = run?.conclusion === null || run?.conclusion === "unknown";
      const due = isMergedHead
        ? unfinished && merged.kind !== "undecided"
        : unfinished || (check === "apply" && mayBeGreen(run));
      if (shared === undefined && !due) continue;
      const view = shared?.view ?? (isMergedHead && merged.kind === "passed" ? merged.view : WITHDRAWN);
      if (shared?.view.level === "success" && run?.conclusion !== "success" && facts.state === "open")
        await confirmPosition(pass, facts.number, facts);
      await current.publish({ ...checkOfPull(pass, shared?.pull ?? facts.number, check), ...view });
    }
  });
}

/** `checks` is absent once the pull request is no longer open. */
export async function publishPullChecks(
  pass: Publishing,
  checks: CheckViews | undefined,
  merged: MergedChecks,
): Promise<void> {
  const { store, github, facts } = pass;
  const subject = pullSubject(github.repository.id, facts.number);
  const { head, baseRef } = facts;
  const earlier = await store.verdicts.read(subject);
  await placePull(pass, facts.number, checks && { head, baseRef });
  // The stored verdict is the only memory of the commit that was left, so that commit goes first.
  if (earlier !== undefined && earlier.head !== head) await publishCommit(pass, earlier.head, merged);
  const losesGreen = CHECKS.filter(
    (check) => earlier?.checks[check].level === "success" && checks?.[check].level !== "success",
  );
  if (earlier?.head === head && facts.state !== "merged" && losesGreen.length > 0)
    await withCommit(pass, head, () => rememberGreen(pass, head, losesGreen));
  await store.verdicts.save(subject, checks && { v: 1, head, baseRef, checks, position: Position.parse(facts) });
  await publishCommit(pass, head, merged);
}

/** Whether GitHub shows a green check that `checks` would take away, on this head or on the one before it. */
export async function hasGreenToWithdraw(pass: Publishing, checks: CheckViews): Promise<boolean> {
  const { store, github, facts, lists } = pass;
  const earlier = await store.verdicts.read(pullSubject(github.repository.id, facts.number));
  const left = earlier !== undefined && earlier.head !== facts.head;
  if (left && mayBeGreen((await readChecks(pass, earlier.head, lists)).get(CHECK_NAMES.apply))) return true;
  const shown = await readChecks(pass, facts.head, lists);
  // Another pull request on the commit would publish the stored verdict.
  const wasGreen = (check: keyof CheckViews): boolean =>
    mayBeGreen(shown.get(CHECK_NAMES[check])) || (!left && earlier?.checks[check].level === "success");
  return CHECKS.some((check) => wasGreen(check) && checks[check].level !== "success");
}

/** Publishes each check as it was where `keeps` allows, and otherwise as unfinished. */
export async function publishUnfinished(
  pass: Publishing,
  keeps: (shown: CheckViews, check: keyof CheckViews) => boolean,
): Promise<void> {
  const shown = await verdictFor(pass, pass.facts);
  const viewOf = (check: keyof CheckViews): CheckViews["plan"] =>
    shown && keeps(shown, check) ? shown[check] : WORKING;
  await publishPullChecks(pass, { plan: viewOf("plan"), apply: viewOf("apply") }, { kind: "undecided" });
}

export async function publishMergeQueueChecks(
  services: RepoServices,
  subject: MergeQueueSubject,
  checks: CheckViews,
): Promise<void> {
  const current = await readChecks(services, subject.head);
  for (const check of CHECKS) {
    await current.publish({
      name: CHECK_NAMES[check],
      externalId: subjectKey(subject),
      detailsUrl: consoleUrl(services, repositoryPath(services.github.repository)),
      ...checks[check],
    });
  }
}
