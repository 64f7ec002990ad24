import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { LogLevel } from "../../src/engine/engine.ts";
import { EngineFailure } from "../../src/engine/failure.ts";

/** An engine's own words, as they go to standard error and so to the run's log. */
export function logLine(level: LogLevel, text: string): string {
  return level === "debug" ? "" : `[engine${level === "info" ? "" : ` ${level}`}] ${text.trimEnd()}\n`;
}

/** Waits for an engine's call, but fails it when it is still going `graceMs` after `signal` aborts. */
export async function withGrace<T>(call: Promise<T>, signal: AbortSignal, graceMs: number): Promise<T> {
  const ended = new AbortController();
  async function overdue(): Promise<never> {
    await once(signal, "abort", { signal: ended.signal });
    await sleep(graceMs, undefined, { signal: ended.signal });
    throw new EngineFailure("hung", "it did not end after an interrupt");
  }
  return Promise.race([call, overdue()]).finally(() => ended.abort());
}
