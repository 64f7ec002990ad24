import type { ChildProcess } from "node:child_process";
import { endProcessesOf } from "./processes.ts";

export type Confinement =
  | { kind: "none" }
  | { kind: "bubblewrap"; program: string; options: readonly string[] }
  /** `lease` is a descriptor. The watchdog holds it too, so the uid stays taken when the worker dies. */
  | { kind: "user"; uid: number; lease: number; setpriv: string };

export interface WatchdogOrders {
  file: string;
  args: readonly string[];
  cwd: string;
  /** All of the binary's, and no other process's. Nothing is inherited. */
  environment: Readonly<Record<string, string>>;
  confinement: Confinement;
  /** Both are appended to, which keeps the room that was set aside in them, and what an engine writes meanwhile. */
  stdoutFile: string;
  stderrFile: string;
  /** Listened on while the binary lives, so that no clean-up removes the directory under it. */
  socket: string;
  graceMs: number;
}

/**
 * The parent of one call of the binary at a time, and the only process that signals it. Each line of its standard
 * input orders a call, and its closing is the order to interrupt and end. A pipe closes once, whether the worker closes
 * it or dies, so the binary never gets the second interrupt that would make it quit without saving state.
 *
 * It runs as `node --eval` of its own source, which needs no path to a built file. So it may refer to nothing
 * outside itself.
 */
function watchdog(endProcesses: typeof endProcessesOf): void {
  const { spawn } = process.getBuiltinModule("node:child_process");
  const { closeSync, openSync, readdirSync, readFileSync, rmSync, writeSync } = process.getBuiltinModule("node:fs");
  const { createServer, Socket } = process.getBuiltinModule("node:net");
  const { createInterface } = process.getBuiltinModule("node:readline");
  const { setTimeout: sleep } = process.getBuiltinModule("node:timers/promises");

  interface Launched {
    child: ChildProcess;
    interrupt(): Promise<unknown>;
    /** Resolves to whether nothing of the run is left. */
    sweep(): Promise<boolean>;
  }

  function quietly<T>(action: () => T): T | undefined {
    try {
      return action();
    } catch {
      // The process that it concerns has ended. When that is the worker, it is the case that the watchdog exists for.
      return undefined;
    }
  }
  const tell = (news: object): unknown => quietly(() => writeSync(1, `${JSON.stringify(news)}\n`));
  const statusOf = (pid: string): string => quietly(() => readFileSync(`/proc/${pid}/status`, "utf8")) ?? "";

  /** The uid changes before the environment takes effect, which is only at `exec`. */
  function direct({ file, args, cwd, environment }: WatchdogOrders, output: number[], uid?: number): Launched {
    const options = { cwd, env: environment, uid, gid: uid, detached: true };
    const child = spawn(file, args, { ...options, stdio: ["ignore", ...output] });
    return {
      child,
      interrupt: async () => child.kill("SIGINT"),
      sweep: async () => uid === undefined || endProcesses(uid),
    };
  }

  /** Variables reach `bwrap` through a pipe, after it has been loaded. A signal to `bwrap` would kill the run. */
  function wrapped(orders: WatchdogOrders, output: number[], program: string, options: readonly string[]): Launched {
    const child = spawn(program, ["--args", "3", "--info-fd", "4", "--", orders.file, ...orders.args], {
      env: {},
      detached: true,
      stdio: ["ignore", ...output, "pipe", "pipe"],
    });
    const variables = Object.entries(orders.environment).flatMap((variable) => ["--setenv", ...variable]);
    const words = [...options, "--chdir", orders.cwd, ...variables];
    const [, , , settings, information] = child.stdio;
    if (settings instanceof Socket) settings.on("error", () => {}).end(`${words.join("\0")}\0`);
    let said = "";
    information?.on("error", () => {}).on("data", (chunk) => (said += String(chunk)));
    const init = (): string => /"child-pid": *(\d+)\D/.exec(said)?.[1] ?? "none";
    const isBinary = (pid: string): boolean =>
      new RegExp(`^PPid:\\s+${init()}$[^]*^NSpid:.*\\s2$`, "m").test(statusOf(pid));
    return {
      child,
      async interrupt() {
        for (; ; await sleep(10)) {
          const pid = readdirSync("/proc").find((name) => /^\d+$/.test(name) && isBinary(name));
          if (pid !== undefined) return quietly(() => process.kill(Number(pid), "SIGINT"));
        }
      },
      // The kernel lets a namespace's first process end only after all the others.
      async sweep() {
        for (const deadline = Date.now() + 20_000; Date.now() < deadline; await sleep(2)) {
          if (!/^State:\s+[^ZX\s]/m.test(statusOf(init()))) return true;
        }
        return false;
      },
    };
  }

  /** Resolves to how the binary ended, once all that it started is gone. */
  async function supervise(orders: WatchdogOrders, dismissed: AbortSignal): Promise<object> {
    const { confinement } = orders;
    // Files, because writing to a dead worker's pipe would kill the binary with SIGPIPE.
    const output = [orders.stdoutFile, orders.stderrFile].map((file) => openSync(file, "a", 0o600));
    const launched =
      confinement.kind === "bubblewrap"
        ? wrapped(orders, output, confinement.program, confinement.options)
        : direct(orders, output, confinement.kind === "user" ? confinement.uid : undefined);
    const { pid } = launched.child;
    const killGroup = (): unknown => quietly(() => pid !== undefined && process.kill(-pid, "SIGKILL"));
    tell({ pid });
    for (const descriptor of output) closeSync(descriptor);
    const interrupt = (): void => {
      setTimeout(killGroup, orders.graceMs);
      void launched.interrupt();
    };
    if (dismissed.aborted) interrupt();
    else dismissed.addEventListener("abort", interrupt);
    const exit = await new Promise<object>((resolve) => {
      launched.child.on("error", (error) => resolve({ kind: "not-launched", reason: error.message }));
      launched.child.on("exit", (code) => {
        // `bwrap` reports a signal as a shell does.
        const killed = code === null || (confinement.kind === "bubblewrap" && code > 128);
        resolve(killed ? { kind: "killed" } : { kind: "exited", code });
      });
    });
    // The id may be another process's by the time that this watchdog is dismissed.
    dismissed.removeEventListener("abort", interrupt);
    killGroup();
    return (await launched.sweep()) ? exit : { kind: "escaped" };
  }

  async function obey(orders: WatchdogOrders, dismissed: AbortSignal): Promise<void> {
    rmSync(orders.socket, { force: true });
    const presence = createServer((probe) => probe.destroy());
    await new Promise<void>((listening) => presence.listen(orders.socket, listening));
    const exit = await supervise(orders, dismissed);
    presence.close();
    tell({ exit });
    if (dismissed.aborted) process.exit(0);
  }

  process.title = "planlock-watchdog";
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
  const dismissal = new AbortController();
  process.stdin.on("error", () => {}).once("close", () => dismissal.abort());
  const input = createInterface({ input: process.stdin }).on("error", () => {});
  input.on("line", (line) => void obey(JSON.parse(line), dismissal.signal));
}

/** The command that starts a watchdog. Under `user` it gives up what its child must not inherit. */
export function watchdogCommand(confinement: Confinement): [file: string, args: string[]] {
  const args = ["--eval", `(${watchdog.toString()})(${endProcessesOf.toString()})`];
  return confinement.kind === "user"
    ? [confinement.setpriv, ["--no-new-privs", "--clear-groups", "--", process.execPath, ...args]]
    : [process.execPath, args];
}
