import { once } from "node:events";
import { readdir, readFile, stat, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { execa, execaNode } from "execa";
import { Redis } from "ioredis";
import { expect, onTestFinished, test } from "vitest";
import { type PrivateRedisOptions, startPrivateRedis } from "../../src/toolchain/private-redis.ts";
import { acceptsConnections, freePort } from "../../src/toolchain/redis-probes.ts";
import { scratch } from "./scratch.ts";

async function start(options: PrivateRedisOptions) {
  const redis = await startPrivateRedis(options);
  onTestFinished(() => redis.stop());
  return redis;
}

/** Without the ready check, a server that is still loading fails the command. */
async function ask(url: string, command: string, ...args: string[]) {
  const client = new Redis(url, { enableReadyCheck: false, protocol: 2, retryStrategy: () => null });
  client.on("error", () => {});
  return client.call(command, ...args).finally(() => client.disconnect());
}

test("keeps its append-only file, evicts nothing, listens on loopback and wants its password", async () => {
  const { url, port } = await start({ directory: await scratch() });
  const wanted = { appendonly: "yes", "maxmemory-policy": "noeviction", bind: "127.0.0.1" };
  for (const setting of Object.entries(wanted)) expect(await ask(url, "CONFIG", "GET", setting[0])).toEqual(setting);
  await expect(ask(`redis://127.0.0.1:${port}`, "GET", "a")).rejects.toThrow("NOAUTH");
});

test("keeps the password in one file that only its owner can read", async () => {
  const directory = await scratch();
  const { password } = new URL((await start({ directory })).url);
  const modes = [];
  for (const name of await readdir(directory, { recursive: true })) {
    const file = await stat(join(directory, name));
    if (file.isFile() && (await readFile(join(directory, name))).includes(password)) modes.push(file.mode & 0o777);
  }
  expect(modes).toEqual([0o600]);
});

test("after SIGKILL, a restart has the same address and has loaded all the data", async () => {
  const directory = await scratch();
  const first = await start({ directory });
  await ask(first.url, "EVAL", "for i = 1, 100000 do redis.call('SET', i, i) end", "0");
  process.kill(first.pid, "SIGKILL");
  const second = await start({ directory, port: first.port });
  expect(second.url).toBe(first.url);
  expect(await ask(second.url, "DBSIZE")).toBe(100_000);
});

test("stops even while suspended, and again without complaint", async () => {
  const redis = await start({ directory: await scratch() });
  process.kill(redis.pid, "SIGSTOP");
  await redis.stop();
  await redis.stop();
  expect(() => process.kill(redis.pid, 0)).toThrow("ESRCH");
});

test("of two starts on one directory, one is refused", async () => {
  const directory = await scratch();
  const starts = await Promise.allSettled([start({ directory }), start({ directory })]);
  const refusals = starts.flatMap((result) => (result.status === "rejected" ? [String(result.reason)] : []));
  expect(refusals).toEqual([expect.stringContaining("already running")]);
});

test("outlives Ctrl-C to its owner's process group, but not its owner", async () => {
  const directory = await scratch();
  const module = new URL("../../dist/src/toolchain/private-redis.js", import.meta.url).href;
  const script = join(directory, "owner.mjs");
  await writeFile(
    script,
    `import { startPrivateRedis } from ${JSON.stringify(module)};
     process.on("SIGINT", () => process.send("draining")).on("message", () => {});
     process.send((await startPrivateRedis({ directory: process.argv[2] })).url);`,
  );
  const owner = execaNode(script, [join(directory, "data")], { detached: true, reject: false });
  onTestFinished(() => void owner.kill("SIGKILL"));
  const [url] = await once(owner, "message");
  process.kill(-owner.pid!, "SIGINT");
  await once(owner, "message");
  expect(await ask(url, "SET", "drained", "yes")).toBe("OK");

  owner.kill("SIGKILL");
  await expect.poll(() => acceptsConnections(Number(new URL(url).port)), { timeout: 60_000 }).toBe(false);
  expect(await ask((await start({ directory: join(directory, "data") })).url, "GET", "drained")).toBe("yes");
});

test("does not keep its owner from exiting", async () => {
  const module = new URL("../../dist/src/toolchain/private-redis.js", import.meta.url).href;
  const script = `import { startPrivateRedis } from ${JSON.stringify(module)};
    console.log((await startPrivateRedis({ directory: process.argv[1] })).port);`;
  const { stdout } = await execa(process.execPath, ["--input-type=module", "--eval", script, await scratch()]);
  await expect.poll(() => acceptsConnections(Number(stdout)), { timeout: 60_000 }).toBe(false);
});

test("names a port in use, a missing program and a damaged record", async () => {
  const directory = await scratch();
  const port = await freePort();
  const other = createServer().listen(port, "127.0.0.1");
  onTestFinished(() => void other.close());
  await once(other, "listening");
  await expect(start({ directory, port })).rejects.toThrow(`cannot listen on port ${port}`);
  await expect(start({ directory, path: directory })).rejects.toThrow("Install Redis 6.2 or later");
  await writeFile(join(directory, "instance.json"), "{");
  await expect(start({ directory })).rejects.toThrow("is damaged");
});

test("quotes Redis when its data cannot be loaded", async () => {
  const directory = await scratch();
  await writeFile(join(directory, "appendonly.aof"), "not an append-only file\r\n");
  await expect(start({ directory })).rejects.toThrow(/did not start[^]*Bad file format/);
});
