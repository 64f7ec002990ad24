import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { addressOf } from "../../../worker/probes/address.ts";
import { runProbe } from "../../../worker/probes/probes.ts";
import { request } from "../../../worker/probes/request.ts";
import { RunLog } from "../../../worker/run-log.ts";
import { eventually, HTTP_BACKEND, startBench, TOKEN } from "../support/bench.ts";

const NEVER = new AbortController().signal;
const probeOf = (url: string, more = {}) => ({
  url,
  status: 200,
  retries: 1,
  intervalMs: 1,
  timeoutMs: 60_000,
  ...more,
});

async function startSite() {
  const requests: IncomingMessage[] = [];
  const server = createServer((incoming, response) => {
    const earlier = requests.filter(({ url }) => url === incoming.url).length;
    requests.push(incoming);
    if (incoming.url === "/silent") return;
    if (incoming.url === "/closed") return void incoming.socket.destroy();
    if (incoming.url === "/endless") return void response.write("more");
    const status = { "/down": 503, "/moved": 302, "/warming": earlier === 0 ? 503 : 200 }[incoming.url!] ?? 200;
    response.writeHead(status, { location: "/elsewhere" }).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { port, host: `127.0.0.1:${port}`, requests, paths: () => requests.map(({ url }) => url) };
}

test.each([
  ["/warming", {}, true, 2, /^status 200$/],
  ["/down", { retries: 2 }, false, 3, /^status 503$/],
  ["/down", { status: 503 }, true, 1, /^status 503$/],
  ["/moved", {}, false, 2, /^status 302, a redirect/],
  ["/endless", {}, true, 1, /^status 200$/],
  ["/closed", {}, false, 2, /^connection closed/],
  ["/silent", { timeoutMs: 50 }, false, 2, /^no answer in 0.05 s$/],
])("%s with %o", async (path, more, passed, attempts, seen) => {
  const site = await startSite();
  const probe = probeOf(`http://${site.host}${path}`, more);
  const result = await runProbe(probe, { outputs: {}, hosts: [site.host], log: new RunLog() }, NEVER);
  expect(result).toEqual({ url: probe.url, passed, attempts, seen: expect.stringMatching(seen) });
  expect(site.paths()).not.toContain("/elsewhere");
});

test.each([
  ["{output.x}", "https://eu.app.test/healthz\n", "https://eu.app.test/healthz"],
  ["http://db.test:{output.x}/", 8080, "http://db.test:8080/"],
  ["https://{output.x}.app.test/", "canary.test/", /`probe_hosts`/],
  ["https://{output.x}.app.test/", "canary.test\\", /`probe_hosts`/],
  ["https://eu.app.test{output.x}", ".canary.test", /`probe_hosts`/],
  ["https://eu.app.test{output.x}", ":8443", /`probe_hosts`/],
  ["https://{output.x}app.test", "canary", /`probe_hosts`/],
  ["https://eu.app.test{output.x}", "@canary.test", /user name or a password/],
  ["{output.x}", "file:///canary", /not an `http/],
  ["{output.x}", "https://eu.app.test/\r\ncanary: 1", /not an `http/],
  ["{output.x}", ["canary"], /`x` is a list or an object/],
  ["{output.constructor}", "canary", /`constructor` is missing/],
])("%s with the output %j", (template, value, expected) => {
  const outputs = { x: { json: JSON.stringify(value), sensitive: false } };
  const address = addressOf(template, outputs, ["*.app.test", "db.test:8080"]);
  if (typeof expected === "string") expect(address.url.href).toBe(expected);
  else expect([address.seen, address.seen.includes("canary")]).toEqual([expect.stringMatching(expected), false]);
});

test("a name may lead to the worker's own machine only if it says so", async () => {
  const site = await startSite();
  const ask = (name: string, address = "127.0.0.1", family = 4) =>
    request(new URL(`http://${name}:${site.port}/`), 60_000, NEVER, async () => [{ address, family }]);
  expect(await ask("app.test")).toMatchObject({ kind: "refused" });
  expect(await ask("app.test", "::ffff:127.0.0.1", 6)).toMatchObject({ kind: "refused" });
  expect(site.requests).toEqual([]);
  expect(await ask("localhost")).toEqual({ kind: "status", status: 200 });
});

test("a worker probes with the stack's outputs, reads them only if it must, and can be interrupted", async () => {
  const [site, unlisted, bench] = await Promise.all([startSite(), startSite(), startBench()]);
  await bench.configure({ probe_hosts: [site.host] });
  await bench.worker();
  const stack = await bench.stack({ "app/main.tf": HTTP_BACKEND });
  const output = (value: string, sensitive = false) => ({ value, type: "string", sensitive });
  const outputs = {
    url: output(`http://${site.host}/CANARY`),
    other: output(unlisted.host),
    hidden: output("CANARY", true),
    token: output(TOKEN),
  };
  const state = { version: 4, terraform_version: "1.11.5", serial: 1, lineage: "a", outputs, resources: [] };
  await fetch(bench.states.address("app"), { method: "POST", body: JSON.stringify(state) });
  const job = (urls: string[], more = {}) => ({
    kind: "probe" as const,
    stack: { ...stack, rules: { ...stack.rules, probes: urls.map((url) => probeOf(url, more)) } },
  });

  const run = await bench.offer(
    job(["{output.url}", "http://{output.other}/", "{output.url}/{output.hidden}", "{output.url}/{output.token}"]),
  );
  const { results } = await bench.outcomeOf(run);
  expect(results).toMatchObject([
    { url: "{output.url}", passed: true, attempts: 1 },
    { passed: false, attempts: 0, seen: expect.stringContaining("`probe_hosts`") },
    { passed: false, seen: expect.stringContaining("`hidden` is sensitive") },
    { passed: false, seen: expect.stringContaining("`token` is sensitive") },
  ]);
  expect(JSON.stringify(results)).not.toMatch(/CANARY|127/);
  const log = String(await bench.artifacts.readLog(run.id));
  expect([log.includes(unlisted.host), log.includes("CANARY")]).toEqual([true, false]);
  expect([site.paths(), unlisted.paths()]).toEqual([["/CANARY"], []]);
  expect(Object.keys(site.requests[0]!.headers).toSorted()).toEqual(["accept", "connection", "host", "user-agent"]);

  const slow = await bench.offer(
    job([`http://${site.host}/silent`, `http://${site.host}/down`], { intervalMs: 300_000 }),
  );
  await eventually(() => expect(site.requests).toHaveLength(3));
  slow.heartbeat = "cancelled";
  expect(await bench.outcomeOf(slow)).toMatchObject({
    kind: "failed",
    problems: [{ summary: "The run was cancelled." }],
  });
  expect(String(await bench.artifacts.readLog(slow.id))).not.toContain("Checking out");
});
