import { once } from "node:events";
import { existsSync } from "node:fs";
import { connect } from "node:net";
import { dirname } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import type { Proxy } from "../../src/config/network/proxy.ts";
import type { Rule } from "./limit/rules.ts";
import { startProxyRelay } from "./proxy-relay.ts";

/*
 * The proxy's relay as a program. When its input closes, the worker has ended. It then goes on until no run that it
 * serves has a command left, so that a killed worker's apply can still save its state.
 */

/** One line of the input. Each is answered with the relay's address, once it has taken effect. */
export interface RelayOrder {
  proxy: Pick<Proxy, "origin" | "authorization">;
  rules: readonly Rule[];
  /** A watchdog listens there while a command of the run lives. */
  watchdogSocket?: string | undefined;
}

async function isListening(path: string): Promise<boolean> {
  const socket = connect(path);
  return once(socket, "connect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

process.title = "planlock-proxy-relay";
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
process.stdout.on("error", () => {});

const watched = new Set<string>();
let rules: readonly Rule[] = [];
let href: string | undefined;
for await (const line of createInterface({ input: process.stdin })) {
  const order: RelayOrder = JSON.parse(line);
  rules = order.rules;
  for (const socket of watched) if (!existsSync(dirname(socket))) watched.delete(socket);
  if (order.watchdogSocket !== undefined) watched.add(order.watchdogSocket);
  href ??= (await startProxyRelay(order.proxy, () => rules)).href;
  process.stdout.write(`${href}\n`);
}
while ((await Promise.all([...watched].map(isListening))).includes(true)) await sleep(1000);
process.exit(0);
