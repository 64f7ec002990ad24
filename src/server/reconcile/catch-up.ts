import { confirmedLastPush } from "../../domain/approval/last-push.ts";
import {
  announcedBy,
  branchLags,
  DOUBT_MS,
  lagsOf,
  NO_COMMIT,
  positionLags,
  storedPositionLags,
  type SeenAnnouncement,
  type Lag,
  type Position,
} from "../../domain/github-lag/announcements.ts";
import type { PullFacts } from "../../domain/pulls/facts.ts";
import type { Lookups } from "../../domain/pulls/lookups.ts";
import { statusOf, GitHubLagging } from "../github/client/failures.ts";
import { branchTip, readDefaultBranch } from "../github/reads/branches.ts";
import { readFacts } from "../github/reads/pulls.ts";
import type { RepoServices } from "../services.ts";

/** Reads that are held to what GitHub has announced. Each throws `GitHubLagging` in place of an older answer. */

async function refuseLags({ ancestry, github }: RepoServices, lags: readonly Lag[]): Promise<void> {
  const certainFirst = lags.toSorted((first, second) => Number("unless" in first) - Number("unless" in second));
  for (const { unless } of certainFirst) {
    if (unless === undefined || (await ancestry.descends(github, unless.tip, unless.descendsFrom)) !== true)
      throw new GitHubLagging();
  }
}

function announcementsAbout(
  { store, github }: RepoServices,
  pull: number,
  read: Position,
  commit?: string,
): Promise<SeenAnnouncement[]> {
  const refs = [read.headRef, read.baseRef, read.defaultBranch];
  return store.announcements.about(github.repository.id, pull, refs, commit);
}

export async function confirmPosition(services: RepoServices, pull: number, read: Position): Promise<void> {
  await refuseLags(services, positionLags(read, await announcementsAbout(services, pull, read), Date.now()));
}

export async function confirmStoredPosition(services: RepoServices, pull: number, stored: Position): Promise<void> {
  await refuseLags(services, storedPositionLags(stored, await announcementsAbout(services, pull, stored)));
}

export async function confirmFacts(
  services: RepoServices,
  facts: PullFacts,
  asked: Pick<Lookups, "reviews">,
): Promise<void> {
  const commit = facts.branchRules?.checked.length ? facts.head : undefined;
  const announcements = await announcementsAbout(services, facts.number, facts, commit);
  await refuseLags(services, lagsOf(facts, asked, announcements, Date.now()));
}

export async function currentFacts(services: RepoServices, pull: number, asked: Lookups): Promise<PullFacts> {
  const { store, github } = services;
  const facts = await readFacts(github, pull, asked).catch(async (error: unknown) => {
    // A new pull request is not found at first.
    const announcements =
      statusOf(error) === 404 ? await store.announcements.about(github.repository.id, pull, []) : [];
    throw announcements.some(({ seenAt }) => Date.now() < seenAt + DOUBT_MS) ? new GitHubLagging() : error;
  });
  await confirmFacts(services, facts, asked);
  await store.announcements.add(github.repository.id, pull, announcedBy(facts, Date.now()));
  if (facts.lastPush === null) return facts;
  return { ...facts, lastPush: confirmedLastPush(facts, await announcementsAbout(services, pull, facts)) };
}

export async function confirmTip(services: RepoServices, ref: string, tip: string | undefined): Promise<void> {
  const announcements = await services.store.announcements.about(services.github.repository.id, undefined, [ref]);
  await refuseLags(services, branchLags(ref, tip ?? NO_COMMIT, announcements, Date.now()));
}

/** Undefined when there is no such branch. */
export async function currentTip(services: RepoServices, ref: string): Promise<string | undefined> {
  const tip = await branchTip(services.github, ref);
  await confirmTip(services, ref, tip);
  if (tip !== undefined) {
    const said = { kind: "commit", ref, commit: tip, source: "read" } as const;
    await services.store.announcements.add(services.github.repository.id, undefined, [said]);
  }
  return tip;
}

export async function currentDefaultBranch(services: RepoServices): Promise<{ defaultBranch: string; tip: string }> {
  const branch = await readDefaultBranch(services.github);
  await confirmTip(services, branch.defaultBranch, branch.tip);
  return branch;
}

/** Whether one of the confirmations above passes. */
export async function isConfirmed(confirmation: Promise<void>): Promise<boolean> {
  try {
    await confirmation;
    return true;
  } catch (error) {
    if (error instanceof GitHubLagging) return false;
    throw error;
  }
}

/** Each attempt costs requests, so the next one waits as long as all the earlier ones together. */
export function catchUpDelay(waitedMs: number): number {
  return Math.min(Math.max(waitedMs, 200), 15_000);
}
