import { requestInventory } from "../../domain/drift/decide.ts";
import { inventoryOf } from "../../domain/drift/inventory.ts";
import { checksUnderWay } from "../../domain/drift/report.ts";
import { emptyRepoRecord } from "../../domain/holds/repository-record.ts";
import { poolOf } from "../../domain/runs/run.ts";
import { lastFound } from "../../domain/subjects/shared-fields.ts";
import { driftSubject } from "../../domain/subjects/subject.ts";
import type { InventoryReply } from "../../protocol/operator-api/inventory.ts";
import { ensureRepoRecord } from "../reconcile/rebuild-holds.ts";
import type { RepoServices } from "../services.ts";
import { transact } from "../transact.ts";

export async function askForInventory(services: RepoServices, check: boolean): Promise<void> {
  const subject = driftSubject(services.github.repository.id);
  await ensureRepoRecord(services);
  await transact(
    services,
    subject,
    (records) => requestInventory(records, check, Date.now()),
    ({ schedule }) => schedule.makeDue([subject]),
  );
}

export async function readInventory(services: RepoServices): Promise<InventoryReply> {
  const { store, settings, runs, github } = services;
  const { id, owner, name } = github.repository;
  await ensureRepoRecord(services);
  const record = await store.records.record(driftSubject(id));
  const repoRecord = (await store.records.repoRecord(id)) ?? emptyRepoRecord(Date.now());
  const [versions, outputs] = [await store.versions.latest(id), await store.runResults.outputs(id)];
  const { asked, fault, issue } = record;
  const pools = [...new Set(record.runs.map(({ task }) => poolOf(task)))];
  const unserved = await runs.unserved(pools);
  const url = issue.number === null ? null : `${settings.gitUrl}/${owner}/${name}/issues/${issue.number}`;
  return {
    finding: asked,
    checking: checksUnderWay(record, repoRecord).length,
    stalled: unserved.length === pools.length ? unserved : [],
    commit: lastFound(record) === undefined ? null : (record.discovery?.request.code.base ?? null),
    stacks: inventoryOf({ record, repoRecord, versions, outputs }),
    fault: fault?.reason ?? null,
    issue: { url, trouble: issue.trouble?.message ?? null },
  };
}
