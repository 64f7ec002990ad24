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
import { confirmedLastPush } from "../../domain/approval/last-push.ts";
import type { Lookups } from "../../domain/pulls/lookups.ts";
import type { RepositoryApi } from "../github/client/app.ts";
import { branchTip } from "../github/reads/branches.ts";
import { statusOf } from "../github/client/failures.ts";
import { GitHubLagging } from "../github/client/lagging.ts";
import { readFacts } from "../github/reads/pulls.ts";
import type { Services } from "../services.ts";

/** Reads that are held to what GitHub has announced. Each throws `GitHubLagging` in place of an older answer. */

async function refuseLags({ ancestry }: Services, github: RepositoryApi, lags: readonly Lag[]): Promise<void> {
  const certainFirst = lags.toSorted((first, second) => Number("unless" in first) - Number("unless" in second));
  for (const { unless } of certainFirst) {
    if (unless === undefined || (await ancestry.descends(github, unless.tip, unless.descendsFrom)) !== true)
      throw new GitHubLagging();
  }
}

function announcementsAbout(
  { store }: Services,
  github: RepositoryApi,
  pull: number,
  read: Position,
  commit?: string,
): Promise<SeenAnnouncement[]> {
  return store.announcements.about(
    github.repository.id,
    pull,
    [read.headRef, read.baseRef, read.defaultBranch],
    commit,
  );
}

export async function confirmPosition(
  services: Services,
  github: RepositoryApi,
  pull: number,
  read: Position,
): Promise<void> {
  await refuseLags(
    services,
    github,
    positionLags(read, await announcementsAbout(services, github, pull, read), Date.now()),
  );
}

export async function confirmStoredPosition(
  services: Services,
  github: RepositoryApi,
  pull: number,
  stored: Position,
): Promise<void> {
  await refuseLags(
    services,
    github,
    storedPositionLags(stored, await announcementsAbout(services, github, pull, stored)),
  );
}

export async function confirmFacts(
  services: Services,
  github: RepositoryApi,
  facts: PullFacts,
  asked: Pick<Lookups, "reviews">,
): Promise<void> {
  const announcements = await announcementsAbout(
    services,
    github,
    facts.number,
    facts,
    facts.branchRules?.checked.length ? facts.head : undefined,
  );
  await refuseLags(services, github, lagsOf(facts, asked, announcements, Date.now()));
}

export async function currentFacts(
  services: Services,
  github: RepositoryApi,
  pull: number,
  asked: Lookups,
): Promise<PullFacts> {
  const facts = await readFacts(github, pull, asked).catch(async (error: unknown) => {
    // A new pull request is not found at first.
    const announcements =
      statusOf(error) === 404 ? await services.store.announcements.about(github.repository.id, pull, []) : [];
    throw announcements.some(({ seenAt }) => Date.now() < seenAt + DOUBT_MS) ? new GitHubLagging() : error;
  });
  await confirmFacts(services, github, facts, asked);
  await services.store.announcements.add(github.repository.id, pull, announcedBy(facts, Date.now()));
  if (facts.lastPush === null) return facts;
  return { ...facts, lastPush: confirmedLastPush(facts, await announcementsAbout(services, github, pull, facts)) };
}

export async function confirmTip(
  services: Services,
  github: RepositoryApi,
  ref: string,
  tip: string | undefined,
): Promise<void> {
  const announcements = await services.store.announcements.about(github.repository.id, undefined, [ref]);
  await refuseLags(services, github, branchLags(ref, tip ?? NO_COMMIT, announcements, Date.now()));
}

/** Undefined when there is no such branch. */
export async function currentTip(services: Services, github: RepositoryApi, ref: string): Promise<string | undefined> {
  const tip = await branchTip(github, ref);
  await confirmTip(services, github, ref, tip);
  if (tip !== undefined) {
    const said = { kind: "commit", ref, commit: tip, source: "read" } as const;
    await services.store.announcements.add(github.repository.id, undefined, [said]);
  }
  return tip;
}

/** Each attempt costs requests, so the next one waits as long as all the earlier ones together. */
export function catchUpDelay(waitedMs: number): number {
  return Math.min(Math.max(waitedMs, 200), 15_000);
}
