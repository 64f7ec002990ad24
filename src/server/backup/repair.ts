import type { AuditEvent } from "../../domain/audit/audit.ts";
import type { Marker } from "../../domain/holds/marker.ts";
import { rebuildRepoRecord } from "../../domain/holds/marks.ts";
import type { PullRequestRecord } from "../../domain/pulls/pull-request-record.ts";
import { repairRecords, type Behind, type Evidence } from "../../domain/restores/repair.ts";
import { logFields } from "../../domain/runs/log-fields.ts";
import { runHistoryChanges } from "../../domain/runs/run-history.ts";
import { pullSubject } from "../../domain/subjects/subject.ts";
import type { RepoServices } from "../services.ts";
import type { Stamped } from "../store/marker-stamps.ts";
import { waitingCommands, type Shown } from "./evidence.ts";

/** Each of these is one transaction, and is given that transaction's store. */

export interface Repaired {
  how: "repaired" | "rebuilt";
  pulls: number[];
  /** Those with a marker that no key vouches for, and that this database did not make. */
  edited: number[];
}

/** The time in a marker that anyone may have written must not move the point from which the next check reads. */
function stampsOf(all: Iterable<Shown>, now: number): Stamped[] {
  return [...all].flatMap(({ markers }) =>
    markers.flatMap(({ marker, intact }) => (marker ? { stamp: marker.stamp, at: intact ? marker.at : now } : [])),
  );
}

/** `whole` is all that the pull request shows, where that was read. */
function evidenceOf(
  record: PullRequestRecord,
  { markers, answered }: Shown,
  whole: Shown | undefined,
  unknown: ReadonlySet<string>,
): Evidence | undefined {
  const strange = markers.filter(({ marker }) => marker !== undefined && unknown.has(marker.stamp));
  const signed = strange.flatMap(({ marker, intact }): Marker[] => (intact && marker ? [marker] : []));
  const [newest] = signed.toSorted((first, second) => second.at - first.at);
  if (newest !== undefined) return { kind: "newer", marker: newest };
  const isVouchedFor = whole?.markers.some(({ intact }) => intact) ?? true;
  const doubted = waitingCommands(record).some((id) => !isVouchedFor || answered.has(id));
  const marks = strange.flatMap((shown) => shown.marks);
  return doubted || marks.length > 0 ? { kind: "unproven", marks } : undefined;
}

export async function repair(
  { store, github, operator }: RepoServices,
  recent: ReadonlyMap<number, Shown>,
  waiting: ReadonlyMap<number, Shown>,
): Promise<Repaired> {
  const [{ id }, now] = [github.repository, Date.now()];
  const stamps = stampsOf([...recent.values(), ...waiting.values()], now);
  const unknown = await store.markerStamps.unknown(id, stamps);
  const behind: Behind[] = [];
  for (const pull of new Set([...recent.keys(), ...waiting.keys()])) {
    const both = [recent.get(pull), waiting.get(pull)].filter((each) => each !== undefined);
    const markers = both.flatMap((each) => each.markers);
    if (!waiting.has(pull) && !markers.some(({ marker }) => marker && unknown.has(marker.stamp))) continue;
    const [subject, answered] = [pullSubject(id, pull), new Set(both.flatMap((each) => [...each.answered]))];
    const record = await store.records.record(subject);
    const evidence = evidenceOf(record, { markers, answered }, waiting.get(pull), unknown);
    if (evidence !== undefined) behind.push({ subject, record, evidence, answered });
  }
  const pulls = behind.map(({ subject }) => subject.number);
  const edited = behind.flatMap(({ subject, evidence }) => (evidence.kind === "unproven" ? subject.number : []));
  const repoRecord = await store.records.repoRecord(id);
  if (behind.length === 0 || repoRecord === undefined) return { how: "repaired", pulls, edited };

  for (const decision of repairRecords(repoRecord, behind, now)) {
    const { before, after } = await store.records.transact(decision.subject, () => decision);
    const runs = runHistoryChanges(before.record.runs, after.record.runs, now);
    await store.runHistory.save(decision.subject, runs, operator.retention.logsMs);
  }
  await store.markerStamps.add(id, stamps);
  // What the records remember of GitHub is as old as they are, so every check and comment is compared afresh.
  for (const subject of [...behind.map((each) => each.subject), ...(await store.watches.watching(id))])
    await store.schedule.wake(subject);
  return { how: "repaired", pulls, edited };
}

/** A new repository and a new database look alike, so every repository record begins as what GitHub's markers say. */
export async function rebuild({ store, github }: RepoServices, all: ReadonlyMap<number, Shown>): Promise<Repaired> {
  const [{ id }, now] = [github.repository, Date.now()];
  const found = [...all].flatMap(([pull, { markers }]) => markers.map((marker) => ({ pull, ...marker })));
  const marked = found.filter(({ marks }) => marks.length > 0);
  await store.records.adoptRepoRecord(id, rebuildRepoRecord(marked, now));
  await store.markerStamps.add(id, stampsOf(all.values(), now));
  const detail = "its holds were rebuilt from its marker on GitHub";
  const events = marked.map(({ pull }): AuditEvent => ({
    v: 1,
    at: now,
    kind: "records-repaired",
    pull,
    head: null,
    detail,
  }));
  await store.audit.append(id, events);
  const edited = found.flatMap(({ pull, intact }) => (intact ? [] : pull));
  return { how: "rebuilt", pulls: marked.map(({ pull }) => pull), edited };
}

const MESSAGES = {
  rebuilt: "The database had no holds, so they were rebuilt from GitHub.",
  repaired:
    "The database is behind GitHub, as after a restore. These pull requests' holds were repaired from their markers, " +
    "and no apply that they had waiting will start. Set again any freeze that is newer than the backup, " +
    "and check `planlock worker-token --list` for a token that was revoked since.",
};

export function logRepair({ log, github }: RepoServices, { how, pulls, edited }: Repaired): void {
  const about = logFields(github.repository);
  for (const pull of edited)
    log.error(
      { ...about, pull },
      "A hold marker was edited or deleted, or signed with a key that is not in PLANLOCK_KEY. Check what this pull request applied.",
    );
  if (pulls.length > 0) log.warn({ ...about, pulls }, MESSAGES[how]);
}
