import { stateEntry, type RepositoryRecord } from "../../domain/holds/repository-record.ts";
import type { Run, Task } from "../../domain/runs/run.ts";
import type { SubjectRecord } from "../../domain/subjects/subject-record.ts";
import { grantKeys } from "../../protocol/artifacts/run-keys.ts";
import type { Given, Job, StorageAccess } from "../../protocol/runs/messages.ts";
import type { Services } from "../services.ts";
import { sealedForRun } from "./values.ts";

function givenIn(record: SubjectRecord, hashes: Readonly<Record<string, string>>): Given {
  return Object.fromEntries(
    Object.entries(hashes).map(([variable, hash]) => {
      const sealed = "values" in record ? record.values[hash] : undefined;
      if (sealed === undefined) throw new Error("A run's input is missing from its record.");
      return [variable, { hash, sealed }];
    }),
  );
}

function jobFor(task: Task, record: SubjectRecord, repoRecord: RepositoryRecord): Job {
  switch (task.kind) {
    case "discover": {
      const earlierApplies = Object.values(repoRecord.states).some(({ known }) => known?.address === null);
      return {
        kind: "discover",
        request: { ...task.request, comparesStates: true, ...(earlierApplies && { earlierApplies }) },
      };
    }
    case "plan": {
      const { stack, preview } = task;
      const { lastApply } = stateEntry(repoRecord, stack.state);
      return { kind: "plan", stack, preview, given: givenIn(record, task.given), lastApply };
    }
    case "read":
    case "inspect":
    case "probe":
      return { kind: task.kind, stack: task.stack, lastApply: stateEntry(repoRecord, task.stack.state).lastApply };
    case "apply": {
      const { stack, planId, bundleDigest, binaryVersion, engine, counts } = task;
      const given = givenIn(record, task.given);
      return { kind: "apply", stack, given, planId, bundleDigest, binaryVersion, engine, counts };
    }
  }
}

/** What a run is to do, and its keys. Nothing in it opens anything of another run, but the bundle that an apply applies. */
export function grantFor(
  { settings: { keys }, artifacts }: Services,
  repositoryId: number,
  { id, task }: Pick<Run, "id" | "task">,
  record: SubjectRecord,
  repoRecord: RepositoryRecord,
): { job: Job; storage: StorageAccess } {
  const job = jobFor(task, record, repoRecord);
  return {
    job: "given" in job ? { ...job, given: sealedForRun(job.given, id, { keys, repositoryId }) } : job,
    storage: { keys: grantKeys(keys, id, task.kind === "apply" ? task.planId : id), store: artifacts.storage.kind },
  };
}
