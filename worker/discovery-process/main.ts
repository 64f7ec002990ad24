import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inspect } from "node:util";
import { Worker } from "node:worker_threads";
import { killGroup, quietly, statusOf } from "../engines/processes.ts";
import { errorCode } from "../faults.ts";
import type { TaskResult, Limit, FromThread, GitCommand, ToProcess, ToWorker } from "./messages.ts";

/**
 * A discovery process. The work is done in a second thread, so that this one stays free to measure it, and to end the
 * process when it passes a limit or the worker is gone, however busy the other is.
 */

const MEASURE_EVERY_MS = 20;
/** As on a main thread, so that this refuses what `planlock affected` refuses. */
const STACK_MB = 1.2;

const [dataDir, timeoutMs, memoryBytes] = [process.argv[2], Number(process.argv[3]), Number(process.argv[4])];
const commands = new Map<number, GitCommand>();
/** The other thread's temporary files go here, since it may be given no time to remove them. */
const temporary = mkdtempSync(join(tmpdir(), "planlock-discovery-"));
let measuring: NodeJS.Timeout | undefined;

/** `exit` would wait for the other thread. */
function die(): void {
  for (const pid of commands.keys()) killGroup(pid);
  quietly(() => rmSync(temporary, { recursive: true, force: true }));
  process.kill(process.pid, "SIGKILL");
}

function send(message: ToWorker, then = (): void => {}): void {
  process.send?.(message, then);
}

function end(result: TaskResult): void {
  clearInterval(measuring);
  send(
    { kind: "ended", result, residentBytes: process.memoryUsage.rss() },
    result.kind === "over-limit" ? die : undefined,
  );
}

const exceed = (limit: Limit, details = ""): void => end({ kind: "over-limit", limit, details });

/** Without the pack files that git maps, which the system can drop. */
function gitBytes({ pid }: GitCommand): number {
  return Number(/^RssAnon:\s*(\d+)/m.exec(statusOf(pid))?.[1] ?? 0) * 1024;
}

function clocks(): { wall: number; cpu: number } {
  const { user, system } = process.cpuUsage();
  return { wall: performance.now(), cpu: (user + system) / 1000 };
}

function measure(): NodeJS.Timeout {
  let [before, spentMs] = [clocks(), 0];
  return setInterval(() => {
    const [now, computing] = [clocks(), [...commands.values()].filter(({ fetches }) => !fetches)];
    const [wall, cpu] = [now.wall - before.wall, now.cpu - before.cpu];
    // The collector's threads can use more than one core.
    spentMs += computing.length > 0 ? wall : Math.min(wall, cpu);
    before = now;
    const bytes = computing.reduce((sum, command) => sum + gitBytes(command), process.memoryUsage.rss());
    if (bytes > memoryBytes) exceed("memory");
    else if (spentMs > timeoutMs) exceed("time");
  }, MEASURE_EVERY_MS);
}

process.title = "planlock-discovery";
// A service manager signals all of a worker's processes. The worker decides what becomes of this one's task.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
// When the machine runs out of memory, the kernel should take this process, and not a worker or an apply.
quietly(() => writeFileSync("/proc/self/oom_score_adj", "1000"));

const thread = new Worker(new URL("thread.js", import.meta.url), {
  workerData: dataDir,
  env: { ...process.env, TMPDIR: temporary },
  // Below the limit, so that garbage is collected before it counts against a pull request.
  resourceLimits: { maxOldGenerationSizeMb: (0.75 * memoryBytes) / 2 ** 20, stackSizeMb: STACK_MB },
});
thread.on("error", (error) => {
  exceed(errorCode(error) === "ERR_WORKER_OUT_OF_MEMORY" ? "memory" : "crash", inspect(error));
});
thread.on("message", (message: FromThread) => {
  if (message.kind === "git-started") commands.set(message.command.pid, message.command);
  else if (message.kind === "git-ended") commands.delete(message.command.pid);
  else if (message.kind === "ended") end(message.result);
  else if (message.kind === "begun") {
    measuring = measure();
    send(message);
  }
});
// oxlint-disable-next-line unicorn/require-post-message-target-origin -- A thread's port has no origin.
process.on("message", (message: ToProcess) => thread.postMessage(message));
process.on("disconnect", die);
// The worker may have gone while this was starting.
if (!process.connected) die();
