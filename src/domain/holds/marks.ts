import { hashOf } from "../collections/hash.ts";
import { isSame } from "../collections/json.ts";
import { plansOf } from "../plans/entry.ts";
import { unstartedSteps, type PullRequestRecord } from "../pulls/pull-request-record.ts";
import type { UnsavedState } from "../states/lineage.ts";
import type { Draft } from "../subjects/draft.ts";
import { MAX_HOLDS, type Mark, type Release } from "./marker.ts";
import { emptyRepoRecord, holdsOf, stateEntry, type Hold, type RepositoryRecord } from "./repository-record.ts";

export function marksOf(record: PullRequestRecord, repoRecord: RepositoryRecord, pull: number): Mark[] {
  const due = new Set(unstartedSteps(record).map(({ step }) => step.state));
  return holdsOf(repoRecord, pull).map(({ state, hold: { stackId, takenAt, apply } }) => {
    const held = { state, stackId, takenAt };
    if (due.has(state)) return { ...held, phase: "applying", code: record.entries[state]?.plan?.code ?? null };
    const unsaved = stateEntry(repoRecord, state).unsaved && { unsaved: true as const };
    if (apply === null) return { ...held, phase: "held", code: null };
    const phase = apply.outcome === "unknown" || apply.outcome === "running" ? "applying" : "ended";
    return { ...held, phase, code: apply.code, ...(apply.runId !== null && { run: apply.runId }), ...unsaved };
  });
}

/** A hold that has gone leaves no other trace on GitHub, and its apply has still voided every older plan of the state. */
function releasesOf({ record, repoRecord, subject }: Draft, marks: readonly Mark[]): Release[] {
  const held = new Set(marks.map(({ state }) => state));
  const earlier = new Map(record.marker?.released.map((release) => [release.state, release]));
  const fresh = (record.marker?.marks ?? [])
    .filter(({ state }) => !held.has(state))
    .map(({ state, takenAt, phase }): Release => {
      const { unlockedFrom, unsaved } = stateEntry(repoRecord, state);
      const applied = phase !== "held" || earlier.get(state)?.applied === true;
      earlier.delete(state);
      const unlocked = unlockedFrom === subject.number;
      return { state, takenAt, applied, ...(unlocked && { unlocked }), ...(applied && unsaved && { unsaved: true }) };
    });
  return [...fresh, ...earlier.values()].slice(0, Math.max(0, MAX_HOLDS - marks.length));
}

export function plansHash(record: PullRequestRecord): string {
  const ids = plansOf(record).map(({ id }) => id);
  return hashOf(ids.toSorted()).slice(0, 12);
}

/** The last step of a transition whose result is to be shown on GitHub. */
export function noteMarker(draft: Draft): void {
  const { record, repoRecord, subject, seed, now } = draft;
  const marks = marksOf(record, repoRecord, subject.number);
  const merged = record.ending?.kind === "merged";
  const content = { marks, released: releasesOf(draft, marks), plans: merged ? "" : plansHash(record), merged };
  if (isSame(record.marker, { ...record.marker, ...content })) return;
  record.marker = { stamp: hashOf(["marker", seed]).slice(0, 16), at: now, ...content };
}

export function holdFrom(pull: number, { stackId, takenAt, phase, code, run }: Mark): Hold {
  // "failed" claims the least that an ended apply can: it started, and it is not known to have worked.
  const outcome = phase === "applying" ? "unknown" : "failed";
  const apply = phase === "held" ? null : ({ outcome, runId: run ?? null, digest: null, code } as const);
  return { pull, stackId, status: "held", takenAt, apply };
}

/** A marker says only that there was one. */
export function lostState(appliedAt: number): UnsavedState {
  return { runId: null, kept: false, facts: null, appliedAt };
}

/** A released hold's mark can linger until its comment is edited, so of two marks on one state the later wins. */
export function rebuildRepoRecord(
  marked: readonly { pull: number; marks: readonly Mark[] }[],
  now: number,
): RepositoryRecord {
  const repoRecord = emptyRepoRecord(now);
  for (const { pull, marks } of marked) {
    for (const mark of marks) {
      if ((repoRecord.states[mark.state]?.hold?.takenAt ?? -Infinity) > mark.takenAt) continue;
      repoRecord.states[mark.state] = {
        ...stateEntry(repoRecord, mark.state),
        hold: holdFrom(pull, mark),
        ...(mark.unsaved && { unsaved: lostState(mark.takenAt) }),
      };
    }
  }
  return repoRecord;
}
