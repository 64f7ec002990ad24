import { execa } from "execa";
import { z } from "zod";
import { watchdogArguments, type WatchdogOrders } from "./watchdog.ts";

export interface Invocation extends WatchdogOrders {
  /** All of it: nothing is inherited. */
  environment: Readonly<Record<string, string>>;
}

const Exit = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("exited"), code: z.int() }),
  z.object({ kind: z.literal("killed") }),
  z.object({ kind: z.literal("not-launched"), reason: z.string() }),
]);
export type Exit = z.infer<typeof Exit>;

const News = z.object({ pid: z.int().min(2).optional(), exit: Exit.optional() });

function killGroup(pid: number): void {
  try {
    process.kill(-pid, "SIGKILL");
  } catch {
    // Nothing of the group is left.
  }
}

/**
 * Every call of the binary goes through here. When `signal` aborts, the binary gets one interrupt and `graceMs`
 * to end. Its process group is gone by the time this returns.
 */
export async function execute({ environment, ...orders }: Invocation, signal: AbortSignal): Promise<Exit> {
  if (signal.aborted) return { kind: "not-launched", reason: "the run was interrupted" };
  // Detached, so that Ctrl-C at a terminal reaches the worker alone.
  const watchdog = execa(process.execPath, watchdogArguments(orders), {
    cwd: "/",
    env: environment,
    extendEnv: false,
    detached: true,
    reject: false,
    lines: true,
  });
  const interrupt = (): void => void watchdog.stdin.end();
  signal.addEventListener("abort", interrupt, { once: true });
  const result = await watchdog;
  signal.removeEventListener("abort", interrupt);

  const [launch, end] = (result.stdout ?? []).map((line) => News.parse(JSON.parse(line)));
  if (end?.exit !== undefined) return end.exit;
  if (launch?.pid !== undefined) killGroup(launch.pid);
  if (launch !== undefined || result.isTerminated) return { kind: "killed" };
  return { kind: "not-launched", reason: result.originalMessage ?? result.stderr.join("\n") };
}
