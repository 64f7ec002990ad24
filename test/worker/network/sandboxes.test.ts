import { randomBytes } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { chmod, copyFile, link, mkdir, readFile, rm } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { execa } from "execa";
import { describe, expect, it, onTestFinished } from "vitest";
import { network } from "../../../src/config/operator/network.ts";
import { whichSystem } from "../../../src/toolchain/which.ts";
import { outputFiles } from "../../../worker/drivers/commands/transcript.ts";
import { execute } from "../../../worker/engines/execute.ts";
import { NetworkLimit } from "../../../worker/network/limit/network-limit.ts";
import { RunDirectory } from "../../../worker/run-directory/run-directory.ts";
import { RunLog } from "../../../worker/run-log.ts";
import { chooseSandbox } from "../../../worker/sandbox/choose.ts";
import { UidFirewall } from "../../../worker/sandbox/uid-firewall.ts";
import { leaseUid } from "../../../worker/run-directory/uids.ts";
import { freePort } from "../../support/installation.mjs";
import { eventually, scratch } from "../support/bench.ts";
import { SANDBOXES } from "../support/sandboxes.ts";

const NFT = whichSystem("nft", process.env.PATH!)!;
const tables = async () => (await execa(NFT, ["list", "tables"])).stdout;

/** Answers "machine" over TCP and UDP, and counts what reaches it. */
async function listener(host: string) {
  const found = { port: 0, reached: 0 };
  const answer = () => ((found.reached += 1), "machine");
  const tcp = createServer((socket) => socket.on("error", () => {}).end(answer()));
  await once(tcp.listen(0, host), "listening");
  found.port = tcp.address().port;
  const udp = createSocket(host.includes(":") ? "udp6" : "udp4");
  udp.on("message", (_, from) => udp.send(answer(), from.port, from.address));
  await once(udp.bind(found.port, host), "listening");
  onTestFinished(() => void (tcp.close(), udp.close()));
  return found;
}

async function limited(kind: string, lists = {}) {
  const root = await scratch();
  await chmod(root, 0o755);
  const [dataDir, node, program] = ["data", "node", "reach.mjs"].map((name) => join(root, name));
  await mkdir(dataDir);
  await link(process.execPath, node).catch(() => copyFile(process.execPath, node));
  await copyFile(join(import.meta.dirname, "reach.mjs"), program);
  const limit = new NetworkLimit(network.parse(lists));
  onTestFinished(() => limit.close());
  const host = { path: process.env.PATH!, binaries: () => [node, program], shared: [], dataDir, secret: [] };
  const sandbox = await chooseSandbox(kind, host, limit);
  if (!sandbox.ok) throw new Error(JSON.stringify(sandbox.problems));

  async function open() {
    const directory = await RunDirectory.create([randomBytes(32)]);
    let removal;
    const end = () => (removal ??= directory.remove());
    onTestFinished(end);
    const log = new RunLog();
    const session = await directory.openSandbox(sandbox.value, log);
    const confine = () => session.value.confine({ writesPlan: false });
    async function run(file: string, ...args: string[]) {
      const files = outputFiles(directory.paths, randomBytes(4).toString("hex"));
      const { tree: cwd, watchdogSocket: socket } = directory.paths;
      const orders = { file, args, cwd, environment: {}, confinement: await confine(), ...files, socket, graceMs: 0 };
      await execute(orders, new AbortController().signal);
      return (await readFile(files.stdoutFile, "utf8")) + (await readFile(files.stderrFile, "utf8"));
    }
    const reach = (...targets: unknown[][]) => run(node, program, ...targets.map(String));
    return { session, log, confine, run, reach, end };
  }
  return { root, limit, open };
}

describe.each(SANDBOXES)("under %s", (kind) => {
  it("a run reaches the machine's loopback and its own, over TCP and UDP, and listeners that are newer than it", async () => {
    const { reach } = await (await limited(kind)).open();
    const hosts = ["127.0.0.1", "127.0.0.53", "::1"];
    const ports = await Promise.all(hosts.map(async (host) => (await listener(host)).port));
    const [own, closed] = [await freePort(), await freePort()];
    const answers = await reach(
      ...hosts.flatMap((host, index) => ["tcp", "udp"].map((protocol) => [protocol, host, ports[index]])),
      ...["127.0.0.1", "::1"].flatMap((host) => [
        ["own", host, own],
        ["tcp", host, closed],
      ]),
    );
    expect(answers).toBe(`${"machine ".repeat(6)}own refused own refused`);
  });

  it("a denied port is closed by every name and address, and the run cannot open it", async () => {
    const [denied, other] = [await listener("::"), await listener("::")];
    const { reach, run } = await (await limited(kind, { deny: `127.0.0.1:${denied.port}` })).open();
    expect(await run(NFT, "list", "tables")).toMatch(/not permitted/);
    const hosts = ["127.0.0.1", "localhost", "127.9.9.9", "0.0.0.0", "::1", "::", "::ffff:127.0.0.1"];
    const at = ({ port }) => [
      ...hosts.map((host) => ["tcp", host, port]),
      ["udp", "127.0.0.1", port],
      ["udp", "::1", port],
    ];
    expect(await reach(...at(denied), ...at(other))).toBe(`${"refused ".repeat(9)}${"machine ".repeat(9)}`.trim());
    expect(denied.reached).toBe(0);
  });

  it("with loopback denied, `allow` and the worker's relays stay open, and new rules reach a run that has begun", async () => {
    const [allowed, relay] = [await listener("127.0.0.1"), await listener("127.0.0.1")];
    const { limit, open } = await limited(kind, { deny: "127.0.0.0/8", allow: `127.0.0.1:${allowed.port}` });
    const { reach } = await open();
    const both = () => reach(...[allowed, relay].map(({ port }) => ["tcp", "127.0.0.1", port]));
    const withdraw = limit.admit(relay.port);
    expect(await both()).toBe("machine machine");
    withdraw();
    expect(await both()).toBe("machine refused");
  });
});

it("under bubblewrap a namespace serves run after run, but never two at once, and a dead one is replaced", async () => {
  const { open } = await limited("bubblewrap");
  const holderOf = async ({ confine }) => Number(/--target=(\d+)/.exec((await confine()).launcher.join(" "))![1]);
  const [first, second] = [await open(), await open()];
  const holder = await holderOf(first);
  expect(await holderOf(second)).not.toBe(holder);
  await first.end();
  const third = await open();
  expect(await holderOf(third)).toBe(holder);
  process.kill(holder, "SIGKILL");
  await eventually(async () => expect(await holderOf(third)).not.toBe(holder));
  expect(await third.reach(["tcp", "127.0.0.1", (await listener("127.0.0.1")).port])).toBe("machine");
});

it("under user a run's table goes with its uid, and a dead worker's goes once its uid is free", async () => {
  const { limit, open } = await limited("user");
  const [dead, living] = [await leaseUid(), await leaseUid()];
  onTestFinished(() => living.release());
  for (const { uid } of [dead, living]) {
    const rules = new UidFirewall(limit, process.env.PATH!).guard(uid);
    await rules.update().then(() => rules.stop());
    onTestFinished(() => rules.remove());
  }
  await dead.release();

  const run = await open();
  const { uid } = await run.confine();
  expect(await tables()).toContain(`planlock_${uid}_`);
  await run.end();
  limit.close();
  await eventually(async () => expect(await tables()).not.toContain(`planlock_${uid}_`));

  await limited("user");
  await eventually(async () => expect(await tables()).not.toContain(`planlock_${dead.uid}_`));
  expect(await tables()).toContain(`planlock_${living.uid}_`);
});

it("under user a uid and its rules serve the next run, unless it has left something or is in use", async () => {
  const denied = await listener("127.0.0.1");
  const { open } = await limited("user", { deny: [`127.0.0.1:${denied.port}`] });
  const uidOf = async (run) => (await run.confine()).uid;
  const first = await open();
  const uid = await uidOf(first);
  await first.end();
  const [second, beside] = [await open(), await open()];
  expect(await uidOf(second)).toBe(uid);
  expect(await uidOf(beside)).not.toBe(uid);
  expect(await second.reach(["tcp", "127.0.0.1", denied.port])).not.toBe("machine");
  expect(denied.reached).toBe(0);

  const left = `/var/tmp/worker-test-${randomBytes(4).toString("hex")}`;
  onTestFinished(() => rm(left, { force: true }));
  await second.run("/usr/bin/touch", left);
  await second.end();
  expect(await tables()).not.toContain(`planlock_${uid}_`);
});

it("under user a run does not start while the database's socket is open to it", async () => {
  const { root, limit, open } = await limited("user");
  const server = createServer().listen({ path: join(root, "socket"), writableAll: true });
  onTestFinished(() => void server.close());
  limit.sockets.add(join(root, "socket"));
  const { session, log } = await open();
  expect(session.ok).toBe(false);
  expect(String(log.contents())).toContain("unix_socket_permissions");
});
