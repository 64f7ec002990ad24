import { stateOf, type Run } from "../../domain/runs/run.ts";
import type { Subject } from "../../domain/subjects/subject.ts";
import type { PartName } from "./record-parts.ts";

/** What a claim reads of a subject's record: where the subject stands, the run, and the run's stack and inputs. */
export function partsAround(subject: Subject, run: Run): PartName[] {
  const state = stateOf(run);
  return [
    { field: subject.kind === "pull" ? "revision" : "head", name: "" },
    { field: "runs", name: run.id },
    ...(state === undefined ? [] : [{ field: "entries", name: state }]),
    ...Object.values("given" in run.task ? run.task.given : {}).map((name) => ({ field: "values", name })),
  ];
}

/** What it reads of the repository's record. */
export function partsOfState(state: string): PartName[] {
  return [
    { field: "since", name: "" },
    { field: "states", name: state },
  ];
}
