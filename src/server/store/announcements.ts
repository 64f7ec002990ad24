import type { Redis } from "ioredis";
import { z } from "zod";
import { Announcement, KEEP_ANNOUNCEMENTS_MS, type SeenAnnouncement } from "../../domain/github-lag/announcements.ts";
import { KEYS, type Write } from "./keys.ts";
import { parseStored } from "./stored.ts";
import { commitWrites } from "./writes.ts";

const Stored = z.object({ v: z.literal(1), said: Announcement });

const READ = `
local all = {}
for i, key in ipairs(KEYS) do all[i] = redis.call('ZRANGEBYSCORE', key, ARGV[1], '+inf', 'WITHSCORES') end
return all`;
const Sets = z.array(z.array(z.string()));

/** What GitHub has said of each pull request, branch and commit within the last hour. A repeat keeps its first time. */
export class Announcements {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  /** `pull` is the pull request that those which name no branch or commit are about. */
  async add(repositoryId: number, pull: number | undefined, announcements: readonly Announcement[]): Promise<void> {
    const now = Date.now();
    const writes = announcements.flatMap((said): Write[] => {
      const topic = "ref" in said ? `branch:${said.ref}` : "sha" in said ? `commit:${said.sha}` : `pull:${pull}`;
      const key = KEYS.announced(repositoryId, topic);
      return [
        ["ZREMRANGEBYSCORE", key, "-inf", String(now - KEEP_ANNOUNCEMENTS_MS)],
        ["ZADD", key, "NX", String(now), JSON.stringify(Stored.parse({ v: 1, said }))],
        ["PEXPIRE", key, String(KEEP_ANNOUNCEMENTS_MS)],
      ];
    });
    if (writes.length > 0) await commitWrites(this.#redis, writes);
  }

  async about(
    repositoryId: number,
    pull: number | undefined,
    refs: readonly string[],
    commit?: string,
  ): Promise<SeenAnnouncement[]> {
    const topics = [...(pull === undefined ? [] : [`pull:${pull}`]), ...new Set(refs.map((ref) => `branch:${ref}`))];
    if (commit !== undefined) topics.push(`commit:${commit}`);
    const keys = topics.map((topic) => KEYS.announced(repositoryId, topic));
    const sets = Sets.parse(await this.#redis.eval(READ, keys.length, ...keys, Date.now() - KEEP_ANNOUNCEMENTS_MS));
    return sets.flatMap((set) =>
      set.flatMap((json, index) =>
        index % 2 === 0 ? { ...parseStored(Stored, json, "An announcement").said, seenAt: Number(set[index + 1]) } : [],
      ),
    );
  }
}
