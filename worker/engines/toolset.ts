import { appendFile } from "node:fs/promises";
import type { EngineUsed } from "../../src/domain/stacks/engine.ts";
import { directEngine } from "../../src/engine/engine.ts";
import { DEFAULT_PATIENCE_MS } from "../../src/engine/lifecycle.ts";
import type { Version } from "./binary.ts";
import { takeFailure } from "./bridge/failure-notes.ts";
import { type SharedEngine, withRelay } from "./bridge/relay-server.ts";
import { execute, type Exit } from "./execute.ts";
import { callEngine, type LoadedEngine } from "./in-worker.ts";
import type { CheckedChoice } from "./version-floor.ts";
import type { WatchdogOrders } from "./watchdog/orders.ts";

export interface PreparedEngine {
  used: EngineUsed;
  /** A program that passes for the binary, and gives each call to the engine. */
  bridge: string;
  notes: string;
  /** Null for an rpc engine. */
  shared: SharedEngine | null;
}

const DIRECT: LoadedEngine = { engine: directEngine, meta: {}, patienceMs: DEFAULT_PATIENCE_MS };

interface Programs {
  /** With an engine it may be a bare name, since the engine may run it elsewhere. */
  binary: string;
  /** Its release, when that is known without asking it in this run. */
  version: Version | undefined;
  terragrunt: { file: string; version: string } | null;
  choice: CheckedChoice;
  /** What the sandbox must show, beside the machine's software and the run's own directory. */
  needs: readonly string[];
}

/** The programs of one run. Every call of its binary goes through here, and so through its engine if it has one. */
export interface Toolset extends Programs {
  engine: EngineUsed | undefined;
  /** What Terragrunt must run in place of the binary. */
  standIn: string;
  /** Without a `file`, one call of the binary. With one, a program that may call `standIn`. */
  execute: (orders: Omit<WatchdogOrders, "file">, file: string | null, signal: AbortSignal) => Promise<Exit>;
}

export function toolset(programs: Programs, prepared: PreparedEngine | null): Toolset {
  const { binary } = programs;

  /** If the engine failed in any of the program's calls, its exit code counts for nothing. */
  async function runProgram(orders: WatchdogOrders, signal: AbortSignal): Promise<Exit> {
    const run = (): Promise<Exit> => execute(orders, signal);
    if (prepared === null) return run();
    const { shared, notes } = prepared;
    const exit = await (shared === null ? run() : withRelay(shared, binary, run));
    const failure = await takeFailure(notes);
    return failure === undefined ? exit : { kind: "engine-failed", failure };
  }

  async function runBinary(orders: WatchdogOrders, signal: AbortSignal): Promise<Exit> {
    if (signal.aborted) return { kind: "not-launched", reason: "the run was interrupted" };
    if (prepared?.shared === null) return runProgram({ ...orders, file: prepared.bridge }, signal);
    const { result, programs: exits } = await callEngine(prepared?.shared ?? DIRECT, orders, signal);
    const abnormal = exits.find(({ kind }) => (prepared === null ? kind !== "exited" : kind === "killed"));
    if (abnormal !== undefined) return abnormal;
    if (typeof result === "number") return { kind: "exited", code: result };
    await appendFile(orders.stderrFile, `${result.message}\n`);
    return { kind: "engine-failed", failure: result.failure };
  }

  return {
    ...programs,
    engine: prepared?.used,
    standIn: prepared?.bridge ?? binary,
    execute: (orders, file, signal) =>
      (file === null ? runBinary : runProgram)({ ...orders, file: file ?? binary }, signal),
  };
}
