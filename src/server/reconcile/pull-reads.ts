import { isDeepStrictEqual } from "node:util";
import type { PullRequestRecord } from "../../domain/pulls/pull-request-record.ts";
import { lookups } from "../../domain/pulls/lookups.ts";
import type { RepositoryApi } from "../github/client/app.ts";
import { GitHubLagging } from "../github/client/lagging.ts";
import type { PullSubject } from "../../domain/subjects/subject.ts";
import type { Reads } from "../store/recent-reads.ts";
import { confirmFacts, currentFacts, currentTip } from "./catch-up.ts";
import { withRulesIfNeeded } from "./rule-reads.ts";
import type { Services } from "../services.ts";

/**
 * Whether the facts are older than a webhook. The pass after the last plan may turn a check green, so it also reads the
 * base's tip again.
 */
async function isOvertaken(
  services: Services,
  github: RepositoryApi,
  { facts, asked }: Reads,
  record: PullRequestRecord,
): Promise<boolean> {
  try {
    await confirmFacts(services, github, facts, asked);
  } catch (error) {
    if (error instanceof GitHubLagging) return true;
    throw error;
  }
  const isLast = facts.state === "open" && record.runs.length === 0 && record.outdatedSince === null;
  return isLast && (await currentTip(services, github, facts.baseRef)) !== facts.base;
}

/**
 * Planning takes several passes. They share one read of GitHub until a webhook or the sweep names the pull request, and
 * for one sweep period at most. A command, and so an apply, is always judged on fresh reads.
 */
export async function readPullRequest(
  services: Services,
  github: RepositoryApi,
  subject: PullSubject,
  record: PullRequestRecord,
): Promise<Reads> {
  const { store, settings } = services;
  const wanted = lookups(record);
  const noCommand = record.commands.every(({ progress }) => progress.kind === "answered");
  const asked = noCommand ? { ...wanted, rulesAfter: null } : wanted;
  const recent = noCommand ? await store.recentReads.read(subject) : undefined;
  const midRound =
    recent !== undefined &&
    isDeepStrictEqual(recent.asked, asked) &&
    !(await isOvertaken(services, github, recent, record));
  const reads = midRound
    ? recent
    : {
        mark: await store.recentReads.begin(subject, settings.sweepMs),
        asked,
        facts: await currentFacts(services, github, subject.number, asked),
        lists: recent?.lists ?? { checks: new Map() },
      };
  const facts = await withRulesIfNeeded(services, github, subject, { facts: reads.facts, wanted, midRound });
  return { ...reads, facts };
}
