import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { Socket } from "node:net";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../../src/domain/text/text.ts";
import { builtFile } from "../built-programs.ts";
import { type Confinement, WatchdogMessage, type WatchdogOrders } from "./orders.ts";

const IDLE_MS = 60_000;

interface Ending {
  signalled: boolean;
  complaint: string;
}

type Command = readonly [file: string, ...args: string[]];

/** Under `user` the watchdog gives up what its children must not inherit, and takes on the limit that they must. */
function watchdogCommand(confinement: Confinement): Command {
  const node = [process.execPath, builtFile("worker/engines/watchdog/main.js")] as const;
  if (confinement.kind !== "user") return node;
  return [
    confinement.setpriv,
    "--no-new-privs",
    "--clear-groups",
    "--",
    ...(confinement.limits?.backstop ?? []),
    ...node,
  ];
}

/** The worker's end of a watchdog. Starting Node costs as much as a small plan, so one serves command after command. */
export class WatchdogProcess {
  static readonly #idle = new Set<WatchdogProcess>();

  readonly ended: Promise<Ending>;
  readonly #child: ChildProcess;
  readonly #lines: AsyncIterator<string, undefined>;
  readonly #command: Command;
  #idleTimer: NodeJS.Timeout | undefined;

  private constructor(command: Command) {
    const [file, ...args] = command;
    // Detached, so that Ctrl-C at a terminal reaches the worker alone.
    const child = spawn(file, args, { cwd: "/", env: {}, detached: true });
    const { stdin, stdout, stderr } = child;
    stdin.on("error", () => {});
    child.once("exit", () => WatchdogProcess.#idle.delete(this));
    const closed = once(child, "close").then(() => undefined, messageOf);
    this.ended = Promise.all([closed, text(stderr).catch(messageOf)]).then(([fault, said]) => ({
      signalled: child.signalCode !== null,
      complaint: fault ?? said,
    }));
    this.#child = child;
    this.#lines = createInterface({ input: stdout })[Symbol.asyncIterator]();
    this.#command = command;
  }

  /** Gives the orders to a watchdog that has no other command. */
  static order(orders: WatchdogOrders): WatchdogProcess {
    const command = watchdogCommand(orders.confinement);
    // Takes the one that was used last, so that the extra ones of a busy moment stay idle and end.
    const idle = [...WatchdogProcess.#idle].findLast((each) => isDeepStrictEqual(each.#command, command));
    const watchdog = idle ?? new WatchdogProcess(command);
    WatchdogProcess.#idle.delete(watchdog);
    clearTimeout(watchdog.#idleTimer);
    watchdog.#keepWorkerAlive("ref");
    watchdog.#child.stdin?.write(`${JSON.stringify(orders)}\n`);
    return watchdog;
  }

  /** Undefined once it has ended. */
  async nextMessage(): Promise<WatchdogMessage | undefined> {
    const line = (await this.#lines.next()).value;
    return line === undefined ? undefined : WatchdogMessage.parse(JSON.parse(line));
  }

  /** It interrupts its command, if it has one, and then ends. */
  dismiss(): void {
    WatchdogProcess.#idle.delete(this);
    this.#child.stdin?.end();
  }

  /** Keeps it for the next command, unless it was dismissed. Call this once it has said that nothing of its command is left. */
  release(): void {
    if (this.#child.stdin?.writable !== true) return;
    this.#keepWorkerAlive("unref");
    this.#idleTimer = setTimeout(() => this.dismiss(), IDLE_MS).unref();
    WatchdogProcess.#idle.add(this);
  }

  #keepWorkerAlive(method: "ref" | "unref"): void {
    this.#child[method]();
    for (const pipe of this.#child.stdio ?? []) if (pipe instanceof Socket) pipe[method]();
  }
}
