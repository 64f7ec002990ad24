import { spawn } from "node:child_process";
import { Client, credentials, Metadata, status } from "@grpc/grpc-js";
import type { Call, Engine, EngineRequest, RunRequest } from "./engine.ts";
import { EngineFailure } from "./failure.ts";
import { awaitHandshake, type EngineProcess } from "./handshake.ts";
import {
  COOKIE,
  decodeReply,
  encodeRequest,
  FORWARDS_INTERRUPTS,
  type Method,
  SERVICE,
  type WireReply,
} from "./wire.ts";

/** What Terragrunt allows too. */
const EXIT_MS = 5000;
const HOST_VARIABLES = {
  [COOKIE.name]: COOKIE.value,
  PLUGIN_PROTOCOL_VERSIONS: "1",
  PLUGIN_MIN_PORT: "10000",
  PLUGIN_MAX_PORT: "25000",
  TG_ENGINE_LOG_LEVEL: "warn",
};
const CHANNEL = { "grpc.enable_channelz": 0, "grpc.enable_http_proxy": 0, "grpc.max_receive_message_length": -1 };

export interface Launch extends Omit<EngineRequest, "meta"> {
  file: string;
  patienceMs: number;
  /** Given what the process prints beside the protocol. */
  onNoise: (text: string) => void;
}

/** An engine in a process of its own. Unlike Terragrunt, it takes no broken or silent stream for success. */
export class RpcEngine implements Engine {
  readonly #child: EngineProcess;
  readonly #patienceMs: number;
  readonly #client: Promise<Client>;
  #forwardsInterrupts = false;

  constructor({ file, workingDir, env, patienceMs, onNoise }: Launch) {
    this.#patienceMs = patienceMs;
    const options = { cwd: workingDir, env: { ...env, ...HOST_VARIABLES }, detached: true };
    this.#child = spawn(file, [], { ...options, stdio: ["ignore", "pipe", "pipe"] });
    this.#child.stderr.setEncoding("utf8").on("data", onNoise);
    // What the engine leaves behind may hold its pipes and its socket open.
    this.#child.on("exit", () => this.kill());
    this.#client = awaitHandshake(this.#child, patienceMs, onNoise).then(
      (address) => new Client(address, credentials.createInsecure(), CHANNEL),
    );
    this.#client.catch(() => this.kill());
  }

  async init(request: EngineRequest, call: Call): Promise<void> {
    const code = await this.#call("Init", request, call);
    if (code !== 0) throw new EngineFailure("init-failed", `Init gave exit code ${code}`);
  }

  async run(request: RunRequest, call: Call): Promise<number> {
    const interrupt = (): void => this.#signal("SIGINT", this.#forwardsInterrupts ? "process" : "group");
    call.signal.addEventListener("abort", interrupt, { once: true });
    return this.#call("Run", request, call).finally(() => call.signal.removeEventListener("abort", interrupt));
  }

  async shutdown(request: EngineRequest, call: Call): Promise<void> {
    const code = await this.#call("Shutdown", request, call);
    if (code !== 0) throw new Error(`Shutdown gave exit code ${code}`);
  }

  /** After `shutdown`: whether the process ends by itself in time. */
  exits(): Promise<boolean> {
    return new Promise((resolve) => {
      if (this.#child.exitCode !== null || this.#child.signalCode !== null) return resolve(true);
      this.#child.on("exit", () => resolve(true));
      setTimeout(resolve, EXIT_MS, false).unref();
    });
  }

  /** Ends the process, and all in its group. */
  kill(): void {
    this.#signal("SIGKILL", "group");
  }

  close(): void {
    if (this.#child.exitCode === null && this.#child.signalCode === null) this.kill();
    this.#client.then((client) => client.close()).catch(() => {});
  }

  #signal(signal: NodeJS.Signals, whom: "process" | "group"): void {
    const { pid } = this.#child;
    try {
      if (pid !== undefined) process.kill(whom === "group" ? -pid : pid, signal);
    } catch {
      // It has ended.
    }
  }

  async #call(method: Method, request: EngineRequest, call: Call): Promise<number> {
    const client = await this.#client;
    const { path, requestSerialize, responseDeserialize } = SERVICE[method];
    const headers = new Metadata();
    headers.set(FORWARDS_INTERRUPTS, "1");
    const message = encodeRequest(request);
    const stream = client.makeServerStreamRequest(path, requestSerialize, responseDeserialize, message, headers);
    stream.on("metadata", (given: Metadata) => (this.#forwardsInterrupts = given.get(FORWARDS_INTERRUPTS).length > 0));
    // An error would end the reading at once, and lose the replies before it, which say what went wrong.
    let ending: { code: status; details: string } | undefined;
    stream.on("error", () => {}).on("status", (given: typeof ending) => (ending = given));
    let code: number | undefined;
    let overdue: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve, reject) => {
      stream.on("end", resolve).on("data", (data: WireReply) => {
        const reply = decodeReply(data);
        if (reply?.kind === "log") call.log(reply.level, reply.text);
        else if (reply?.kind === "exit") {
          code = reply.code;
          overdue ??= setTimeout(() => stream.cancel(), this.#patienceMs);
        } else if (reply !== undefined) {
          stream.pause();
          call[reply.kind](reply.text).then(() => stream.resume(), reject);
        }
      });
    }).finally(() => clearTimeout(overdue));

    if (ending?.code === status.CANCELLED && overdue !== undefined) {
      throw new EngineFailure("hung", `its ${method} stream stayed open after the exit code`);
    }
    if (ending?.code !== status.OK && ending?.code !== status.DATA_LOSS) {
      const failure = method === "Init" && ending?.code === status.INTERNAL ? "init-failed" : "crashed";
      throw new EngineFailure(failure, `its ${method} stream broke. ${ending?.details ?? ""}`);
    }
    if (code !== undefined && ending.code === status.OK) return code;
    throw new EngineFailure("no-exit-code", `its ${method} stream had none`);
  }
}
