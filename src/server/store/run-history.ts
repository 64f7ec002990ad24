import type { Redis } from "ioredis";
import { z } from "zod";
import { RunSummary } from "../../domain/runs/run-history.ts";
import type { Subject } from "../../domain/subjects/subject.ts";
import { KEYS, type Write } from "./keys.ts";
import { parseStored } from "./stored.ts";

/** Of one subject. Older runs can still be opened by their ids. */
const MAX_LISTED = 2000;

const Entry = RunSummary.extend({ v: z.literal(1), pull: z.int().nullable() });
export type RunHistoryEntry = z.infer<typeof Entry>;

export function runHistoryWrites(subject: Subject, runs: readonly RunSummary[], keepMs: number): Write[] {
  if (runs.length === 0) return [];
  const [list, pull] = [KEYS.runsOf(subject), subject.kind === "pull" ? subject.number : null];
  return [
    ...runs.flatMap((run): Write[] => [
      ["SET", KEYS.run(subject.repositoryId, run.id), JSON.stringify({ v: 1, pull, ...run }), "PX", String(keepMs)],
      ["ZADD", list, String(run.startedAt), run.id],
    ]),
    ["ZREMRANGEBYRANK", list, "0", String(-MAX_LISTED - 1)],
    ["PEXPIRE", list, String(keepMs)],
  ];
}

/** Says whose a run is. A log is stored under its run's id alone, so the console opens none that is not found here. */
export class RunHistory {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async find(repositoryId: number, runId: string): Promise<RunHistoryEntry | undefined> {
    return (await this.#read(repositoryId, [runId]))[0];
  }

  /** Newest first. */
  async of(subject: Subject): Promise<RunHistoryEntry[]> {
    return this.#read(subject.repositoryId, await this.#redis.zrevrange(KEYS.runsOf(subject), 0, -1));
  }

  async #read(repositoryId: number, runIds: readonly string[]): Promise<RunHistoryEntry[]> {
    const stored = runIds.length === 0 ? [] : await this.#redis.mget(runIds.map((id) => KEYS.run(repositoryId, id)));
    return stored.flatMap((json) => (json === null ? [] : parseStored(Entry, json, "A run's record")));
  }
}
