import { type ChildProcess, fork } from "node:child_process";
import { messageOf } from "../../src/domain/text/text.ts";
import type { DiscoveryLimits, Ending, Order, Task, ToWorker } from "./messages.ts";

/** What Node and git need to run, and to reach GitHub from behind a proxy or a private certificate authority. */
const INHERITED =
  /^(PATH|TZ|TMPDIR|NODE_(OPTIONS|EXTRA_CA_CERTS|USE_ENV_PROXY)|(https?|all|no)_proxy|GIT_SSL_CA(INFO|PATH)|SSL_CERT_(FILE|DIR))$/i;
/** A task that stops this soon after it is aborted leaves the process, and what it has parsed, to the next. */
const ABORT_WITHIN_MS = 250;
const MAX_COMPLAINT_LENGTH = 4000;

/** The worker's end of a discovery process. */
export class DiscoveryProcess {
  /** Resolves to how it ended. */
  readonly ended: Promise<string>;
  /** As of the end of its last task. */
  residentBytes = 0;
  readonly #child: ChildProcess;

  constructor(dataDir: string, { timeoutMs, memoryBytes }: DiscoveryLimits) {
    const child = fork(new URL("main.js", import.meta.url), [dataDir, String(timeoutMs), String(memoryBytes)], {
      env: Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name))),
      // The worker's own may load a file of secrets, as `--env-file` does.
      execArgv: [],
      serialization: "advanced",
      stdio: ["ignore", "ignore", "pipe", "ipc"],
    });
    let complaint = "";
    child.stderr?.on("data", (chunk) => (complaint = `${complaint}${String(chunk)}`.slice(0, MAX_COMPLAINT_LENGTH)));
    this.ended = new Promise((resolve) => {
      child.on("error", (error) => resolve(messageOf(error)));
      // Not `close`, which Node leaves out once the worker has disconnected.
      child.on("exit", (code, signal) => resolve(`The discovery process ended with ${signal ?? code}. ${complaint}`));
    });
    this.#child = child;
  }

  get usable(): boolean {
    return this.#child.connected;
  }

  /** Never rejects. */
  perform(task: Task, signal: AbortSignal): Promise<Ending> {
    return new Promise((resolve) => {
      let begun = false;
      let impatience: NodeJS.Timeout | undefined;
      const finish = (ending: Ending): void => {
        clearTimeout(impatience);
        signal.removeEventListener("abort", abort);
        this.#child.off("message", listen).off("disconnect", lost).off("error", lost);
        if (ending.kind === "excess") this.dismiss();
        // Until it has begun no file has been read, so the machine is to blame and another attempt may work.
        resolve(ending.kind === "excess" && !begun ? { kind: "fault", details: ending.details } : ending);
      };
      const listen = (message: ToWorker): void => {
        if (message.kind === "begun") {
          begun = true;
        } else {
          this.residentBytes = message.residentBytes;
          finish(message.ending);
        }
      };
      const lost = (): void => void this.ended.then((details) => finish({ kind: "excess", excess: "crash", details }));
      const abort = (): void => {
        this.#send({ kind: "abort" });
        impatience = setTimeout(() => this.dismiss(), ABORT_WITHIN_MS);
      };
      this.#child.on("message", listen).on("disconnect", lost).on("error", lost);
      signal.addEventListener("abort", abort);
      this.#send(task);
    });
  }

  /** It ends at once, with its git commands, just as it does when the worker dies. */
  dismiss(): void {
    if (this.#child.connected) this.#child.disconnect();
  }

  /** A message is lost only to a process that has ended, which `perform` hears of. */
  #send(order: Order): void {
    if (this.#child.connected) this.#child.send(order, () => {});
  }
}
