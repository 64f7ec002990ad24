import { subjectKey, type Subject } from "../../domain/subjects/subject.ts";
import type { SubjectRecord } from "../../domain/subjects/subject-record.ts";

const IDLE_PASSES = 4;
const PAUSE_MS = 2000;
const FORGET_MS = PAUSE_MS + 1000;

/**
 * Gives a subject one reconcile in each `PAUSE_MS` once several reconciles in a row have changed nothing. A flood of
 * webhooks would otherwise have it read GitHub without a break, until the installation's hourly limit was used up.
 */
export class IdleThrottle {
  /** Oldest first. */
  readonly #streaks = new Map<string, { record: SubjectRecord; idle: number; at: number }>();

  /** How long to pause after a reconcile. The store gives the same object for as long as a record is unchanged. */
  pauseAfter(subject: Subject, record: SubjectRecord, now: number): number {
    for (const [old, { at }] of this.#streaks) {
      if (now - at < FORGET_MS) break;
      this.#streaks.delete(old);
    }
    const key = subjectKey(subject);
    const last = this.#streaks.get(key);
    this.#streaks.delete(key);
    const idle = last?.record === record ? last.idle + 1 : 0;
    this.#streaks.set(key, { record, idle, at: now });
    return idle >= IDLE_PASSES ? PAUSE_MS : 0;
  }
}
