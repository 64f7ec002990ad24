import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { z } from "zod";

/**
 * How a call that Terragrunt makes in the sandbox reaches a shared engine in the worker: one connection, with a line
 * of JSON for each message. `exec` comes back down it, so that its program runs in the sandbox.
 */

const Place = z.object({ args: z.array(z.string()), workingDir: z.string(), env: z.record(z.string(), z.string()) });

export const ToWorker = z.discriminatedUnion("kind", [
  Place.extend({ kind: z.literal("run") }),
  z.object({ kind: z.literal("interrupt") }),
  /** A number is the exit code, and text says why there is none. */
  z.object({ kind: z.literal("ended"), id: z.int(), result: z.int().or(z.string()) }),
]);
export type ToWorker = z.infer<typeof ToWorker>;

export const ToBridge = z.discriminatedUnion("kind", [
  z.object({ kind: z.enum(["stdout", "stderr"]), text: z.string() }),
  Place.extend({ kind: z.literal("exec"), id: z.int(), command: z.string() }),
  z.object({ kind: z.literal("exit"), code: z.int() }),
  z.object({ kind: z.literal("failed"), failure: z.string(), detail: z.string() }),
]);
export type ToBridge = z.infer<typeof ToBridge>;

/** Never rejects: a connection that has gone shows in `listen`. */
export function send(socket: Socket, message: ToWorker | ToBridge): Promise<void> {
  return new Promise((written) => socket.write(`${JSON.stringify(message)}\n`, () => written()));
}

/** Resolves when the connection closes, which a line that is no message makes it do. */
export function listen<T>(socket: Socket, schema: z.ZodType<T>, onMessage: (message: T) => void): Promise<void> {
  socket.on("error", () => {});
  const lines = createInterface({ input: socket }).on("error", () => {});
  lines.on("line", (line) => {
    try {
      if (!socket.destroyed) onMessage(schema.parse(JSON.parse(line)));
    } catch {
      socket.destroy();
    }
  });
  return new Promise((closed) => socket.on("close", () => closed()));
}
