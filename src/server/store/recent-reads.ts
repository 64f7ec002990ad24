import { randomUUID } from "node:crypto";
import { deserialize, serialize } from "node:v8";
import type { OwnComment, ShownCheck } from "../../domain/github-lag/own-writes.ts";
import type { PullFacts } from "../../domain/pulls/facts.ts";
import type { Lookups } from "../../domain/pulls/lookups.ts";
import { subjectKey, type Subject } from "../../domain/subjects/subject.ts";
import { V8_FORMAT } from "./stored.ts";
import type { WorkingData } from "./working-data.ts";

/** The lists that a reconcile has read. The App's later writes are laid over them. */
export interface Lists {
  comments?: { listed: OwnComment[]; at: number };
  /** By commit. */
  checks: Map<string, Map<string, ShownCheck>>;
}

export interface Reads {
  mark: string;
  asked: Lookups;
  facts: PullFacts;
  lists: Lists;
}

/**
 * What was read of a pull request that is being planned, for its next reconcile on any server. `Schedule.wake` drops
 * it.
 */
export class RecentReads {
  readonly #data: WorkingData;

  constructor(data: WorkingData) {
    this.#data = data;
  }

  /** Called before the reads, so that a webhook that comes during them deletes the mark, and they are not saved. */
  async begin(subject: Subject, keepMs: number): Promise<string> {
    const mark = randomUUID();
    await this.#data.set("recent-reads", subjectKey(subject), mark, keepMs);
    return mark;
  }

  save(subject: Subject, reads: Reads): Promise<void> {
    const value = [reads.mark, V8_FORMAT, serialize(reads).toString("base64")].join("\n");
    return this.#data.replace("recent-reads", subjectKey(subject), reads.mark, value);
  }

  async read(subject: Subject): Promise<Reads | undefined> {
    const [, format, stored] = (await this.#data.get("recent-reads", subjectKey(subject)))?.split("\n") ?? [];
    return format === V8_FORMAT && stored !== undefined ? deserialize(Buffer.from(stored, "base64")) : undefined;
  }

  forget(subject: Subject): Promise<void> {
    return this.#data.remove("recent-reads", subjectKey(subject));
  }
}
