import type { RunSummary } from "../../domain/runs/run-history.ts";
import { ArtifactUnreadable, type Artifacts } from "../../protocol/artifacts/artifacts.ts";
import { textOf } from "../../protocol/artifacts/live-logs.ts";
import { within } from "../deadline.ts";

/** A run that was dropped goes on until its worker hears of it, and stores its log only then. */
const LATE_LOG_MS = 120_000;
const LIVE_WITHIN_MS = 2000;
const REDIS_AWAY = "Redis does not answer, so new lines cannot be shown. The whole log comes when it is stored.";

export interface LogPart {
  text: string;
  /** `text` is the finished log from its start, and replaces what was read while it grew. */
  whole: boolean;
  /** Where to read on. Null once nothing more will come. */
  next: number | null;
  /** Says what is missing from it. */
  notice: string | null;
}

async function storedLog(reading: Promise<Buffer | undefined>): Promise<LogPart | undefined> {
  try {
    const log = await reading;
    return log && { text: log.toString(), whole: true, next: null, notice: null };
  } catch (error) {
    if (error instanceof ArtifactUnreadable) return { text: "", whole: true, next: null, notice: error.message };
    throw error;
  }
}

/** What there is of a run's log from byte `offset`. All of it is in shared storage, so any server can go on from another. */
export async function readLogFrom(
  artifacts: Artifacts,
  { id, ending }: RunSummary,
  offset: number,
  now: number,
): Promise<LogPart> {
  const finished = ending === null ? undefined : await storedLog(artifacts.readWholeLog(id));
  if (finished !== undefined) return finished;
  const chunks = await within(LIVE_WITHIN_MS, artifacts.live.read(id, offset)).catch(() => undefined);
  const redisHasNone = ending !== null && offset === 0 && !chunks?.length;
  const kept = redisHasNone ? await storedLog(artifacts.readPartialLog(id)) : undefined;
  if (kept !== undefined) return kept;
  if (chunks === undefined) return { text: "", whole: false, next: offset, notice: REDIS_AWAY };
  if (chunks === "unreadable")
    return { text: "", whole: false, next: null, notice: new ArtifactUnreadable("log").message };
  const last = chunks.at(-1);
  if (last !== undefined) {
    return { text: textOf(chunks, offset), whole: false, next: last.offset + last.bytes.length, notice: null };
  }
  const over = ending !== null && now - ending.at > LATE_LOG_MS;
  const notice =
    ending === null ? null : "Its finished log is not stored, so this is only what the worker sent while it ran.";
  return { text: "", whole: false, next: over ? null : offset, notice };
}
