import { once } from "node:events";
import { chmod } from "node:fs/promises";
import { createServer, type Socket } from "node:net";
import type { Call } from "../../../src/engine/engine.ts";
import { EngineFailure } from "../../../src/engine/failure.ts";
import { runCommand } from "../../../src/engine/lifecycle.ts";
import { logLine } from "../engine-call.ts";
import type { LoadedEngine } from "../in-worker.ts";
import { listen, send, ToWorker } from "./relay-protocol.ts";

/** The other end is a run's code. No real call comes near either limit. */
const MAX_BYTES = 16 * 2 ** 20;
const MAX_CONNECTIONS = 64;

/** `relay` is the socket at which the bridge reaches it. */
export type SharedEngine = LoadedEngine & { relay: string };

async function serveConnection(
  socket: Socket,
  { engine, meta, patienceMs }: LoadedEngine,
  binary: string,
): Promise<void> {
  const interruption = new AbortController();
  const programs = new Map<number, (result: number | string) => void>();
  const call: Call = {
    signal: interruption.signal,
    stdout: (text) => send(socket, { kind: "stdout", text }),
    stderr: (text) => send(socket, { kind: "stderr", text }),
    log: (level, text) => void call.stderr(logLine(level, text)),
    async exec({ command, args, workingDir, env }) {
      const id = programs.size;
      const ended = new Promise<number | string>((resolve) => programs.set(id, resolve));
      await send(socket, { kind: "exec", id, command, args: [...args], workingDir, env });
      const result = await Promise.race([ended, closed.then(() => "The run has ended.")]);
      if (typeof result === "string") throw new Error(result);
      return result;
    },
  };
  async function run({ args, workingDir, env }: Extract<ToWorker, { kind: "run" }>): Promise<void> {
    try {
      const request = { args, workingDir, env, command: binary, meta: structuredClone(meta) };
      await send(socket, { kind: "exit", code: await runCommand(engine, request, call, patienceMs) });
    } catch (error) {
      const { failure, detail } = EngineFailure.from(error, "crashed");
      await send(socket, { kind: "failed", failure, detail });
    }
    socket.end();
  }
  let running: Promise<void> | undefined;
  socket.on("data", () => socket.bytesRead > MAX_BYTES && socket.destroy());
  const closed = listen(socket, ToWorker, (message) => {
    if (message.kind === "interrupt") interruption.abort();
    else if (message.kind === "ended") programs.get(message.id)?.(message.result);
    else running ??= run(message);
  });
  await closed;
  interruption.abort();
  await running;
}

/** The worker's end, for as long as `work` lasts. */
export async function withRelay<T>(shared: SharedEngine, binary: string, work: () => Promise<T>): Promise<T> {
  const calls = new Map<Socket, Promise<unknown>>();
  const server = createServer((socket) => {
    const served = serveConnection(socket, shared, binary).finally(() => calls.delete(socket));
    calls.set(socket, served);
  });
  server.maxConnections = MAX_CONNECTIONS;
  await once(server.listen(shared.relay), "listening");
  try {
    // The run's directory keeps every other user out.
    await chmod(shared.relay, 0o666);
    return await work();
  } finally {
    server.close();
    for (const socket of calls.keys()) socket.destroy();
    await Promise.all(calls.values());
  }
}
