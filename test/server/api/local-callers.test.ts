import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { expect, onTestFinished, test } from "vitest";
import { LocalCallers } from "../../../src/server/api/local-callers.ts";

/** Nothing is sent to `gitHubUrl`: it only says where webhooks come from. */
async function serve(gitHubUrl = "https://github.example") {
  const callers = new LocalCallers(gitHubUrl);
  const app = new Hono()
    .get("/", (context) => context.text("", callers.isLocal(context.env.incoming) ? 200 : 403))
    .post("/", callers.watchWebhooks, (context) => context.text("", context.req.header("signed") ? 200 : 401));
  const handle = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  const server = createServer((request, response) => void handle(request, response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return async (...lines) => {
    const socket = connect(server.address().port, "127.0.0.1");
    socket.write([...lines, "Connection: close", "", ""].join("\r\n"));
    return Number((await text(socket)).split(" ")[1]);
  };
}

const [GET, POST, LOCAL] = ["GET / HTTP/1.1", "POST / HTTP/1.1", "Host: localhost:3000"];

test.each([
  ["Prometheus", [GET, LOCAL, "X-Prometheus-Scrape-Timeout-Seconds: 10"], 200],
  ["curl", [GET, "Host: 127.0.0.1:3000"], 200],
  ["curl over IPv6", [GET, "Host: [::1]:3000"], 200],
  ["a proxy that names its client", [GET, LOCAL, "X-Forwarded-For: 192.0.2.1"], 403],
  ["a client that claims to be local", [GET, LOCAL, "X-Forwarded-For: 127.0.0.1"], 403],
  ["an empty header", [GET, LOCAL, "X-Forwarded-For:"], 403],
  ["a proxy that names only the scheme", [GET, LOCAL, "X-Forwarded-Proto: https"], 403],
  ["the standard header", [GET, LOCAL, "Forwarded: for=192.0.2.1"], 403],
  ["Via", [GET, LOCAL, "Via: 1.1 proxy"], 403],
  ["X-Real-IP", [GET, LOCAL, "X-Real-IP: 192.0.2.1"], 403],
  ["Cloudflare's tunnel", [GET, LOCAL, "CF-Connecting-IP: 192.0.2.1"], 403],
  ["a bare proxy_pass", ["GET / HTTP/1.0", "Host: 127.0.0.1:3000"], 403],
  ["a public name", [GET, "Host: planlock.example.com"], 403],
  ["a name that only starts as a local one", [GET, "Host: localhost.example.com"], 403],
])("over loopback, %s", async (_, lines, status) => {
  expect(await (await serve())(...lines)).toBe(status);
});

test.each([
  ["127.0.0.1", true],
  ["::ffff:127.0.0.1", true],
  ["::1", true],
  ["192.0.2.127", false],
  ["::ffff:192.0.2.1", false],
  ["2001:db8::1", false],
  [undefined, false],
])("a caller at %s that says `Host: localhost`", (remoteAddress, isLocal) => {
  const request = { socket: { remoteAddress }, headers: { host: "localhost" }, httpVersion: "1.1" };
  expect(new LocalCallers("https://github.example").isLocal(request)).toBe(isLocal);
});

test("a signed webhook that no forwarder has marked shows that loopback proves nothing", async () => {
  const send = await serve();
  await send(POST, LOCAL);
  await send(POST, LOCAL, "Signed: yes", "X-Forwarded-For: 192.0.2.1");
  expect(await send(GET, LOCAL)).toBe(200);
  await send(POST, "Host: planlock.example.com", "Signed: yes");
  expect(await send(GET, LOCAL)).toBe(403);
});

test("unless GitHub is on this machine, as the demo's is", async () => {
  const send = await serve("http://127.0.0.1:1");
  await send(POST, LOCAL, "Signed: yes");
  expect(await send(GET, LOCAL)).toBe(200);
});
