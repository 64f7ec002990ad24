import { z } from "zod";
import { groupBy } from "../collections/group-by.ts";
import { hashOf } from "../collections/hash.ts";
import type { PullRequestRecord } from "../pulls/pull-request-record.ts";
import { expireLeases, type Heartbeats } from "../runs/leases.ts";
import { type DiscoveryRequest, type Limits, plainRequest } from "../stacks/discovery.ts";
import { isTouched, overlap, type Footprint } from "../stacks/footprint.ts";
import { requestDiscovery, discoveryFor } from "../stacks/request-discovery.ts";
import { Sha } from "../stacks/stack.ts";
import { beginDraft, conclude, dropRuns, type Decision, type Draft, type Records } from "../subjects/draft.ts";
import type { BaseSubject } from "../subjects/subject.ts";
import type { BaseRecord } from "./records.ts";

/**
 * Decides which pull requests to wake when their base branch, or the default branch, has moved. Each pull request has a
 * position on the branch: the commit at which its stacks were discovered, or a later one that it was cleared for. Only
 * the footprint of a move from exactly that position can clear it, so lost or reordered webhooks leave no commit
 * unchecked.
 */

/** What a push's webhook lists. It only lets pull requests be woken sooner, so it may be incomplete. */
export const Push = z.object({
  v: z.literal(1),
  after: Sha,
  /** Null where the webhook cannot say, as after a force push. */
  paths: z.array(z.string()).nullable(),
});
export type Push = z.infer<typeof Push>;

/** An open pull request that depends on the branch. */
export interface Dependent {
  number: number;
  record: PullRequestRecord;
}

export interface BaseFacts {
  tip: string;
  defaultTip: string;
  limits: Limits;
}

export interface BaseSnapshot extends Records<"base"> {
  /** Undefined while GitHub does not give the branch's tip. */
  facts: BaseFacts | undefined;
  dependents: readonly Dependent[];
  heartbeats: Heartbeats;
  /** When the reconcile began, which is about when the push's webhook arrived. */
  began: number;
}

export interface BaseDecision extends Decision<"base"> {
  wake: number[];
  /** The pull requests that wait, since `record.outdatedSince`, to learn whether the move affects them. */
  unsure: number[];
}

function footprintOf({ discovery, revision }: PullRequestRecord): Footprint | undefined {
  if (discovery === null || discovery.revision !== revision?.serial) return undefined;
  return discovery.result.kind === "found" ? discovery.result.found.footprint : discovery.result.footprint;
}

/**
 * A pull request whose discovery is running needs no judging: it shows nothing final, and the result wakes it anyway.
 */
export function needsJudging({ record }: Dependent): boolean {
  return record.ending === null && !record.runs.some(({ task }) => task.kind === "discover");
}

/** The commit of the branch for which a pull request's stacks are known to be right. `base` is the branch's record. */
export function positionOf(subject: BaseSubject, base: BaseRecord, { number, record }: Dependent): string | undefined {
  const request = record.discovery?.request;
  if (request === undefined) return undefined;
  const cleared = base.cleared?.[number];
  if (cleared?.request === hashOf(request)) return cleared.tip;
  return subject.isDefault ? request.code.rules : request.code.base;
}

export function isTouchedBy(paths: readonly string[], { record }: Dependent): boolean {
  const footprint = footprintOf(record);
  return footprint === undefined || isTouched(footprint, paths);
}

function finishMove(draft: Draft<"base">): void {
  dropRuns(draft, () => true);
  draft.record.discovery = null;
  draft.record.outdatedSince = null;
  // Once the record has expired, each pull request is again at the commit where its stacks were found.
  draft.record.ended = true;
}

/**
 * Picks the commit to diff from. Positions differ only after a burst of merges; pull requests at the others are woken.
 */
function chooseStart(record: BaseRecord, groups: ReadonlyMap<string, readonly Dependent[]>): string | undefined {
  const task = record.runs[0]?.task;
  const begun = (task?.kind === "discover" ? task.request : record.discovery?.request)?.code.base;
  if (begun !== undefined && groups.has(begun)) return begun;
  return [...groups].toSorted(([, first], [, second]) => second.length - first.length)[0]?.[0];
}

function numbersOf(dependents: readonly Dependent[]): number[] {
  return dependents.map(({ number }) => number);
}

export function decideBase(snapshot: BaseSnapshot, now: number): BaseDecision {
  const { subject, facts } = snapshot;
  const draft = beginDraft(snapshot, now);
  const { record } = draft;
  const candidates = snapshot.dependents.filter(needsJudging);
  expireLeases(draft, snapshot.heartbeats);
  if (facts === undefined && candidates.length > 0) {
    record.ended = false;
    record.outdatedSince ??= snapshot.began;
    return { ...conclude(draft), wake: [], unsure: numbersOf(candidates) };
  }

  const position = (dependent: Dependent): string => positionOf(subject, snapshot.record, dependent) ?? "";
  const behind = candidates.filter((dependent) => position(dependent) !== facts?.tip);
  const known = behind.filter((dependent) => footprintOf(dependent.record) !== undefined);
  const from = chooseStart(record, groupBy(known, position));
  if (facts === undefined || from === undefined) {
    if (record.outdatedSince !== null) finishMove(draft);
    return { ...conclude(draft), wake: numbersOf(behind), unsure: [] };
  }

  const { tip, defaultTip, limits } = facts;
  const request: DiscoveryRequest = {
    ...plainRequest({ rules: defaultTip, base: from, head: tip }, limits),
    moved: subject.isDefault ? "default-branch" : "other-branch",
  };
  record.head = { commit: tip, branch: subject.ref };
  record.ended = false;
  record.outdatedSince ??= snapshot.began;
  requestDiscovery(draft, request);
  const judged = new Set(known.filter((dependent) => position(dependent) === from));
  const current = discoveryFor(record, request);
  if (current.kind === "pending") {
    const others = behind.filter((dependent) => !judged.has(dependent));
    return { ...conclude(draft), wake: numbersOf(others), unsure: numbersOf([...judged]) };
  }

  const move = current.kind === "found" ? current.found.footprint : undefined;
  const isClear = (dependent: Dependent): boolean =>
    position(dependent) === tip || (judged.has(dependent) && !overlap(footprintOf(dependent.record), move));
  const clear = new Set(candidates.filter(isClear));
  record.cleared = Object.fromEntries(
    [...clear].map((each) => [each.number, { request: hashOf(each.record.discovery?.request), tip }]),
  );
  finishMove(draft);
  return { ...conclude(draft), wake: numbersOf(behind.filter((dependent) => !clear.has(dependent))), unsure: [] };
}
