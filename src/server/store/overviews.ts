import { subjectKey, type Subject } from "../../domain/subjects/subject.ts";
import { PullRequestOverview } from "../comments/overview.ts";
import { parseStored } from "./stored.ts";
import type { WorkingData } from "./working-data.ts";

/** Each reconcile renews it, and an ended pull request gets no more reconciles. */
const KEEP_MS = 30 * 24 * 60 * 60 * 1000;

/** The console reads these rather than GitHub, so that no number of viewers can use up the App's rate limit. */
export class Overviews {
  readonly #data: WorkingData;

  constructor(data: WorkingData) {
    this.#data = data;
  }

  async read(subject: Subject): Promise<PullRequestOverview | undefined> {
    const json = await this.#data.get("overview", subjectKey(subject));
    return json === undefined ? undefined : parseStored(PullRequestOverview, json, "A pull request's overview");
  }

  save(subject: Subject, overview: PullRequestOverview): Promise<void> {
    return this.#data.set("overview", subjectKey(subject), JSON.stringify(overview), KEEP_MS);
  }
}
