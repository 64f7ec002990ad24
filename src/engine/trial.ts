import { ok } from "node:assert/strict";
import { mkdtemp, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import type { Call, Engine, Json } from "./engine.ts";
import { execHere } from "./exec.ts";
import { EngineFailure } from "./failure.ts";
import { DEFAULT_PATIENCE_MS, runCommand } from "./lifecycle.ts";
import { checkProgram } from "./program-file.ts";
import { loadSharedEngine } from "./shared-engine.ts";

/** An engine to be checked. */
export interface Candidate {
  /** The path of its program, or for `shared` of its module. */
  source: string;
  /** Default: `rpc`. */
  type?: "rpc" | "shared" | undefined;
  /** What it is asked to run. Default: `tofu`. */
  binary?: string | undefined;
  meta?: Record<string, Json> | undefined;
}

export interface Said {
  code: number | null;
  stdout: string;
  stderr: string;
}

interface Options {
  env?: Record<string, string>;
  /** Variables that the engine's own process has, and the request does not. */
  own?: Record<`TF_${string}`, string>;
  /** The command is interrupted once its standard output matches. */
  interruptAt?: RegExp;
  /** Whether the engine may fail, which then gives a null code. */
  mayFail?: boolean;
}

export interface Trial {
  directory: string;
  run: (args: string[], options?: Options) => Promise<Said>;
}

const COMMAND_MS = 100_000;

async function runOnce(
  { source, type = "rpc", binary = "tofu", meta = {} }: Candidate,
  workingDir: string,
  ...[args, options = {}]: Parameters<Trial["run"]>
): Promise<Said> {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("TF_"));
  const base = { ...Object.fromEntries(inherited.map(([name, value = ""]) => [name, value])), CHECKPOINT_DISABLE: "1" };
  const said = { stdout: "", stderr: "" };
  const interruption = new AbortController();
  const timer = setTimeout(() => interruption.abort(), COMMAND_MS);
  const call: Call = {
    signal: interruption.signal,
    async stdout(text) {
      said.stdout += text;
      if (options.interruptAt?.test(said.stdout)) interruption.abort();
    },
    stderr: async (text) => void (said.stderr += text),
    log() {},
    exec: (program) => execHere(program, call, { apart: false }),
  };
  const request = { command: binary, args, workingDir, env: { ...base, ...options.env }, meta };
  const run = (engine: Engine): Promise<number> => runCommand(engine, request, call, DEFAULT_PATIENCE_MS);
  const { own = {} } = options;
  try {
    if (type === "shared") {
      Object.assign(process.env, own);
      return { code: await run(await loadSharedEngine(resolve(source), "", DEFAULT_PATIENCE_MS)), ...said };
    }
    await checkProgram(source);
    const { RpcEngine } = await import("./rpc-engine.ts");
    const onNoise = (text: string): void => void (said.stderr += text);
    const rpc = new RpcEngine({
      file: resolve(source),
      workingDir,
      env: { ...base, ...own },
      patienceMs: DEFAULT_PATIENCE_MS,
      onNoise,
    });
    try {
      const code = await run(rpc);
      ok(await rpc.exits(), "The engine's process must end after Shutdown, or Terragrunt waits for it.");
      return { code, ...said };
    } finally {
      rpc.close();
    }
  } catch (error) {
    if (options.mayFail && error instanceof EngineFailure && said.stdout !== "") return { code: null, ...said };
    if (error instanceof Error && said.stderr !== "") error.message += `\n${said.stderr.slice(-2000)}`;
    throw error;
  } finally {
    clearTimeout(timer);
    for (const name of Object.keys(own)) delete process.env[name];
  }
}

/** Gives `check` a root module of its own, in which each command has the engine to itself, as under Planlock. */
export async function tryOut(candidate: Candidate, hcl: string, check: (trial: Trial) => Promise<void>): Promise<void> {
  const directory = await realpath(await mkdtemp(join(tmpdir(), "engine check ")));
  try {
    await writeFile(join(directory, "main.tf"), hcl);
    await check({ directory, run: (...given) => runOnce(candidate, directory, ...given) });
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}
