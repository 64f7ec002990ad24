import { closeSync, openSync } from "node:fs";
import { appendFile } from "node:fs/promises";
import { z } from "zod";
import type { Call, Engine, Json, Program } from "../../src/engine/engine.ts";
import { EngineFailure } from "../../src/engine/failure.ts";
import { runCommand } from "../../src/engine/lifecycle.ts";
import { logLine, withGrace } from "./engine-call.ts";
import { execute, type Exit } from "./execute.ts";
import type { WatchdogOrders } from "./watchdog/orders.ts";

/** Lets the watchdog's own grace run out first. */
const MARGIN_MS = 2000;

const ProgramGiven = z.object({
  command: z.string().min(1),
  args: z.array(z.string()),
  workingDir: z.string(),
  env: z.record(z.string(), z.string()),
});

export interface LoadedEngine {
  engine: Engine;
  meta: Record<string, Json>;
  patienceMs: number;
}

/**
 * Gives one call of the binary to an engine in this process. Its `exec` is the watchdog's, in the run's sandbox, for
 * one program at a time. `programs` says how each of those ended.
 */
export async function callEngine(
  { engine, meta, patienceMs }: LoadedEngine,
  orders: WatchdogOrders,
  signal: AbortSignal,
): Promise<{ result: number | EngineFailure; programs: Exit[] }> {
  const over = new AbortController();
  const programs: Exit[] = [];
  const faults: unknown[] = [];
  let executing: Promise<unknown> = Promise.resolve();
  let writing: Promise<unknown> = Promise.resolve();
  for (const file of [orders.stdoutFile, orders.stderrFile]) closeSync(openSync(file, "a", 0o600));

  async function write(file: string, text: string): Promise<void> {
    if (over.signal.aborted) return;
    await (writing = writing.then(() => appendFile(file, text)).catch((fault: unknown) => faults.push(fault)));
  }
  async function exec({ command, args, workingDir, env }: Program): Promise<Exit> {
    await writing;
    const program = { file: command, args, cwd: workingDir, environment: env };
    const exit = await execute({ ...orders, ...program }, AbortSignal.any([signal, over.signal]));
    programs.push(exit);
    return exit;
  }
  const call: Call = {
    signal,
    stdout: (text) => write(orders.stdoutFile, text),
    stderr: (text) => write(orders.stderrFile, text),
    log: (level, text) => void call.stderr(logLine(level, text)),
    async exec(given) {
      const program = ProgramGiven.parse(given);
      const ended = executing.then(() => exec(program));
      executing = ended.catch((fault: unknown) => faults.push(fault));
      const exit = await ended;
      if (exit.kind === "exited") return exit.code;
      throw new Error(
        `${program.command} ${exit.kind === "not-launched" ? `did not start: ${exit.reason}` : "was killed"}`,
      );
    },
  };

  const request = { command: orders.file, args: orders.args, workingDir: orders.cwd, env: orders.environment, meta };
  const running = runCommand(engine, structuredClone(request), call, patienceMs);
  const result = await withGrace(running, signal, orders.graceMs + MARGIN_MS).catch((error: unknown) =>
    EngineFailure.from(error, "crashed"),
  );
  // Interrupts and awaits whatever the engine left running. A fault of the worker's is thrown even if the engine caught it.
  over.abort();
  await Promise.all([executing, writing]);
  if (faults.length > 0) throw faults[0];
  return { result, programs };
}
