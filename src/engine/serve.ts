import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { Metadata, Server, ServerCredentials, type ServerWritableStream, status } from "@grpc/grpc-js";
import type { Call, Engine, RunRequest } from "./engine.ts";
import { execHere } from "./exec.ts";
import { checkExitCode, EngineFailure } from "./failure.ts";
import { COOKIE, decodeRequest, encodeReply, FORWARDS_INTERRUPTS, type Reply, SERVICE } from "./wire.ts";
import type { WireReply, WireRequest } from "./wire.ts";

type Stream = ServerWritableStream<WireRequest, WireReply>;

/** Far below any client's limit on a message, and never half a character. */
const PIECE = /[^]{1,65536}[\uDC00-\uDFFF]?/g;
/** With the names below it, a socket's path then fits in the 104 bytes that macOS allows. */
const MAX_SOCKET_DIRECTORY = 70;

function callOn(stream: Stream, interrupted: AbortSignal): Call & { send: (reply: Reply) => Promise<void> } {
  const left = new AbortController();
  const waiting = new Set<() => void>();
  const release = (): void => waiting.forEach((resume) => waiting.delete(resume) && resume());
  stream.on("drain", release).on("cancelled", () => {
    left.abort();
    release();
  });
  // Once the host has gone, output is dropped, so that the binary can still end in order.
  async function send(reply: Reply): Promise<void> {
    if (left.signal.aborted || stream.writableEnded || stream.write(encodeReply(reply))) return;
    await new Promise<void>((resume) => waiting.add(resume));
  }
  const write = (kind: "stdout" | "stderr") => async (text: string) => {
    await Promise.all((text.match(PIECE) ?? []).map((piece) => send({ kind, text: piece })));
  };
  const call: Call = {
    signal: AbortSignal.any([interrupted, left.signal]),
    stdout: write("stdout"),
    stderr: write("stderr"),
    log: (level, text) => void send({ kind: "log", level, text }),
    exec: (program) => execHere(program, call, { apart: stream.metadata.get(FORWARDS_INTERRUPTS).length === 0 }),
  };
  return { ...call, send };
}

async function answer(
  stream: Stream,
  interrupted: AbortSignal,
  work: (request: RunRequest, call: Call) => Promise<number>,
): Promise<void> {
  const { send, ...call } = callOn(stream, interrupted);
  const headers = new Metadata();
  headers.set(FORWARDS_INTERRUPTS, "1");
  stream.sendMetadata(headers);
  try {
    await send({ kind: "exit", code: checkExitCode(await work(decodeRequest(stream.request), call)) });
    stream.end();
  } catch (error) {
    // Terragrunt takes a broken stream for success, unless a code says otherwise. Planlock needs the stream broken.
    const { message, failure } = EngineFailure.from(error, "crashed");
    await call.stderr(`${message}\n`);
    await send({ kind: "exit", code: 1 });
    stream.emit("error", {
      code: failure === "no-exit-code" ? status.DATA_LOSS : status.INTERNAL,
      details: "It threw.",
    });
  }
}

/** See `serveEngine`. */
export async function serve(engine: Engine): Promise<void> {
  if (process.env[COOKIE.name] !== COOKIE.value) {
    process.stderr.write("This is an engine, which Planlock or Terragrunt starts. Name it in `engine.source`.\n");
    process.exit(1);
  }
  const interrupted = new AbortController();
  const active = new Set<Promise<void>>();
  const server = new Server({ "grpc.enable_channelz": 0, "grpc.max_receive_message_length": -1 });
  const parent = Buffer.byteLength(tmpdir()) > MAX_SOCKET_DIRECTORY ? "/tmp" : tmpdir();
  const directory = mkdtempSync(join(parent, "engine-"));
  process.on("exit", () => rmSync(directory, { recursive: true, force: true }));

  /** Never while a binary runs, which would die of its closed pipes without saving state. */
  async function leave(): Promise<void> {
    while (active.size > 0) await Promise.all(active);
    server.tryShutdown(() => process.exit(0));
    setTimeout(() => process.exit(0), 1000);
  }
  function stop(): void {
    interrupted.abort();
    void leave();
  }
  const method =
    (work: (request: RunRequest, call: Call) => Promise<number>, then?: () => Promise<void>) =>
    (stream: Stream): void => {
      const answered = answer(stream, interrupted.signal, work).finally(() => active.delete(answered));
      active.add(answered);
      void answered.then(then);
    };
  const optional =
    (name: "init" | "shutdown") =>
    async ({ meta, workingDir, env }: RunRequest, call: Call): Promise<number> => {
      await engine[name]?.({ meta, workingDir, env }, call);
      return 0;
    };
  server.addService(SERVICE, {
    Init: method(optional("init")),
    Run: method((request, call) => engine.run(request, call)),
    Shutdown: method(optional("shutdown"), leave),
  });

  process.on("SIGINT", () => interrupted.abort()).on("SIGTERM", stop);
  for (const output of [process.stdout, process.stderr]) output.on("error", () => {});
  const host = process.ppid;
  setInterval(() => process.ppid !== host && stop(), 1000).unref();
  const socket = join(directory, "grpc.sock");
  await promisify(server.bindAsync.bind(server))(`unix:${socket}`, ServerCredentials.createInsecure());
  process.stdout.write(`1|1|unix|${socket}|grpc\n`);
}
