import { isDeepStrictEqual } from "node:util";
import { decodeText } from "../config/encoding.ts";
import { CONFIG_FILES, parseConfig } from "../config/repository.ts";
import { lastFound, plansOf, type Docket } from "../core/docket.ts";
import { decideBranch } from "../core/drift/decide.ts";
import { driftOf } from "../core/drift/record.ts";
import { driftReport, nextBranchLook, reportableAt, withIssue } from "../core/drift/report.ts";
import { isRunning, poolOf, type Run } from "../core/run.ts";
import { DEFAULT_POOL } from "../core/stack.ts";
import { subjectKey, type Subject } from "../core/subject.ts";
import type { RepositoryApi } from "../github/app.ts";
import { readDefaultBranch } from "../github/branches.ts";
import { readDefaultFile } from "../github/files.ts";
import { publishDrift } from "./publish-drift.ts";
import { ensureLedger } from "./rebuild-holds.ts";
import type { Services } from "./services.ts";
import { transact } from "./transact.ts";

/** After every run of a pull request, however many plans it has. */
const LAST_PRIORITY = 2_000_000;

/** A file that is not valid counts if it names the key, so that a slip shows as unknown and does not end the checks. */
async function isScheduled(github: RepositoryApi): Promise<boolean> {
  for (const file of CONFIG_FILES) {
    const bytes = await readDefaultFile(github, file);
    if (bytes === undefined) continue;
    if (!/\bdrift["']? *:/.test(decodeText(bytes).replace(/^ *#.*/gm, ""))) return false;
    const config = parseConfig(bytes, file);
    return !config.ok || [config.value, ...(config.value.stacks ?? [])].some(({ drift }) => drift);
  }
  return false;
}

/** Checks share a pool's spare slots. The one discovery that an operator waits for needs no turn. */
async function offerChecks({ runs, settings }: Services, subject: Subject, docket: Docket): Promise<void> {
  const key = subjectKey(subject);
  const now = Date.now();
  const awaited = ({ task }: Run): boolean => task.kind === "discover" && driftOf(docket).asked;
  const ready = [
    ...docket.runs.filter(isRunning),
    ...docket.runs.filter(({ phase, notBefore }) => phase === "queued" && notBefore <= now),
  ];
  const admitted = new Set(ready.filter(awaited).map(({ id }) => id));
  // Also the pools with no run left, whose slots are given back.
  const pools = [DEFAULT_POOL, ...(lastFound(docket)?.stacks ?? []).map(({ rules }) => rules.pools.plan)];
  for (const pool of new Set([...pools, ...ready.map(({ task }) => poolOf(task))])) {
    const ids = ready.filter((run) => poolOf(run.task) === pool && !awaited(run)).map(({ id }) => id);
    for (const id of await runs.takeSpareSlots(pool, key, ids, 3 * settings.leaseMs)) admitted.add(id);
  }
  await runs.offer(
    ready
      .filter(({ id, phase }) => phase === "queued" && admitted.has(id))
      .map(({ id, task }) => ({
        ticket: { v: 1, subject: key, runId: id },
        pool: poolOf(task),
        priority: LAST_PRIORITY,
      })),
  );
}

/** One pass over the default branch. Without a schedule it reads planlock.yml, and stores and runs nothing. */
export async function reconcileBranch(
  services: Services,
  github: RepositoryApi,
  subject: Subject,
): Promise<number | undefined> {
  const { store, settings } = services;
  const known = await store.records.docket(subject);
  const scheduled = await isScheduled(github);
  if (!scheduled && (known.drift === undefined || known.ending !== null)) return undefined;
  await ensureLedger(services, github);
  const facts = { ...(await readDefaultBranch(github)), limits: github.admission.limits, scheduled };
  const heartbeats = await store.heartbeats.of(await store.records.docket(subject));
  const planIds = plansOf(known).map(({ id }) => id);
  const stored = await store.history.changes(planIds);
  const changes = new Map(planIds.map((id) => [id, stored.get(id) ?? { listed: [], omitted: 0 }]));
  const now = Date.now();
  const { docket, ledger } = await transact(services, subject, (records) =>
    decideBranch({ ...records, facts, heartbeats, changes }, now),
  );
  await offerChecks(services, subject, docket);

  const reportAt = reportableAt(docket, ledger, scheduled);
  if (reportAt <= now) {
    const drift = driftOf(docket);
    const issue = await publishDrift(services, github, drift, driftReport(docket, ledger, scheduled));
    if (!isDeepStrictEqual(issue, drift.issue)) {
      await transact(services, subject, (records) => withIssue(records, issue, now));
      return now;
    }
  }
  return nextBranchLook(docket, reportAt, settings.leaseMs, now);
}
