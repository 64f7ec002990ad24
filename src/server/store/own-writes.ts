import { z } from "zod";
import { KEEP_ANNOUNCEMENTS_MS } from "../../domain/github-lag/announcements.ts";
import { CommentChange, ShownCheck } from "../../domain/github-lag/own-writes.ts";
import { parseStored } from "./stored.ts";
import type { WorkingData } from "./working-data.ts";

const StoredCheck = ShownCheck.extend({ v: z.literal(1) });
const StoredChange = CommentChange.extend({ v: z.literal(1) });

/** The App's latest writes to each check and comment, for as long as GitHub's lists may lack them. */
export class OwnWrites {
  readonly #data: WorkingData;

  constructor(data: WorkingData) {
    this.#data = data;
  }

  async checks(repositoryId: number, sha: string): Promise<Map<string, ShownCheck>> {
    const stored = await this.#data.all(`written-checks ${repositoryId} ${sha}`);
    return new Map(stored.map(({ name, value }) => [name, parseStored(StoredCheck, value, "A written check")]));
  }

  saveCheck(repositoryId: number, sha: string, name: string, check: ShownCheck): Promise<void> {
    return this.#save(`written-checks ${repositoryId} ${sha}`, name, check);
  }

  async comments(repositoryId: number, pull: number): Promise<CommentChange[]> {
    const stored = await this.#data.all(`written-comments ${repositoryId} ${pull}`);
    return stored.map(({ value }) => parseStored(StoredChange, value, "A written comment"));
  }

  /** What people did is kept beside what the App did, since a late webhook must not replace a newer write. */
  saveComment(repositoryId: number, pull: number, change: Omit<CommentChange, "seenAt">): Promise<void> {
    const name = `${change.id}:${change.kind === "attempted" ? "written" : change.kind}`;
    return this.#save(`written-comments ${repositoryId} ${pull}`, name, { ...change, seenAt: Date.now() });
  }

  #save(scope: string, name: string, value: object): Promise<void> {
    return this.#data.set(scope, name, JSON.stringify({ ...value, v: 1 }), KEEP_ANNOUNCEMENTS_MS);
  }
}
