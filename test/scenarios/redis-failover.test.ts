import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { createServer } from "node:tls";
import { execaNode } from "execa";
import { Redis } from "ioredis";
import { afterAll, beforeAll, expect, test } from "vitest";
import { poolsWithoutWorker } from "../../src/protocol/queue/pools.ts";
import { startPrivateRedis } from "../../src/toolchain/private-redis.ts";
import { install } from "../support/installation.mjs";
import { checks, newRepository, until, value } from "../support/scenario.ts";
import { issueCertificates } from "../support/walled-network.ts";

const ON_A_REPLICA = "200 ok\nQueued runs wait. Redis is a replica";
const PASSWORD = "one-password-for-both";

let directory, endpoint, it, first, second, firstServer;
/** Where the endpoint's name leads now. As with DNS, connections that are open stay where they are. */
let target;

/** Like a hosted Redis's endpoint: it ends TLS, and drops a client that does not say which name it wants. */
async function startEndpoint() {
  const server = createServer(await issueCertificates(directory, ["localhost"]), (client) => {
    if (client.servername !== "localhost" || target === undefined) return void client.destroy();
    pipeline(client, connect(target.options.port, "127.0.0.1"), client, () => {});
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}

async function follow(replica, primary) {
  await replica.replicaof("127.0.0.1", primary.options.port);
}

const isInSync = async (replica) => (await replica.info("replication")).includes("master_link_status:up");
const readiness = () => fetch(`${it.urls[0]}/readyz`).then(async (reply) => `${reply.status} ${await reply.text()}`);

async function workerHealth() {
  const file = join(directory, "cmdline");
  await writeFile(file, "planlock\0worker\0");
  const check = await execaNode("dist/src/toolchain/health-check.js", [file], { env: it.shared, reject: false });
  return check.exitCode === 0 ? "healthy" : check.stderr;
}

async function doctor() {
  return (await it.cli(["doctor"], it.github.environment)).stdout;
}

beforeAll(async () => {
  directory = await mkdtemp(join(tmpdir(), "planlock-failover-"));
  endpoint = await startEndpoint();
  const env = {
    REDIS_URL: `rediss://:${PASSWORD}@localhost:${endpoint.address().port}`,
    NODE_EXTRA_CA_CERTS: join(directory, "ca.pem"),
    PLANLOCK_LEASE_SECONDS: "6",
  };
  async function configured(redis) {
    await redis.acl("SETUSER", "default", `>${PASSWORD}`);
    await redis.config("SET", "masterauth", PASSWORD);
    await redis.config("SET", "repl-diskless-sync-delay", 0);
    return redis;
  }
  firstServer = await startPrivateRedis({ directory: join(directory, "redis") });
  first = await configured(new Redis(firstServer.url));
  target = first;
  it = await install({ workers: 0, env });
  second = await configured(it.redis);
  await follow(second, first);
  await it.addWorker();
});

afterAll(async () => {
  first.disconnect();
  await Promise.all([it.stop(), firstServer.stop()]);
  endpoint.close();
  await rm(directory, { recursive: true });
});

test("servers, workers, doctor and the health check send the name of a `rediss://` address", async () => {
  expect(await workerHealth()).toBe("healthy");
  expect(await doctor()).toContain("answers, and is a single primary");
  await until("the server is ready", async () => (await readiness()) === "200 ok\n");
  await until("the pool has a worker", async () => (await poolsWithoutWorker(first, ["default"])).length === 0);
});

test("when the primary and the replica swap roles, runs wait until the name moves, and then all follow", async () => {
  await until("the replica has caught up", () => isInSync(second));
  await second.replicaof("NO", "ONE");
  await follow(first, second);

  await until("the server says so", async () => (await readiness()).startsWith(ON_A_REPLICA));
  expect(await workerHealth()).toMatch(/^Redis is a replica/);
  expect(await doctor()).toContain("This Redis is a replica.");

  target = second;
  await until("the server is ready", async () => (await readiness()) === "200 ok\n");
  // A plan needs both queues with their blocking connections, and the worker's own connection.
  const e = await newRepository(it);
  await checks(await e.open(e.stack("a", value("x", 1))), "success", "action_required");
  await until("only this test is connected to the replica", async () => {
    return (await first.client("LIST", "TYPE", "NORMAL")).trim().split("\n").length === 1;
  });
  expect(it.servers[0].output.match(/Reconnecting until REDIS_URL/g)).toHaveLength(1);
});

test("a server reports a replica that takes writes, since the primary never sees them", async () => {
  await first.config("SET", "replica-read-only", "no");
  target = first;
  await second.client("KILL", "TYPE", "NORMAL");
  await until("the server says so", async () => (await readiness()).startsWith(ON_A_REPLICA));
});
