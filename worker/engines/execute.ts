import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { z } from "zod";
import { messageOf } from "../../src/core/text.ts";
import { endProcessesOf } from "./processes.ts";
import { watchdogCommand, type WatchdogOrders } from "./watchdog.ts";

const Exit = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("exited"), code: z.int() }),
  z.object({ kind: z.literal("killed") }),
  z.object({ kind: z.literal("not-launched"), reason: z.string() }),
]);
export type Exit = z.infer<typeof Exit>;

const News = z.object({
  pid: z.int().min(2).optional(),
  exit: Exit.or(z.object({ kind: z.literal("escaped") })).optional(),
});

/** While such a process lives, nothing in the run's directory is safe to read or remove. */
export class ProcessSurvived extends Error {
  override readonly name = "ProcessSurvived";
}

function killGroup(pid: number): void {
  try {
    process.kill(-pid, "SIGKILL");
  } catch {
    // Nothing of the group is left.
  }
}

/**
 * Every call of the binary goes through here. When `signal` aborts, the binary gets one interrupt and `graceMs`
 * to end. Its process group is gone by the time this returns, and in a sandbox so is all else that it started.
 */
export async function execute(orders: WatchdogOrders, signal: AbortSignal): Promise<Exit> {
  if (signal.aborted) return { kind: "not-launched", reason: "the run was interrupted" };
  const { confinement, environment } = orders;
  // It would end a word early among the options of `bwrap`, and the rest would be read as more of them.
  if ([orders.cwd, ...Object.entries(environment).flat()].some((word) => word.includes("\0"))) {
    return { kind: "not-launched", reason: "a variable holds a NUL character" };
  }
  // Detached, so that Ctrl-C at a terminal reaches the worker alone.
  const watchdog = spawn(...watchdogCommand(confinement), {
    cwd: "/",
    env: {},
    detached: true,
    stdio: ["pipe", "pipe", "pipe", confinement.kind === "user" ? confinement.lease : "ignore"],
  });
  const { stdin, stdout, stderr } = watchdog;
  const ended = once(watchdog, "close").then(() => undefined, messageOf);
  if (!stdin || !stdout || !stderr) return { kind: "not-launched", reason: (await ended) ?? "" };
  stdin.on("error", () => {}).write(`${JSON.stringify(orders)}\n`);
  const interrupt = (): void => void stdin.end();
  signal.addEventListener("abort", interrupt, { once: true });
  const [said, complaint, fault] = await Promise.all([text(stdout), text(stderr), ended]);
  signal.removeEventListener("abort", interrupt);

  const [launch, end] = (said.match(/.+/g) ?? []).map((line) => News.parse(JSON.parse(line)));
  if (end?.exit?.kind === "escaped") throw new ProcessSurvived("A process of the run could not be ended.");
  if (end?.exit !== undefined) return end.exit;
  if (launch?.pid !== undefined) killGroup(launch.pid);
  if (confinement.kind === "user" && !endProcessesOf(confinement.uid)) {
    throw new ProcessSurvived("A process of the run could not be ended.");
  }
  if (launch !== undefined || watchdog.signalCode !== null) return { kind: "killed" };
  return { kind: "not-launched", reason: fault ?? complaint };
}
