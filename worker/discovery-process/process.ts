import { type ChildProcess, fork } from "node:child_process";
import { messageOf } from "../../src/domain/text/text.ts";
import type { DiscoveryLimits, TaskResult, ToProcess, Task, ToWorker } from "./messages.ts";

/** What Node and git need to run, and to reach GitHub from behind a proxy or a private certificate authority. */
const INHERITED =
  /^(PATH|TZ|TMPDIR|NODE_(OPTIONS|EXTRA_CA_CERTS|USE_ENV_PROXY)|(https?|all|no)_proxy|GIT_SSL_CA(INFO|PATH)|SSL_CERT_(FILE|DIR))$/i;
/** A task that stops this soon after it is aborted leaves the process, and what it has parsed, to the next. */
const ABORT_WITHIN_MS = 250;
const MAX_STDERR_LENGTH = 4000;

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
    let stderr = "";
    child.stderr?.on("data", (chunk) => (stderr = `${stderr}${String(chunk)}`.slice(0, MAX_STDERR_LENGTH)));
    this.ended = new Promise((resolve) => {
      child.on("error", (error) => resolve(messageOf(error)));
      // Not `close`, which Node leaves out once the worker has disconnected.
      child.on("exit", (code, signal) => resolve(`The discovery process ended with ${signal ?? code}. ${stderr}`));
    });
    this.#child = child;
  }

  get usable(): boolean {
    return this.#child.connected;
  }

  /** Never rejects. */
  perform(task: Task, signal: AbortSignal): Promise<TaskResult> {
    return new Promise((resolve) => {
      let begun = false;
      let killTimer: NodeJS.Timeout | undefined;
      const finish = (result: TaskResult): void => {
        clearTimeout(killTimer);
        signal.removeEventListener("abort", abort);
        this.#child.off("message", listen).off("disconnect", lost).off("error", lost);
        if (result.kind === "over-limit") this.stop();
        // Until it has begun no file has been read, so the machine is to blame and another attempt may work.
        resolve(result.kind === "over-limit" && !begun ? { kind: "fault", details: result.details } : result);
      };
      const listen = (message: ToWorker): void => {
        if (message.kind === "begun") {
          begun = true;
        } else {
          this.residentBytes = message.residentBytes;
          finish(message.result);
        }
      };
      const lost = (): void =>
        void this.ended.then((details) => finish({ kind: "over-limit", limit: "crash", details }));
      const abort = (): void => {
        this.#send({ kind: "abort" });
        killTimer = setTimeout(() => this.stop(), ABORT_WITHIN_MS);
      };
      this.#child.on("message", listen).on("disconnect", lost).on("error", lost);
      signal.addEventListener("abort", abort);
      this.#send(task);
    });
  }

  /** It ends at once, with its git commands, just as it does when the worker dies. */
  stop(): void {
    if (this.#child.connected) this.#child.disconnect();
  }

  /** A message is lost only to a process that has ended, which `perform` hears of. */
  #send(message: ToProcess): void {
    if (this.#child.connected) this.#child.send(message, () => {});
  }
}
