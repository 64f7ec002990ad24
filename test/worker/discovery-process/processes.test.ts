import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/config/operator/allowlist.ts";
import { GitUnreachable } from "../../../src/discovery/git/git.ts";
import { GitCache } from "../../../worker/checkout/git-cache.ts";
import { discover } from "../../../worker/discovery-process/discover.ts";
import { DiscoveryProcesses } from "../../../worker/discovery-process/processes.ts";
import { backend } from "../../discovery/change.ts";
import { discoveryProcessesOf, heavyFiles, isAlive, slowFiles, ticksOf } from "../../discovery/hostile.ts";
import { Origin, scratch } from "../../discovery/origin.ts";
import { until } from "../../support/installation.mjs";

const NEVER = new AbortController().signal;

function bench(limits = {}) {
  const origin = new Origin();
  const main = origin.commit({ "a/main.tf": backend("a") });
  const processes = new DiscoveryProcesses(scratch(), { timeoutMs: 120_000, memoryBytes: 2 ** 30, ...limits });
  onTestFinished(() => processes.close());
  const log: string[] = [];
  const requestFor = (files) => {
    const code = { rules: main, base: main, head: origin.commit(files, main) };
    return { code, limits: DEFAULT_LIMITS, added: [], held: [], landed: null, lists: [] };
  };
  const ask = (request, signal = NEVER, remote = origin.remote) =>
    processes.run({ kind: "discover", input: { request, remote, modules: null } }, signal, {
      write: (text) => log.push(text),
    });
  const run = (files, signal = NEVER) => ask(requestFor(files), signal);
  return { origin, processes, log, requestFor, ask, run };
}

const SMALL = { "a/more.tf": "" };
const FOUND = { ok: true, value: { kind: "discovered", discovery: { stacks: [{ id: "a" }] } } };
const own = () => discoveryProcessesOf(process.pid);
const ended = (pid) => until(`process ${pid} has ended`, () => !isAlive(pid));

test("the answer is discovery's own, from one process that has none of the worker's secrets", async () => {
  vi.stubEnv("PLANLOCK_KEY", "CANARY");
  vi.stubEnv("AWS_SECRET_ACCESS_KEY", "CANARY");
  const { origin, processes, requestFor, ask, run } = bench();
  const request = requestFor({
    "u/terragrunt.hcl": 'terraform {\n source = "../${regex("^(a+)+", "ab")[0]}"\n}\n',
    ...SMALL,
  });
  const expected = await discover(request, origin.remote, new GitCache(scratch()), NEVER);
  expect(await ask(request)).toEqual({ ok: true, value: expected });
  const [pid] = own();
  expect(readFileSync(`/proc/${pid}/environ`, "utf8")).not.toContain("CANARY");
  expect(await run(SMALL)).toMatchObject(FOUND);
  expect(own()).toEqual([pid]);
  await processes.close();
  expect(isAlive(pid)).toBe(false);
});

test("past the memory limit a discovery is refused, and one beside it and the next are not", async () => {
  const { requestFor, ask, run } = bench({ memoryBytes: 192 * 2 ** 20 });
  const [heavy, small] = await Promise.all([requestFor(heavyFiles()), requestFor(SMALL)].map((each) => ask(each)));
  expect(heavy.problems).toEqual([
    { summary: expect.stringContaining("more than 192 MB of memory"), remedy: expect.stringContaining("memory_mb") },
  ]);
  expect(small).toMatchObject(FOUND);
  expect(await run(SMALL)).toMatchObject(FOUND);
});

test("past the time limit a discovery is refused, and its process ends", async () => {
  const { run } = bench({ timeoutMs: 1000 });
  expect((await run(slowFiles())).problems).toEqual([
    { summary: expect.stringContaining("more than 1 second"), remedy: expect.stringContaining("discovery.timeout") },
  ]);
  await until("no process is left", () => own().length === 0);
});

/** Resolves once the process is deep in its task: past the fetch and the parsing, during which it still hears an abort. */
async function working(run, files, signal = NEVER) {
  await run(SMALL);
  const [pid] = own();
  const before = ticksOf(pid);
  const result = run(files, signal);
  await until("it computes", () => ticksOf(pid) > before + 300);
  return { pid, result };
}

test("an abort ends a process that is too busy to hear it", async () => {
  const stop = new AbortController();
  const { pid, result } = await working(bench().run, slowFiles(), stop.signal);
  stop.abort(new Error("closed"));
  await expect(result).rejects.toThrow("closed");
  await ended(pid);
});

test("a process that is killed at work gives a refusal, and one that is killed at rest is replaced", async () => {
  const { run, log } = bench();
  const { pid, result } = await working(run, slowFiles());
  process.kill(pid, "SIGKILL");
  expect((await result).problems).toMatchObject([{ summary: expect.stringContaining("crashed") }]);
  expect(log.join()).toContain("SIGKILL");

  await run(SMALL);
  const [resting] = own();
  process.kill(resting, "SIGKILL");
  await until("the worker has heard", () => !readdirSync("/proc").includes(String(resting)));
  expect(await run(SMALL)).toMatchObject(FOUND);
});

test("waiting for git's server takes none of the time, can be tried again, and ends with the process", async () => {
  const sockets = [];
  const server = createServer((socket) => sockets.push(socket.on("error", () => {}).resume()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const { origin, processes, requestFor, ask } = bench({ timeoutMs: 1000 });
  const remote = { ...origin.remote, cloneUrl: `http://127.0.0.1:${server.address().port}/infra.git` };
  const request = requestFor(SMALL);

  const first = ask(request, NEVER, remote);
  await until("git connects", () => sockets.length === 1);
  setTimeout(() => sockets[0].end("HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n"), 1500);
  await until("git waits the outage out", () => sockets.length === 2);
  sockets[1].end("HTTP/1.1 410 Gone\r\nContent-Length: 0\r\n\r\n");
  await expect(first).rejects.toBeInstanceOf(GitUnreachable);

  const second = ask(request, NEVER, remote);
  await until("git connects again", () => sockets.length === 3);
  await Promise.all([processes.close(), second]);
  await until("git has ended", () => sockets[2].destroyed);
});
