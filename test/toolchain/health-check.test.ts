import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { execaNode } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { startPrivateRedis } from "../../src/toolchain/private-redis.ts";
import { freePort } from "../../src/toolchain/redis-probes.ts";
import { scratch } from "./scratch.ts";

async function check(command: string[], env: Record<string, string>) {
  const file = join(await scratch(), "cmdline");
  await writeFile(file, ["tini", "--", "planlock", ...command, ""].join("\0"));
  const { exitCode, stderr } = await execaNode("dist/src/toolchain/health-check.js", [file], { env, reject: false });
  return exitCode === 0 ? "healthy" : `${exitCode}: ${stderr}`;
}

test("a server is healthy while /healthz answers 200", async () => {
  const port = await freePort();
  const env = { HOST: "0.0.0.0", PORT: String(port) };
  expect(await check(["server"], env)).toMatch(/^1: .*answered nothing/);

  let status = 200;
  const server = createServer((request, response) =>
    response.writeHead(request.url === "/healthz" ? status : 404).end(),
  );
  onTestFinished(() => void server.close());
  await once(server.listen(port, "127.0.0.1"), "listening");
  expect(await check(["server"], env)).toBe("healthy");
  status = 503;
  expect(await check(["server"], env)).toMatch(/^1: .*answered 503/);
});

test("a worker is healthy while Redis lets it in", async () => {
  const redis = await startPrivateRedis({ directory: await scratch() });
  onTestFinished(() => redis.stop());
  const worker = ["worker", "--pool", "server"];
  expect(await check(worker, { REDIS_URL: redis.url })).toBe("healthy");
  expect(await check(worker, { REDIS_URL: `redis://:wrong@127.0.0.1:${redis.port}` })).toMatch(/^1: WRONGPASS/);
  await redis.stop();
  expect(await check(worker, { REDIS_URL: redis.url })).toMatch(/^1: .*ECONNREFUSED/);
});

test("any other command is not called healthy", async () => {
  expect(await check(["validate"], {})).toMatch(/^1: .*neither/);
});
