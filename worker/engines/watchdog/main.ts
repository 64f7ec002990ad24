import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, openSync, rmSync, writeSync } from "node:fs";
import { createServer, Socket } from "node:net";
import { createInterface } from "node:readline";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { Enforcer } from "../../limits/enforcer.ts";
import { endProcessesOf, fieldOf, killGroup, listPids, quietly, statusOf } from "../processes.ts";
import type { Confinement, ProgramExit, WatchdogMessage, WatchdogOrders } from "./orders.ts";

/*
 * The watchdog: a program that is the parent of one call of the binary at a time, and the only process that signals it.
 * Each line of its standard input orders a call, and the closing of that input is the order to interrupt and end. A pipe
 * closes once, whether the worker closes it or dies, so the binary never gets the second interrupt that would make it
 * quit without saving state.
 *
 * It runs outside the sandbox, as the worker's user. It also enforces the run's limits, so they hold while the worker
 * is busy or dead. It imports no package, since a run may have to wait for it to start.
 */

/** A sandbox takes about a millisecond to end, which a timer would round up for every command. */
const EMPTY_POLL_MS = 0.25;
const NEVER_SET = new Int32Array(new SharedArrayBuffer(4));

interface Launched {
  child: ChildProcess;
  interrupt(): Promise<unknown>;
  /** Resolves to whether nothing of the run is left. */
  waitUntilEmpty(): Promise<boolean>;
}

/** The worker may have ended, which is the case that the watchdog exists for. */
const report = (message: WatchdogMessage): unknown => quietly(() => writeSync(1, `${JSON.stringify(message)}\n`));

/** The uid changes before the environment takes effect, which is only at `exec`. */
function launchDirectly({ file, args, cwd, environment }: WatchdogOrders, output: number[], uid?: number): Launched {
  const options = { cwd, env: environment, uid, gid: uid, detached: true };
  const child = spawn(file, args, { ...options, stdio: ["ignore", ...output] });
  return {
    child,
    interrupt: async () => child.kill("SIGINT"),
    waitUntilEmpty: async () => uid === undefined || endProcessesOf(uid),
  };
}

/** Opens the path after each `--file`, since `bwrap` wants a descriptor. Those of the child begin at `first`. */
function openCopies(options: readonly string[], first: number): { words: string[]; copies: number[] } {
  const words = [...options];
  const copies: number[] = [];
  for (const [index, word] of options.entries()) {
    if (word !== "--file") continue;
    const descriptor = quietly(() => openSync(options[index + 1] ?? "", "r"));
    if (descriptor === undefined) words[index] = "--ro-bind-try";
    else words[index + 1] = String(first + copies.push(descriptor) - 1);
  }
  return { words, copies };
}

/** Variables reach `bwrap` through a pipe, after it has been loaded. A signal to `bwrap` would kill the run. */
function launchInBubblewrap(
  orders: WatchdogOrders,
  output: number[],
  { program, options, launcher = [], limits }: Extract<Confinement, { kind: "bubblewrap" }>,
): Launched {
  const [file, ...args] = [...launcher, program];
  // Inside the sandbox, where the kernel counts the run's processes alone.
  const command = [...(limits?.backstop ?? []), orders.file, ...orders.args];
  const { words: mounts, copies } = openCopies(options, 5);
  const child = spawn(file, [...args, "--args", "3", "--info-fd", "4", "--", ...command], {
    env: {},
    detached: true,
    stdio: ["ignore", ...output, "pipe", "pipe", ...copies],
  });
  for (const descriptor of copies) closeSync(descriptor);
  const variables = Object.entries(orders.environment).flatMap((variable) => ["--setenv", ...variable]);
  const words = [...mounts, "--chdir", orders.cwd, ...variables];
  const [, , , settings, information] = child.stdio;
  if (settings instanceof Socket) settings.on("error", () => {}).end(`${words.join("\0")}\0`);
  let said = "";
  information?.on("error", () => {}).on("data", (chunk) => (said += String(chunk)));
  const init = (): string => /"child-pid": *(\d+)\D/.exec(said)?.[1] ?? "none";
  const isBinary = (pid: number): boolean => {
    const status = statusOf(pid);
    return String(fieldOf(status, "PPid")) === init() && /\nNSpid:.*\s2\n/.test(status);
  };
  return {
    child,
    async interrupt() {
      for (; child.exitCode === null && child.signalCode === null; await sleep(10)) {
        const pid = listPids().find(isBinary);
        if (pid !== undefined) return void quietly(() => process.kill(pid, "SIGINT"));
      }
    },
    // The kernel lets a namespace's first process end only after all the others.
    async waitUntilEmpty() {
      // That is under way already, so whatever else is waiting goes first.
      await setImmediate();
      for (const deadline = Date.now() + 20_000; Date.now() < deadline; Atomics.wait(NEVER_SET, 0, 0, EMPTY_POLL_MS)) {
        if (!/\nState:\s+[^ZX\s]/.test(statusOf(init()))) return true;
      }
      return false;
    },
  };
}

/** Resolves to how the binary ended, once all that it started is gone. */
async function supervise(orders: WatchdogOrders, dismissed: AbortSignal): Promise<WatchdogMessage> {
  const { confinement, savesState = false } = orders;
  const uid = confinement.kind === "user" ? confinement.uid : undefined;
  const enforcer = confinement.limits && new Enforcer(confinement.limits, uid, savesState);
  // Files, because writing to a dead worker's pipe would kill the binary with SIGPIPE.
  const output = [orders.stdoutFile, orders.stderrFile].map((file) => openSync(file, "a", 0o600));
  const launch = (): Launched =>
    confinement.kind === "bubblewrap"
      ? launchInBubblewrap(orders, output, confinement)
      : launchDirectly(orders, output, uid);
  const launched = enforcer?.launch(launch) ?? launch();
  const { pid } = launched.child;
  report({ pid });
  for (const descriptor of output) closeSync(descriptor);
  let grace: NodeJS.Timeout | undefined;
  const interrupt = (): void => {
    if (grace !== undefined) return;
    grace = setTimeout(killGroup, orders.graceMs, pid);
    void launched.interrupt();
  };
  if (dismissed.aborted) interrupt();
  else dismissed.addEventListener("abort", interrupt);
  enforcer?.watch({ pid, interrupt, kill: () => killGroup(pid) });
  const exit = await new Promise<ProgramExit>((resolve) => {
    launched.child.on("error", (error) => resolve({ kind: "not-launched", reason: error.message }));
    launched.child.on("exit", (code) => {
      // `bwrap` reports a signal as a shell does.
      const killed = code === null || (confinement.kind === "bubblewrap" && code > 128);
      resolve(killed ? { kind: "killed" } : { kind: "exited", code });
    });
  });
  // The id may be another process's by the time that any of these would act.
  dismissed.removeEventListener("abort", interrupt);
  clearTimeout(grace);
  enforcer?.stop();
  killGroup(pid);
  const [isEmpty, breach] = await Promise.all([launched.waitUntilEmpty(), enforcer?.verdict()]);
  if (!isEmpty) return { exit: { kind: "escaped" } };
  // How an apply ended is a fact about the state. Any other command has failed, even if it ended before it was caught.
  return breach === undefined ? { exit } : { exit: savesState ? exit : { kind: "killed" }, breach };
}

async function runOrders(orders: WatchdogOrders, dismissed: AbortSignal): Promise<void> {
  rmSync(orders.socket, { force: true });
  const presence = createServer((probe) => probe.destroy());
  await new Promise<void>((listening) => presence.listen(orders.socket, listening));
  const end = await supervise(orders, dismissed);
  presence.close();
  report(end);
  if (dismissed.aborted) process.exit(0);
}

process.title = "planlock-watchdog";
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
const dismissal = new AbortController();
process.stdin.on("error", () => {}).once("close", () => dismissal.abort());
const input = createInterface({ input: process.stdin }).on("error", () => {});
input.on("line", (line) => void runOrders(JSON.parse(line), dismissal.signal));
