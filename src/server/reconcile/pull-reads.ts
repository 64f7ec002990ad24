import { isDeepStrictEqual } from "node:util";
import { lookups } from "../../domain/pulls/lookups.ts";
import type { PullRequestRecord } from "../../domain/pulls/pull-request-record.ts";
import type { PullSubject } from "../../domain/subjects/subject.ts";
import type { RepoServices } from "../services.ts";
import type { Reads } from "../store/recent-reads.ts";
import { confirmFacts, currentFacts, currentTip, isConfirmed } from "./catch-up.ts";
import { withRulesIfNeeded } from "./rule-reads.ts";

/**
 * Whether the facts are older than a webhook. The reconcile after the last plan may turn a check green, so it also
 * reads the base's tip again.
 */
async function isOvertaken(
  services: RepoServices,
  { facts, asked }: Reads,
  record: PullRequestRecord,
): Promise<boolean> {
  if (!(await isConfirmed(confirmFacts(services, facts, asked)))) return true;
  const isLast = facts.state === "open" && record.runs.length === 0 && record.outdatedSince === null;
  return isLast && (await currentTip(services, facts.baseRef)) !== facts.base;
}

/**
 * Planning takes several reconciles. They share one read of GitHub until a webhook or the sweep names the pull request,
 * and for one sweep period at most. A command, and so an apply, is always judged on fresh reads.
 */
export async function readPullRequest(
  services: RepoServices,
  subject: PullSubject,
  record: PullRequestRecord,
): Promise<Reads> {
  const { store, settings } = services;
  const wanted = lookups(record);
  const noCommand = record.commands.every(({ progress }) => progress.kind === "answered");
  const asked = noCommand ? { ...wanted, rulesAfter: null } : wanted;
  const recent = noCommand ? await store.recentReads.read(subject) : undefined;
  const midRound =
    recent !== undefined && isDeepStrictEqual(recent.asked, asked) && !(await isOvertaken(services, recent, record));
  const reads = midRound
    ? recent
    : {
        mark: await store.recentReads.begin(subject, settings.sweepMs),
        asked,
        facts: await currentFacts(services, subject.number, asked),
        lists: recent?.lists ?? { checks: new Map() },
      };
  const facts = await withRulesIfNeeded(services, subject, { facts: reads.facts, wanted, midRound });
  return { ...reads, facts };
}
