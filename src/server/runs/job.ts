import { stateEntry, type RepositoryRecord } from "../../domain/holds/repository-record.ts";
import type { Task } from "../../domain/runs/run.ts";
import type { SubjectRecord } from "../../domain/subjects/subject-record.ts";
import type { Given, Job } from "../../protocol/runs/messages.ts";

function givenIn(record: SubjectRecord, hashes: Readonly<Record<string, string>>): Given {
  return Object.fromEntries(
    Object.entries(hashes).map(([variable, hash]) => {
      const sealed = "values" in record ? record.values[hash] : undefined;
      if (sealed === undefined) throw new Error("A run's input is missing from its record.");
      return [variable, { hash, sealed }];
    }),
  );
}

export function jobFor(task: Task, record: SubjectRecord, repoRecord: RepositoryRecord): Job {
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
