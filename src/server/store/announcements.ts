import { hash } from "node:crypto";
import { z } from "zod";
import { Announcement, KEEP_ANNOUNCEMENTS_MS, type SeenAnnouncement } from "../../domain/github-lag/announcements.ts";

import { parseStored } from "./stored.ts";
import type { WorkingData } from "./working-data.ts";

const Stored = z.object({ v: z.literal(1), said: Announcement });

/** What GitHub has said of each pull request, branch and commit within the last hour. A repeat keeps its first time. */
export class Announcements {
  readonly #data: WorkingData;

  constructor(data: WorkingData) {
    this.#data = data;
  }

  /** `pull` is the pull request that those which name no branch or commit are about. */
  async add(repositoryId: number, pull: number | undefined, announcements: readonly Announcement[]): Promise<void> {
    for (const said of announcements) {
      const topic = "ref" in said ? `branch:${said.ref}` : "sha" in said ? `commit:${said.sha}` : `pull:${pull}`;
      const json = JSON.stringify(Stored.parse({ v: 1, said }));
      await this.#data.add(`announced ${repositoryId} ${topic}`, hash("sha256", json), json, KEEP_ANNOUNCEMENTS_MS);
    }
  }

  async about(
    repositoryId: number,
    pull: number | undefined,
    refs: readonly string[],
    commit?: string,
  ): Promise<SeenAnnouncement[]> {
    const topics = [...(pull === undefined ? [] : [`pull:${pull}`]), ...refs.map((ref) => `branch:${ref}`)];
    if (commit !== undefined) topics.push(`commit:${commit}`);
    if (topics.length === 0) return [];
    const stored = await this.#data.all(...topics.map((topic) => `announced ${repositoryId} ${topic}`));
    return stored.map(({ value, writtenAt }) => ({
      ...parseStored(Stored, value, "An announcement").said,
      seenAt: writtenAt,
    }));
  }
}
