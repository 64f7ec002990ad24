export interface WatchdogOrders {
  file: string;
  args: readonly string[];
  cwd: string;
  stdoutFile: string;
  stderrFile: string;
  /** Listened on while the binary lives, so that no clean-up removes the directory under it. */
  socket: string;
  graceMs: number;
}

/**
 * The parent of one call of the binary, and the only process that signals it. Its standard input closing is
 * the order to interrupt. A pipe closes once, whether the worker closes it or dies, so the binary never gets
 * the second interrupt that would make it quit without saving state.
 *
 * It runs as `node --eval` of its own source, which needs no path to a built file. So it may refer to nothing
 * outside itself.
 */
function watchdog(orders: WatchdogOrders): void {
  const { spawn } = process.getBuiltinModule("node:child_process");
  const { openSync, rmSync, writeSync } = process.getBuiltinModule("node:fs");
  const { createServer } = process.getBuiltinModule("node:net");

  function tell(news: object): void {
    try {
      writeSync(1, `${JSON.stringify(news)}\n`);
    } catch {
      // The worker is dead, which is the case that this process exists for.
    }
  }

  function launch(): void {
    // Files, because writing to a dead worker's pipe would kill the binary with SIGPIPE.
    const output = [orders.stdoutFile, orders.stderrFile].map((file) => openSync(file, "w", 0o600));
    const binary = spawn(orders.file, orders.args, { cwd: orders.cwd, detached: true, stdio: ["ignore", ...output] });
    function killGroup(): void {
      try {
        if (binary.pid !== undefined) process.kill(-binary.pid, "SIGKILL");
      } catch {
        // Nothing of the group is left.
      }
    }
    function finish(exit: object): void {
      killGroup();
      tell({ exit });
      process.exit(0);
    }
    tell({ pid: binary.pid });
    binary.on("error", (error) => finish({ kind: "not-launched", reason: error.message }));
    binary.on("exit", (code) => finish(code === null ? { kind: "killed" } : { kind: "exited", code }));
    process.stdin.on("error", () => {});
    process.stdin.once("close", () => {
      binary.kill("SIGINT");
      setTimeout(killGroup, orders.graceMs);
    });
    process.stdin.resume();
  }

  process.title = "planlock-watchdog";
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
  rmSync(orders.socket, { force: true });
  createServer((probe) => probe.destroy()).listen(orders.socket, launch);
}

/** The arguments with which Node becomes a watchdog. */
export function watchdogArguments(orders: WatchdogOrders): string[] {
  return ["--eval", `(${watchdog.toString()})(JSON.parse(process.argv[1]))`, JSON.stringify(orders)];
}
