import { pino, type Logger } from "pino";
import { faultName } from "../../../worker/faults.ts";
import { networkProblems } from "../../config/network/join.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { messageOf } from "../../domain/text/text.ts";
import { refuse } from "../shared/output.ts";
import { optimizeOnlyHotCode } from "./v8-settings.ts";

export function createLog(name: string): Logger {
  const level = process.env.LOG_LEVEL?.trim().toLowerCase() || "info";
  const levels = [...Object.keys(pino.levels.values), "silent"];
  if (!levels.includes(level)) throw new Error(`\`LOG_LEVEL\` is not valid. Set it to one of ${levels.join(", ")}.`);
  return pino({ name, level });
}

/** Where it was thrown. Its message can quote a tool's output, a value or a token, and can span lines. */
function framesOf(error: unknown): string[] {
  if (!(error instanceof Error)) return [];
  const stack = error.stack ?? "";
  const start = stack.indexOf(error.message);
  if (start === -1) return [];
  return [...stack.slice(start + error.message.length).matchAll(/^ +at (.+)$/gm)].map(([, frame = ""]) => frame);
}

/** Node would print these as prose, and an error with all its properties, such as a request's headers. */
function logCrashes(log: Logger): void {
  process.removeAllListeners("warning").removeAllListeners("uncaughtException");
  process.on("warning", (warning) => log.warn({ fault: faultName(warning) }, warning.message));
  process.on("uncaughtException", (error) => {
    log.fatal({ fault: faultName(error), frames: framesOf(error) }, "An unexpected error ends this process.");
    process.exit(1);
  });
}

/**
 * Runs a long-lived program with its log. Why it cannot start goes to standard error for a person, as from any
 * command, and into the log unless that is the same terminal.
 */
export async function runService(name: string, serve: (log: Logger) => Promise<number | Problem[]>): Promise<number> {
  const log = createLog(name);
  logCrashes(log);
  optimizeOnlyHotCode();
  const problems = networkProblems(process.env);
  const ending =
    problems.length > 0
      ? problems
      : await serve(log).catch((error: unknown) => [{ summary: messageOf(error), remedy: "" }]);
  if (typeof ending === "number") return ending;
  if (!process.stdout.isTTY) for (const { summary, ...rest } of ending) log.fatal(rest, summary);
  return refuse(ending);
}
