import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { Socket } from "node:net";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { messageOf } from "../../../src/domain/text/text.ts";
import { builtFile } from "../built-programs.ts";
import { type Confinement, WatchdogMessage, type WatchdogOrders } from "./orders.ts";

const IDLE_MS = 60_000;

interface Ending {
  signalled: boolean;
  complaint: string;
}

/** Under `user` the watchdog gives up what its child must not inherit. */
function watchdogCommand(confinement: Confinement): [file: string, args: string[]] {
  const program = builtFile("worker/engines/watchdog/main.js");
  return confinement.kind === "user"
    ? [confinement.setpriv, ["--no-new-privs", "--clear-groups", "--", process.execPath, program]]
    : [process.execPath, [program]];
}

/** The worker's end of a watchdog. Starting Node costs as much as a small plan, so one serves command after command. */
export class WatchdogProcess {
  static readonly #idle = new Set<WatchdogProcess>();

  readonly ended: Promise<Ending>;
  readonly #child: ChildProcess;
  readonly #lines: AsyncIterator<string, undefined> | undefined;
  /** Under `user` it holds one run's uid, and has given up rights for good. */
  readonly #reusable: boolean;
  #idleTimer: NodeJS.Timeout | undefined;

  private constructor(confinement: Confinement) {
    // Detached, so that Ctrl-C at a terminal reaches the worker alone.
    const child = spawn(...watchdogCommand(confinement), {
      cwd: "/",
      env: {},
      detached: true,
      stdio: ["pipe", "pipe", "pipe", confinement.kind === "user" ? confinement.lease : "ignore"],
    });
    const { stdin, stdout, stderr } = child;
    stdin?.on("error", () => {});
    child.once("exit", () => WatchdogProcess.#idle.delete(this));
    const closed = once(child, "close").then(() => undefined, messageOf);
    this.ended = Promise.all([closed, stderr ? text(stderr).catch(messageOf) : ""]).then(([fault, said]) => ({
      signalled: child.signalCode !== null,
      complaint: fault ?? said,
    }));
    this.#child = child;
    this.#lines = stdout ? createInterface({ input: stdout })[Symbol.asyncIterator]() : undefined;
    this.#reusable = confinement.kind !== "user";
  }

  /** Gives the orders to a watchdog that has no other command. */
  static order(orders: WatchdogOrders): WatchdogProcess {
    // Takes the one that was used last, so that the extra ones of a busy moment stay idle and end.
    const idle = orders.confinement.kind === "user" ? undefined : [...WatchdogProcess.#idle].at(-1);
    const watchdog = idle ?? new WatchdogProcess(orders.confinement);
    WatchdogProcess.#idle.delete(watchdog);
    clearTimeout(watchdog.#idleTimer);
    watchdog.#keepWorkerAlive("ref");
    watchdog.#child.stdin?.write(`${JSON.stringify(orders)}\n`);
    return watchdog;
  }

  /** Undefined once it has ended. */
  async nextMessage(): Promise<WatchdogMessage | undefined> {
    const line = (await this.#lines?.next())?.value;
    return line === undefined ? undefined : WatchdogMessage.parse(JSON.parse(line));
  }

  /** It interrupts its command, if it has one, and then ends. */
  dismiss(): void {
    WatchdogProcess.#idle.delete(this);
    this.#child.stdin?.end();
  }

  /** Keeps it for the next command, or ends it. Call this once it has said that nothing of its command is left. */
  async release(): Promise<void> {
    if (this.#reusable && this.#child.stdin?.writable === true) {
      this.#keepWorkerAlive("unref");
      this.#idleTimer = setTimeout(() => this.dismiss(), IDLE_MS).unref();
      WatchdogProcess.#idle.add(this);
    } else {
      this.dismiss();
      await this.ended;
    }
  }

  #keepWorkerAlive(method: "ref" | "unref"): void {
    this.#child[method]();
    for (const pipe of this.#child.stdio ?? []) if (pipe instanceof Socket) pipe[method]();
  }
}
