import { isDeepStrictEqual } from "node:util";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { CONFIG_FILES, parseConfig } from "../../config/repository/repository.ts";
import { decideDrift } from "../../domain/drift/decide.ts";
import { isUnused } from "../../domain/drift/record.ts";
import { driftReport, reportableAt, nextDriftWakeTime } from "../../domain/drift/report.ts";
import { plansOf } from "../../domain/plans/entry.ts";
import type { DriftSubject } from "../../domain/subjects/subject.ts";
import type { RepositoryApi } from "../github/client/app.ts";
import { readDefaultFile } from "../github/reads/files.ts";
import { publishDrift } from "../publish/drift-issue.ts";
import { heartbeatsOf } from "../runs/heartbeats.ts";
import { offerDriftRuns } from "../runs/offers.ts";
import type { RepoServices } from "../services.ts";
import { transact } from "../transact.ts";
import { currentDefaultBranch } from "./catch-up.ts";
import { ensureRepoRecord } from "./rebuild-holds.ts";

/**
 * An invalid planlock.yml counts as scheduled if it names `drift`, so that a typo shows as unknown and does not end the
 * checks.
 */
async function isScheduled(github: RepositoryApi, commit?: string): Promise<boolean> {
  for (const file of CONFIG_FILES) {
    const bytes = await readDefaultFile(github, file, commit);
    if (bytes === undefined) continue;
    if (!/\bdrift["']? *:/.test(legacyHookDecode(bytes).replace(/^ *#.*/gm, ""))) return false;
    const config = parseConfig(bytes, file);
    return !config.ok || [config.value, ...(config.value.stacks ?? [])].some(({ drift }) => drift);
  }
  return false;
}

/**
 * One reconcile of a repository's drift checks. Without a schedule it reads planlock.yml, and stores and runs nothing.
 */
export async function reconcileDrift(services: RepoServices, subject: DriftSubject): Promise<number | undefined> {
  const { store, settings, github } = services;
  const known = await store.records.record(subject);
  const isIdle = isUnused(known) || known.ended;
  const pushes = await store.pushes.read(subject);
  // The file can lag behind a push's webhook, so after one it is read only at a tip that has caught up.
  if (isIdle && pushes.length === 0 && !(await isScheduled(github))) return undefined;
  const branch = await currentDefaultBranch(services);
  const scheduled = await isScheduled(github, branch.tip);
  await store.pushes.drop(subject, pushes);
  if (isIdle && !scheduled) return undefined;
  await ensureRepoRecord(services);
  const facts = { ...branch, limits: github.admission.limits, scheduled };
  const heartbeats = await heartbeatsOf(services, subject);
  const planIds = plansOf(known).map(({ id }) => id);
  const stored = await store.runResults.changes(planIds);
  const changes = new Map(planIds.map((id) => [id, stored.get(id) ?? { listed: [], omitted: 0 }]));
  const now = Date.now();
  const { record, repoRecord } = await transact(services, subject, (records) =>
    decideDrift({ ...records, facts, heartbeats, changes }, now),
  );
  await offerDriftRuns(services, subject, record);

  const reportAt = reportableAt(record, repoRecord, scheduled);
  if (reportAt <= now) {
    const issue = await publishDrift(services, record, driftReport(record, repoRecord, scheduled));
    if (!isDeepStrictEqual(issue, record.issue)) {
      await transact(services, subject, (latest) => ({
        record: { ...latest.record, issue },
        repoRecord: latest.repoRecord,
        audit: [],
      }));
      return now;
    }
  }
  return nextDriftWakeTime(record, reportAt, settings.leaseMs, now);
}
