import { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import { inspect } from "node:util";
import { serialize } from "node:v8";
import { parentPort, workerData } from "node:worker_threads";
import { useProxy } from "../../src/config/network/proxied-fetch.ts";
import { GitUnreachable } from "../../src/discovery/git/git.ts";
import { GitCache } from "../checkout/git-cache.ts";
import { readUnitFiles } from "../drivers/terragrunt/unit-files.ts";
import { discover, discoveryMemory } from "./discover.ts";
import { type TaskResult, type FromThread, MAX_RESULT_BYTES, type ToProcess, type Task } from "./messages.ts";

/** The thread of a discovery process that does the work, one task at a time. It keeps what it found for the next. */

await useProxy(process.env);
const git = new GitCache(String(workerData));
const memory = discoveryMemory();
let current = new AbortController();

// oxlint-disable-next-line unicorn/require-post-message-target-origin -- A thread's port has no origin.
const send = (message: FromThread): void => parentPort?.postMessage(message);

const TOO_LARGE: TaskResult = { kind: "over-limit", limit: "size", details: "" };

function done(output: unknown): TaskResult {
  const bytes = serialize(output);
  return bytes.length > MAX_RESULT_BYTES ? TOO_LARGE : { kind: "done", output: bytes };
}

async function perform({ kind, input }: Task, signal: AbortSignal): Promise<TaskResult> {
  if (kind === "readUnitFiles") return done(await readUnitFiles(input.tree, input.unit, input.printed));
  const outcome = await discover(input.request, input.remote, git, signal, memory, input.modules);
  // It goes to the server as JSON, which repeats what stacks share.
  return Buffer.byteLength(JSON.stringify(outcome)) > MAX_RESULT_BYTES ? TOO_LARGE : done(outcome);
}

/** What the language throws would be thrown again, on any worker, by the same files. */
const CRASHES = new Set(["RangeError", "TypeError", "SyntaxError"]);

function resultOfFault(fault: unknown): TaskResult {
  if (fault instanceof GitUnreachable) return { kind: "unreachable", problem: fault.problem };
  const details = inspect(fault);
  if (!(fault instanceof Error && CRASHES.has(fault.name))) return { kind: "fault", details };
  // V8 marks a stack overflow by nothing but these words.
  return { kind: "over-limit", limit: fault.message.includes("call stack") ? "depth" : "crash", details };
}

// Each git command leads a process group of its own, which would outlive this process.
subscribe("child_process", (message) => {
  const child: unknown = Reflect.get(Object(message), "process");
  if (!(child instanceof ChildProcess)) return;
  // It has its id once `spawn` has returned.
  queueMicrotask(() => {
    if (child.pid === undefined) return;
    const command = { pid: child.pid, fetches: child.spawnargs.includes("fetch") };
    send({ kind: "git-started", command });
    child.once("exit", () => send({ kind: "git-ended", command }));
  });
});

parentPort?.on("message", (message: ToProcess) => {
  if (message.kind === "abort") return current.abort();
  current = new AbortController();
  send({ kind: "begun" });
  void perform(message, current.signal)
    .catch(resultOfFault)
    .then((result) => send({ kind: "ended", result }));
});
