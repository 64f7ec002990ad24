import type { LogLevel } from "../../src/engine/engine.ts";
import { EngineFailure } from "../../src/engine/failure.ts";

/** An engine's own words, as they go to standard error and so to the run's log. */
export function logLine(level: LogLevel, text: string): string {
  return level === "debug" ? "" : `[engine${level === "info" ? "" : ` ${level}`}] ${text.trimEnd()}\n`;
}

/** Waits for an engine's call, but fails it when it is still going `graceMs` after `signal` aborts. */
export async function withGrace<T>(call: Promise<T>, signal: AbortSignal, graceMs: number): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  let startTimer = (): void => {};
  const overdue = new Promise<never>((_, reject) => {
    const failure = new EngineFailure("hung", "it did not end after an interrupt");
    startTimer = () => (timer = setTimeout(reject, graceMs, failure));
  });
  signal.addEventListener("abort", startTimer, { once: true });
  try {
    return await Promise.race([call, overdue]);
  } finally {
    signal.removeEventListener("abort", startTimer);
    clearTimeout(timer);
  }
}
