import { copyFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { acceptsConnections } from "../../src/toolchain/redis-probes.ts";
import {
  applied,
  approved,
  checks,
  command,
  createApplyGate,
  newRepository,
  merged,
  planIdOf,
  reconciled,
  replanned,
  summary,
  until,
  useInstallation,
  value,
} from "../support/scenario.ts";

/** The steps of docs/guides/deployment.md, with its commands. */
const it = useInstallation({ servers: 2, workers: 2, concurrency: 1, env: { PLANLOCK_SWEEP_SECONDS: "2" } });

async function redisCli(...args: string[]): Promise<string> {
  const { port, password } = new URL(it.shared.REDIS_URL);
  return (await execa("redis-cli", ["-p", port, ...args], { env: { REDISCLI_AUTH: password } })).stdout;
}

const backUp = () => redisCli("--rdb", join(it.directory, "planlock.rdb"));

async function stopAll(): Promise<void> {
  await Promise.all(it.workers.map((worker) => worker.end()));
  await Promise.all(it.servers.map((server) => server.end()));
}

async function restore({ isCurrent }: { isCurrent: boolean }): Promise<void> {
  const { port, password } = new URL(it.shared.REDIS_URL);
  const directory = join(it.directory, "redis");
  it.signalRedis("SIGTERM");
  await until("Redis has stopped", async () => !(await acceptsConnections(Number(port))));
  for (const name of ["appendonlydir", "appendonly.aof"])
    await rm(join(directory, name), { recursive: true, force: true });
  await copyFile(join(it.directory, "planlock.rdb"), join(directory, "dump.rdb"));
  const input = `bind 127.0.0.1\nport ${port}\nrequirepass ${password}\nappendonly yes\nsave ""\n`;
  const loading = execa("redis-server", ["-", "--appendonly", "no"], { cwd: directory, input, reject: false });
  try {
    await until("Redis has loaded it", async () => /^[1-9]/.test(await redisCli("DBSIZE").catch(() => "")));
    for (const pattern of isCurrent ? [] : ["planlock:ledger:*", "planlock:swept:*"])
      await redisCli("DEL", ...(await redisCli("--scan", "--pattern", pattern)).split("\n"));
    await redisCli("CONFIG", "SET", "appendonly", "yes");
    await until("the append-only file is written", async () => {
      const info = await redisCli("INFO", "persistence");
      return info.includes("aof_rewrite_in_progress:0") && info.includes("aof_rewrite_scheduled:0");
    });
  } finally {
    loading.kill("SIGTERM");
    await loading;
  }
  await it.restartRedis();
  await Promise.all(it.servers.map((server) => server.start()));
  await Promise.all(it.workers.map((worker) => worker.start()));
}

test("a backup taken at rest keeps a hold, and an approved plan that is then applied as it was", async () => {
  const e = await newRepository(it);
  const holder = await e.open(e.stack("a", value("x", 1)));
  const planned = await e.open(e.stack("b", value("x", 2)));
  await applied(holder);
  await approved(planned);
  const planId = planIdOf(planned, "b");

  await stopAll();
  await backUp();
  await restore({ isCurrent: true });

  const rival = await e.open(e.stack("a", value("x", 3)));
  await summary(rival, `Preview, waiting for #${holder.number}`);
  expect(await command(planned, "author", `/apply --plan ${planId}`)).toContain("Applied 1 stack");
  await merged(holder);
  expect([e.deployed("a"), e.deployed("b")]).toEqual([{ x: 1 }, { x: 2 }]);
  expect(await it.cli(["audit", "verify", e.fullName])).toMatchObject({ exitCode: 0 });
});

test("an older backup neither forgets a newer hold nor repeats an apply that it has waiting", async () => {
  const e = await newRepository(it);
  const applyGate = await createApplyGate("once");
  applyGate.open();
  const [queued, later] = [await e.open(e.stack("a", applyGate.code)), await e.open(e.stack("b", value("x", 1)))];
  const idle = await e.open(e.stack("c", value("x", 1)));
  for (const pull of [queued, later, idle]) await approved(pull);
  const idlePlan = planIdOf(idle, "c");
  await Promise.all(it.workers.map((worker) => worker.end()));
  await queued.comment("author", "/apply");
  await reconciled(it, e.repo, queued);
  await backUp();

  await Promise.all(it.workers.map((worker) => worker.start()));
  await summary(queued, "✅ Applied");
  expect(await command(later, "author", "/apply")).toContain("Applied 1 stack");
  await reconciled(it, e.repo, later);
  await stopAll();
  await restore({ isCurrent: false });

  const rival = await e.open(e.stack("b", value("x", 2)));
  await summary(rival, `Preview, waiting for #${later.number}`);
  await replanned(idle, "c", idlePlan);
  expect(await command(idle, "author", "/apply")).toContain("Refused");
  await reconciled(it, e.repo, queued);
  await checks(queued, "success", "success");
  expect(applyGate.entries()).toBe(1);
});
