import { once } from "node:events";
import { createServer, request } from "node:http";
import { createServer as createSocketServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { network } from "../../../src/config/operator/network.ts";
import { proxyOf } from "../../../src/config/network/proxy.ts";
import { NetworkLimit } from "../../../worker/network/limit/network-limit.ts";
import { isDenied } from "../../../worker/network/limit/rules.ts";
import { RunNetwork } from "../../../worker/network/run-network.ts";
import { PACKAGE_LIMITS } from "../../../worker/packages/limits.ts";
import { Packages } from "../../../worker/packages/packages.ts";
import { runProbe } from "../../../worker/probes/probes.ts";
import { RunLog } from "../../../worker/run-log.ts";
import { eventually, scratch, SETTINGS } from "../support/bench.ts";

const NEVER = new AbortController().signal;

/** It also answers as a proxy would, and connects to nothing. */
async function site(location?: string) {
  const asked: string[] = [];
  const server = createServer(({ url }, response) => {
    asked.push(url!);
    response.writeHead(location ? 302 : 200, location ? { location } : {}).end();
  }).on("connect", ({ url }, socket) => {
    asked.push(url!);
    // The asker drops the tunnel as soon as it has the answer, which may reset this end.
    socket.on("error", () => {}).end("HTTP/1.1 200 OK\r\n\r\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { port: server.address().port, asked };
}

function denying(port: number) {
  const limit = new NetworkLimit(network.parse({ deny: `127.0.0.1:${port}` }));
  onTestFinished(() => limit.close());
  return limit;
}

function askThrough(href: string, method: string, path: string): Promise<number> {
  const { origin, authorization } = proxyOf({ http_proxy: href }, "http")!;
  return new Promise((resolve, reject) => {
    const answered = ({ statusCode, socket }) => (socket.destroy(), resolve(statusCode));
    request(origin, { method, path, agent: false, headers: { "proxy-authorization": authorization } })
      .on("response", answered)
      .on("connect", answered)
      .on("error", reject)
      .end();
  });
}

test("a probe and a package do not go where a run may not, even to a listed host", async () => {
  const denied = await site();
  const redirecting = await site(`http://localhost:${denied.port}/package.zip`);
  const limit = denying(denied.port);
  const hosts = [denied, redirecting].map(({ port }) => `localhost:${port}`);

  const probe = { url: `http://${hosts[0]}/`, status: 200, retries: 3, timeoutMs: 20_000, intervalMs: 1 };
  expect(await runProbe(probe, { outputs: {}, hosts, limit, log: new RunLog() }, NEVER)).toMatchObject({
    passed: false,
    attempts: 1,
    seen: expect.stringContaining("`network.allow`"),
  });

  const root = await scratch();
  const source = { url: `http://${hosts[1]}/package.zip`, sha256: "0".repeat(64) };
  const packages = new Packages(root, hosts, PACKAGE_LIMITS, limit);
  expect(await packages.add({ path: "a", settings: { ...SETTINGS, source } }, root, new RunLog(), NEVER)).toMatchObject(
    {
      problems: [{ summary: expect.stringContaining("the network limit denies") }],
    },
  );
  expect([redirecting.asked, denied.asked]).toEqual([["/package.zip"], []]);
});

test("the proxy is no way round the limit, and its relay outlives the worker for as long as a command does", async () => {
  const [proxy, { port: denied }] = [await site(), await site()];
  const limit = denying(denied);
  const runNetwork = new RunNetwork({ HTTP_PROXY: `127.0.0.1:${proxy.port}` }, limit, "http://127.0.0.1");
  onTestFinished(() => runNetwork.close());
  const watchdogSocket = join(await scratch(), "watchdog.sock");
  const { http_proxy: relay } = await runNetwork.variables({ watchdogSocket }, {});
  expect(isDenied(await limit.rules(), "127.0.0.1", proxy.port)).toBe(true);

  for (const host of ["127.0.0.1", "localhost", "0x7f.1", "[::ffff:127.0.0.1]"]) {
    expect(await askThrough(relay, "CONNECT", `${host}:${denied}`)).toBe(403);
    expect(await askThrough(relay, "GET", `http://${host}:${denied}/`)).toBe(403);
  }
  expect(await askThrough(relay, "GET", `http://127.0.0.1:1@127.0.0.1:${denied}/`)).toBe(400);
  expect(await askThrough(relay, "GET", "http://localhost:1/a/../b?c")).toBe(200);
  expect(proxy.asked).toEqual(["http://localhost:1/a/../b?c"]);

  const watchdog = createSocketServer((socket) => socket.destroy()).listen(watchdogSocket);
  onTestFinished(() => void watchdog.close());
  runNetwork.close();
  await once(watchdog, "connection");
  expect(await askThrough(relay, "CONNECT", "localhost:1")).toBe(200);
  watchdog.close();
  await eventually(() => expect(askThrough(relay, "CONNECT", "localhost:1")).rejects.toThrow("ECONNREFUSED"));
});
