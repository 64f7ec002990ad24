import { z } from "zod";
import { Position } from "../../domain/github-lag/announcements.ts";
import { subjectKey, type Subject } from "../../domain/subjects/subject.ts";
import { CheckViews } from "../comments/checks.ts";
import { parseStored } from "./stored.ts";
import type { WorkingData } from "./working-data.ts";

const Verdict = z.object({
  v: z.literal(1),
  head: z.string(),
  baseRef: z.string(),
  checks: CheckViews,
  /** The facts that it was made on. */
  position: Position.optional(),
});
export type Verdict = z.infer<typeof Verdict>;

/** The checks that each open pull request would have by itself, for whichever of them publishes a shared commit's. */
export class Verdicts {
  readonly #data: WorkingData;

  constructor(data: WorkingData) {
    this.#data = data;
  }

  async read(subject: Subject): Promise<Verdict | undefined> {
    const json = await this.#data.get("verdict", subjectKey(subject));
    return json === undefined ? undefined : parseStored(Verdict, json, "A pull request's checks");
  }

  save(subject: Subject, verdict: Verdict | undefined): Promise<void> {
    const key = subjectKey(subject);
    return verdict ? this.#data.set("verdict", key, JSON.stringify(verdict)) : this.#data.remove("verdict", key);
  }
}
