import { once } from "node:events";
import { connect, createServer } from "node:net";
import { messageOf } from "../domain/text/text.ts";

export const LOOPBACK = "127.0.0.1";

const ANSWER_MS = 1000;

/** The wanted port, or any port, having been seen to be free. */
export async function freePort(wanted = 0): Promise<number> {
  // A client that is reconnecting to this port must not keep the listener from closing.
  const listener = createServer((socket) => socket.destroy()).listen(wanted, LOOPBACK);
  try {
    await once(listener, "listening");
  } catch (error) {
    throw new Error(`Redis cannot listen on port ${wanted} (${messageOf(error)}). Free it, or choose another.`);
  }
  const address = listener.address();
  await once(listener.close(), "close");
  return typeof address === "object" && address !== null ? address.port : wanted;
}

export async function acceptsConnections(port: number): Promise<boolean> {
  const socket = connect(port, LOOPBACK);
  const connected = await once(socket, "connect").catch(() => undefined);
  socket.destroy();
  return connected !== undefined;
}

/** Redis accepts connections and passwords while it loads, but answers DBSIZE only afterwards. */
export function servesData(port: number, password: string): Promise<boolean> {
  return new Promise((resolve) => {
    let answer = "";
    const socket = connect(port, LOOPBACK).setEncoding("utf8");
    socket.setTimeout(ANSWER_MS, () => socket.destroy());
    socket.on("data", (text: string) => (answer += text));
    socket.on("error", () => resolve(false));
    socket.on("close", () => resolve(/^\+OK\r\n:\d+\r\n/.test(answer)));
    socket.write(`AUTH ${password}\r\nDBSIZE\r\nQUIT\r\n`);
  });
}
