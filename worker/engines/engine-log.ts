import type { LogLevel } from "../../src/engine/engine.ts";

/** An engine's own words, as they go to standard error and so to the run's log. */
export function logLine(level: LogLevel, text: string): string {
  return level === "debug" ? "" : `[engine${level === "info" ? "" : ` ${level}`}] ${text.trimEnd()}\n`;
}
