import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Call, Json, RunRequest } from "../../../src/engine/engine.ts";
import { execHere } from "../../../src/engine/exec.ts";
import { EngineFailure } from "../../../src/engine/failure.ts";
import { runCommand } from "../../../src/engine/lifecycle.ts";
import { logLine, withGrace } from "../engine-call.ts";
import { readCommand } from "../read-command.ts";

/**
 * A program that passes for the binary, and gives each call to an engine. It runs in the sandbox, so the worker never
 * connects to an address that a run chose, and the watchdog treats it as it does the binary: it outlives a worker
 * that dies, and is interrupted once.
 */

export interface BridgeOrders {
  binary: string;
  engine: { type: "rpc"; file: string; meta: Record<string, Json> } | { type: "shared"; socket: string };
  patienceMs: number;
  graceMs: { apply: number; other: number };
  /** A call in which the engine fails leaves a directory here, because Terragrunt could hide the bridge's exit code. */
  notes: string;
}

/** Neither binary uses it. */
const ENGINE_FAILED = 70;
/** So that the engine's process group is ended before the watchdog ends this one. */
const MARGIN_MS = 2000;

function writer(stream: NodeJS.WriteStream): (text: string) => Promise<void> {
  stream.on("error", () => {});
  return (text) => new Promise((written) => stream.write(text, () => written()));
}

async function callEngine(orders: BridgeOrders, request: Omit<RunRequest, "meta">, call: Call): Promise<number> {
  const { engine, patienceMs } = orders;
  if (engine.type === "shared") return (await import("./relay-client.ts")).relay(engine.socket, request, call);
  const { RpcEngine } = await import("../../../src/engine/rpc-engine.ts");
  const rpc = new RpcEngine({ ...request, file: engine.file, patienceMs, onNoise: (text) => void call.stderr(text) });
  process.on("exit", () => rpc.close());
  const code = await runCommand(rpc, { ...request, meta: engine.meta }, call, patienceMs);
  await rpc.exits();
  return code;
}

async function bridge(orders: BridgeOrders, args: string[]): Promise<never> {
  const interruption = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => interruption.abort());
  mkdirSync(orders.notes, { recursive: true });
  const note = mkdtempSync(join(orders.notes, "call-"));
  const call: Call = {
    signal: interruption.signal,
    stdout: writer(process.stdout),
    stderr: writer(process.stderr),
    log: (level, text) => void call.stderr(logLine(level, text)),
    exec: (program) => execHere(program, call, { apart: false }),
  };
  const graceMs = orders.graceMs[args[0] === "apply" ? "apply" : "other"] - MARGIN_MS;
  const env = Object.fromEntries(Object.entries(process.env).map(([name, value = ""]) => [name, value]));
  const request = { command: orders.binary, args, workingDir: process.cwd(), env };
  let code = ENGINE_FAILED;
  try {
    const given = await withGrace(callEngine(orders, request, call), call.signal, graceMs);
    rmSync(note, { recursive: true, force: true });
    code = given;
  } catch (error) {
    const { failure, message } = EngineFailure.from(error, "crashed");
    await call.stderr(`${message}\n`);
    try {
      writeFileSync(join(note, failure), "");
    } catch {
      // The exit code still says that it failed.
    }
  }
  await Promise.all([call.stdout(""), call.stderr("")]);
  return process.exit(code);
}

const { settings, args } = readCommand();
await bridge(JSON.parse(settings), args);
