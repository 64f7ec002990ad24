import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Readable } from "node:stream";
import type { Problem } from "../../domain/text/problem.ts";

/** This worker cannot get at the repository now. Another attempt, or another worker, may. */
export class GitUnreachable extends Error {
  override readonly name = "GitUnreachable";
  /** Safe to publish. */
  readonly problem: Problem;

  constructor(problem: Problem) {
    super(`${problem.summary} ${problem.remedy}`);
    this.problem = problem;
  }
}

/** A repository to fetch from. Without a token, only a public one answers. */
export interface GitRemote {
  owner: string;
  name: string;
  cloneUrl: string;
  token: string | null;
  /** The names of the run's branches. */
  branches?: { base: string; head: string | null } | undefined;
}

export function basicCredential(token: string): string {
  return Buffer.from(`x-access-token:${token}`).toString("base64");
}

interface GitCall {
  input?: string;
  env?: Readonly<Record<string, string>>;
  maxBytes?: number;
}

interface GitResult {
  /** Undefined when git did not start, or was stopped. */
  exitCode: number | undefined;
  stdout: Buffer;
  stderr: string;
  overflowed: boolean;
}

const TIMEOUT_MS = 20 * 60_000;
const MAX_OUTPUT_BYTES = 256 * 1024 * 1024;

/** What git needs to reach a server from behind a proxy or a private certificate authority. */
const INHERITED = /^(PATH|(https?|all|no)_proxy|GIT_SSL_CA(INFO|PATH)|SSL_CERT_(FILE|DIR))$/i;

/** Returns a way to get the stream's first `maxBytes`. */
function collect(stream: Readable | undefined, maxBytes: number, overflow: () => void): () => Buffer {
  const chunks: Buffer[] = [];
  let bytes = 0;
  stream?.on("data", (chunk: Buffer) => {
    if (bytes < maxBytes) chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > maxBytes) overflow();
  });
  return () => Buffer.concat(chunks, Math.min(bytes, maxBytes));
}

/**
 * Runs git in one repository with exactly the given environment. It uses `spawn`, because execa takes longer to set up
 * than most of these calls take to run.
 */
export class Git {
  readonly signal: AbortSignal | undefined;
  readonly #cwd: string;
  readonly #env: NodeJS.ProcessEnv;

  constructor(cwd: string, env: NodeJS.ProcessEnv, signal?: AbortSignal) {
    this.#cwd = cwd;
    this.#env = { ...env, LC_ALL: "C" };
    this.signal = signal;
  }

  /** For a git directory of Planlock's own, out of reach of the machine's configuration, hooks, attributes and prompts. */
  static isolated(directory: string, signal?: AbortSignal, cwd = directory): Git {
    const env = {
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name))),
      HOME: directory,
      GIT_DIR: directory,
      GIT_CONFIG_GLOBAL: "/dev/null",
      GIT_CONFIG_NOSYSTEM: "1",
      GIT_ATTR_NOSYSTEM: "1",
      GIT_TERMINAL_PROMPT: "0",
      GIT_NO_REPLACE_OBJECTS: "1",
      GIT_ALLOW_PROTOCOL: "https:http:file",
    };
    return new Git(cwd, env, signal);
  }

  /** Reports a failure in the result. It throws only when the signal aborts. */
  async attempt(args: readonly string[], call: GitCall = {}): Promise<GitResult> {
    this.signal?.throwIfAborted();
    const child = spawn("git", ["-c", "core.hooksPath=/dev/null", ...args], {
      cwd: this.#cwd,
      env: { ...this.#env, ...call.env },
      detached: true,
    });
    // Kill the whole process group: git's transport outlives git and would keep the pipes open.
    const stop = (): void => {
      try {
        if (child.pid !== undefined) process.kill(-child.pid, "SIGKILL");
      } catch {
        // It has ended already.
      }
    };
    const timer = setTimeout(stop, TIMEOUT_MS);
    this.signal?.addEventListener("abort", stop);
    let overflowed = false;
    const overflow = (): void => {
      overflowed = true;
      stop();
    };
    const { maxBytes = MAX_OUTPUT_BYTES, input = "" } = call;
    const [stdout, stderr] = [collect(child.stdout, maxBytes, overflow), collect(child.stderr, maxBytes, overflow)];
    // There are no pipes when the process is out of descriptors.
    child.stdin?.on("error", () => {}).end(input);
    const exitCode = await once(child, "close").then(
      () => child.exitCode ?? undefined,
      () => undefined,
    );
    clearTimeout(timer);
    this.signal?.removeEventListener("abort", stop);
    this.signal?.throwIfAborted();
    return { exitCode, stdout: stdout(), stderr: stderr().toString(), overflowed };
  }

  async bytes(args: readonly string[], call?: GitCall): Promise<Buffer> {
    const result = await this.attempt(args, call);
    if (result.exitCode !== 0 || result.overflowed) throw gitFault(args, result);
    return result.stdout;
  }

  async text(args: readonly string[], call?: GitCall): Promise<string> {
    return (await this.bytes(args, call)).toString().replace(/\n$/, "");
  }
}

export function gitFault(args: readonly string[], result: GitResult): Error {
  return new Error(`git ${args[0]} failed: ${result.stderr.trim().slice(-500)}`);
}

/** `merge-tree --write-tree` came with git 2.38. */
export async function gitVersionProblem(): Promise<Problem | null> {
  const { stdout } = await new Git("/", { PATH: process.env["PATH"] }).attempt(["version"]);
  const [, major = "0", minor = "0"] = /(\d+)\.(\d+)/.exec(stdout.toString()) ?? [];
  if (Number(major) * 1000 + Number(minor) >= 2038) return null;
  return {
    summary: major === "0" ? "Git is not installed." : `Git ${major}.${minor} is too old.`,
    remedy: "Install git 2.38 or later, and put it on the `PATH`.",
  };
}
