import { mkdir, readdir, readFile, symlink, writeFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { newWorkerToken } from "../../../src/config/environment/worker-token.ts";
import { appGrants } from "../../../src/config/manifest.ts";
import { liveWorkers } from "../../../src/protocol/queue/workers.ts";
import { migrate } from "../../../src/server/database/migrate.ts";
import { examine } from "../../../src/server/doctor/examine.ts";
import { which } from "../../../src/toolchain/which.ts";
import { inspectMachine } from "../../../worker/registration/inspect-machine.ts";
import { connect, emptyDatabase, ENGINES } from "../../support/databases.mjs";
import { startStandIn } from "../../support/github/stand-in.ts";
import { freePort } from "../../support/installation.mjs";
import { query, startPostgres } from "../../support/postgres.mjs";
import { newRepository, until, useInstallation } from "../../support/scenario.ts";
import { scratch, writeProgram } from "../../toolchain/scratch.ts";

const it = useInstallation({ servers: 1, workers: 1 });
const [PLAN, APPLY] = ["planlock/plan", "planlock/apply"];

/** Each area's findings as `status: summary → remedy`, with a server's settings. */
async function doctor(overrides = {}, only?: string): Promise<Record<string, string[]>> {
  const report = await examine({ ...it.servers[0].env, ...overrides }, only, inspectMachine);
  const line = (finding) => `${finding.status}: ${finding.summary}${finding.remedy ? ` → ${finding.remedy}` : ""}`;
  return Object.fromEntries(report.map(([area, findings]) => [area, findings.map(line)]));
}
const like = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));
const described = (count: number) =>
  until("the workers have told their versions", async () => {
    return (await liveWorkers(it.redis)).filter(({ versions }) => versions).length === count;
  });

test("a sound installation passes every check, and is left as it was", async () => {
  const { repo } = await newRepository(it);
  await repo.commit("other", { "a.txt": "" });
  await described(1);
  const { stdout, exitCode } = await it.cli(["doctor", "--json"], it.servers[0].env);
  const findings = JSON.parse(stdout);
  expect([exitCode, findings.filter(({ status }) => status !== "passed")]).toEqual([0, []]);
  expect([...new Set(findings.map(({ area }) => area))].join(" ")).toBe(
    "settings server app repositories database redis storage workers binaries sandbox",
  );
  expect(stdout).toMatch(/git \d[\d.]+, tofu \d/);
  for (const secret of [it.shared.PLANLOCK_KEY, new URL(it.shared.REDIS_URL).password])
    expect(stdout).not.toContain(secret);
  expect(await it.redis.keys("planlock:probe*")).toEqual([]);
});

test("both checks must be required and pinned, by a classic rule, by rulesets or by both", async () => {
  const { repo } = await newRepository(it);
  const appId = Number(it.github.environment.APP_ID);
  const [plan, apply] = [PLAN, APPLY].map((name) => ({ name, appId }));
  const hidden = /^unchecked: The App lacks the permission to see who may bypass.*settings\/rules/;
  const cases = [
    [{}, [/^failed: .* does not require `planlock\/plan` and `planlock\/apply`.*settings\/branches/]],
    [{ classic: { checks: [plan, { name: "lint" }] } }, [/^failed: .* does not require `planlock\/apply`,/]],
    [{ classic: { checks: [plan, { name: APPLY }] } }, [/^failed: .* takes `planlock\/apply` from any source/]],
    [
      { rulesets: [[{ name: PLAN }]] },
      [/^failed: .* not require `planlock\/apply`/, /^failed: .* any source.*\/rules/],
    ],
    [{ classic: { checks: [plan, apply], adminsBypass: true } }, [/^passed/, /^warning: Administrators can merge/]],
    [{ rulesets: [[plan], [apply]] }, [/^passed/, hidden]],
    [{ classic: { checks: [plan, { name: APPLY }] }, rulesets: [[apply]] }, [/^passed/, hidden]],
    [{ classic: { checks: [plan, apply] }, rulesets: [[{ name: PLAN, appId: 1 }]] }, [/^failed: .* from another App/]],
    [{ classic: { checks: [plan, apply] }, noRulesets: "plan" }, [/^passed/]],
    [
      { classic: { checks: [plan, apply] }, reviewRulesets: [{ workflows: ["ci.yml"] }] },
      [/^passed/, /^failed: .*`ci.yml`.*`require_checks`/],
    ],
  ] as const;
  for (const [protection, expected] of cases) {
    repo.protect("main", protection);
    expect((await doctor()).repositories).toEqual(like(...expected));
  }

  repo.protect("main", {});
  const older = { required_status_checks: { enforcement_level: "everyone", contexts: [PLAN, APPLY] } };
  for (const [protection, expected] of [
    [older, /^unchecked: .* does not show from which source/],
    [undefined, /^failed: .* to read the protection rules.*`contents: read`/],
  ] as const) {
    const answer = { status: 200, body: { protected: true, protection } };
    it.github.fault = ({ route }) => (route.endsWith("{repo}/branches/{branch}") ? answer : undefined);
    expect((await doctor()).repositories).toEqual(like(expected));
  }

  repo.protect("main", { rulesets: [[plan, apply]] });
  it.github.fault = ({ route }) => (route.includes("/rules/") ? { status: 403 } : undefined);
  expect((await doctor()).repositories).toEqual(
    like(/^failed: The App lacks the permission to read the rulesets.*`metadata: read`/),
  );
  it.github.fault = ({ route }) => (route.includes("/rules/") ? { status: 502 } : undefined);
  expect((await doctor()).repositories).toEqual(like(/^unchecked: GitHub did not show the rulesets/));
});

test("planlock.yml and the operator's file say which branches, pools and programs count", async () => {
  const stacks = "stacks: [{path: 'live/**', pool: {plan: default, apply: prod}, binary: /opt/tofu}]";
  const e = await newRepository(it, {
    "planlock.yml": `apply_branches: [main, live/eu, gone, 'release/*']\n${stacks}\n`,
  });
  await e.repo.commit("live/eu", { "a.txt": "" });
  const report = await doctor({}, e.fullName.toUpperCase());
  expect(report.repositories).toEqual(
    like(/^passed: `main`/, /^failed: `live\/eu`/, /^unchecked: .* no branch `gone`/, /^unchecked: .* is a pattern/),
  );
  expect(report.workers).toEqual(
    like(/^passed: Pool `default`/, /^failed: Pool `prod`.*`planlock worker --pool prod`/),
  );
  expect(report.binaries).toEqual(like(/^failed: `\/opt\/tofu` is missing on worker/));
  expect((await doctor({}, `${e.fullName}x`)).repositories).toEqual(like(/^failed: The App cannot see.*Did you mean/));

  const [invalid, beside] = [await newRepository(it, { "planlock.yml": "max_destory: 1\n" }), await newRepository(it)];
  const broken = await doctor({}, invalid.fullName);
  expect(broken.repositories[0]).toMatch(/^failed: acme\/.*planlock\.yml:1: .*max_destroy/);
  expect(broken.workers.at(-1)).toMatch(/^unchecked: Not every planlock.yml/);

  const PLANLOCK_CONFIG = join(await scratch(), "operator.yml");
  await writeFile(PLANLOCK_CONFIG, `repos: [{match: ${beside.fullName}, plan_only: true}]`);
  expect((await doctor({ PLANLOCK_CONFIG })).repositories).toEqual(
    like(/^failed: .* plan-only mode and requires `planlock\/apply`/, /^warning: Planlock ignores/),
  );
});

test("the App, each installation and the webhook are judged apart", async () => {
  const { permissions, events } = appGrants();
  const less = { permissions: { ...permissions, checks: "read" }, events: events.filter((name) => name !== "push") };
  const github = await startStandIn({ directory: await scratch(), ...less, rateLimits: false });
  onTestFinished(() => github.stop());
  const app = async () => (await doctor(github.environment)).app;
  const lack = "lacks the permission `checks: write` and the event `push`";
  expect(await app()).toEqual(like(new RegExp(`^failed: .*${lack}`), /not installed anywhere/, /no webhook URL/));

  const repo = await github.createRepository({ owner: "acme", name: "infra", files: { "a.txt": "" } });
  for (const owner of ["operator", "idle"]) await github.createRepository({ owner, name: "b", files: { "a.txt": "" } });
  github.changeApp({ permissions: { ...permissions, contents: "write" }, events });
  github.install("operator");
  github.suspend("idle");
  github.webhookUrls = it.github.webhookUrls;
  expect(await app()).toEqual(
    like(
      /^passed/,
      /^warning: It has `contents: write`/,
      new RegExp(`^failed: The installation on .acme. ${lack}.*organizations/acme/settings/installations`),
      /^passed: The installation on `operator`/,
      /^failed: The installation on `idle` is suspended/,
      /^unchecked: GitHub lists no webhook/,
    ),
  );

  const pull = await repo.openPull({ branch: "a", files: { "b.txt": "" } });
  expect((await app()).at(-1)).toMatch(/^failed: .* refused for its signature.*WEBHOOK_SECRET/);
  github.webhookUrls = [`${it.urls[0]}/hooks`];
  await pull.close();
  expect((await app()).at(-1)).toMatch(/^failed: .* answered with 404\. Its path is not/);
  github.webhookUrls = [`http://127.0.0.1:${await freePort()}/api/github/webhooks`];
  await pull.reopen();
  expect((await app()).at(-1)).toMatch(/^failed: .* did not arrive\. → If no server/);

  const { statuses: _, ...released } = permissions;
  github.changeApp({ permissions: released, events: events.filter((name) => name !== "status") });
  expect((await app())[0]).toMatch(/^warning: .* lacks the permission `statuses: read` and the event `status`/);

  github.changeApp({ permissions: { checks: "write" }, events: [] });
  github.install("acme");
  const blind = await doctor(github.environment, "acme/infra");
  expect(blind.repositories).toEqual(like(/^unchecked: The App lacks the permission to read .*`contents: read`/));
  const stranger = await doctor({ PRIVATE_KEY: github.environment.PRIVATE_KEY });
  expect([...stranger.app, ...stranger.repositories]).toEqual(like(/^failed: .* credentials/, /^unchecked/));
});

test("each way in which Redis could hold up runs fails, and a setting that it hides is not passed", async () => {
  const { redis, shared } = it;
  const { password, port } = new URL(shared.REDIS_URL);
  const unsound = async (overrides = {}) =>
    (await doctor(overrides)).redis.filter((line) => !line.startsWith("passed"));
  for (const [name, bad, good, expected] of [
    ["maxmemory-policy", "allkeys-lru", "noeviction", /^failed: .*`allkeys-lru`.*noeviction/],
    ["requirepass", "", password, /^failed: It asks for no password/],
  ]) {
    await redis.config("SET", name, bad);
    const lines = await unsound().finally(() => redis.config("SET", name, good));
    expect(lines).toEqual(like(expected));
  }

  const as = async (user: string, denied: string) => {
    await redis.call("ACL", "SETUSER", user, "on", ">secret", "~*", "+@all", denied);
    return { REDIS_URL: `redis://${user}:secret@127.0.0.1:${port}` };
  };
  await redis.config("SET", "appendonly", "no");
  expect(await unsound(await as("hosted", "-config"))).toEqual([]);
  expect(await unsound(await as("blind", "-info"))).toEqual(like(/^unchecked: .*permission to run `INFO`/));
  expect(await unsound(await as("reader", "-set"))).toEqual(like(/^failed: It takes no write/));

  const used = Number(/used_memory:(\d+)/.exec(await redis.info("memory"))![1]);
  await redis.config("SET", "maxmemory", Math.round(used * 1.1));
  const crowded = await unsound().finally(() => redis.config("SET", "maxmemory", 0));
  expect(crowded).toEqual(like(/^warning: It has used \d+% of its `maxmemory`/));

  const away = await doctor({ REDIS_URL: `redis://:mistyped@127.0.0.1:${port}` });
  expect([away.redis, away.storage, away.workers, away.binaries, away.sandbox].flat()).toEqual(
    like(/^failed: .*WRONGPASS/, /^passed/, /^unchecked/, /^unchecked/, /^unchecked/),
  );
});

test.each(ENGINES)("the %s database is judged by its migrations and its import, and is not changed", async (kind) => {
  const { url, directory, remove } = await emptyDatabase(kind);
  onTestFinished(remove);
  const unsound = async () =>
    (await doctor({ DATABASE_URL: url })).database.filter((line) => !line.startsWith("passed"));
  expect(await unsound()).toEqual(like(directory ? /^failed: There is no database in/ : /^warning: It has no tables/));
  if (directory) expect(await readdir(directory)).toEqual([]);
  const database = await connect(url);
  expect(await database.sql.introspection.getTables()).toEqual([]);

  await migrate(database);
  await database.close();
  const bytes = async () => directory && (await readFile(join(directory, "planlock.sqlite"), "base64"));
  const before = await bytes();
  expect([await unsound(), (await bytes()) === before]).toEqual([[], true]);
  for (const [statement, expected] of [
    ["insert into redis_import (id, phase, changed_at, free_at) values ('a', 'copying', 0, 0)", /^failed: The import/],
    ["delete from migrations where name = '005-restore'", /^warning: It lacks 1 migration/],
    ["insert into migrations values ('999-later', '')", /^failed: .* a newer release.* → Run that release/],
  ] as const) {
    const writer = await connect(url);
    await sql
      .raw(statement)
      .execute(writer.sql)
      .finally(() => writer.close());
    expect(await unsound()).toEqual(like(expected));
  }
  if (!directory) return;
  await writeFile(join(directory, "planlock.sqlite"), "Not a database. ".repeat(1000));
  expect(await unsound()).toEqual(like(/^failed: .* is damaged.* → Stop the servers/));
});

test("each way in which PostgreSQL could refuse or lose a record fails, without its password", async () => {
  const cluster = await startPostgres({ settings: { fsync: "off" } });
  onTestFinished(() => cluster.stop());
  for (const statement of [
    "create role guest login password 'canary'",
    "revoke create on schema public from public",
    "alter role guest set synchronous_commit = off",
    "create database latin encoding 'LATIN1' template template0",
    "alter database latin set default_transaction_read_only = on",
  ])
    await query(cluster.url, statement);
  const unsound = async (login: string, name: string) => {
    const report = await doctor({ DATABASE_URL: `postgres://${login}@127.0.0.1:${cluster.port}/${name}` });
    expect(JSON.stringify(report)).not.toContain("canary");
    return report.database.filter((line) => line.startsWith("failed"));
  };
  const lossy = /`fsync` and `synchronous_commit` off/;
  expect(await unsound("guest:canary", "postgres")).toEqual(like(/may not create tables.*OWNER/, lossy));
  expect(await unsound("guest:canary", "latin")).toEqual(like(/encoding is LATIN1/, /read-only/, lossy));
  expect(await unsound("guest:canary/2", "postgres")).toEqual(like(/refuses the login.* → Check the user/));
  await cluster.kill();
  expect(await unsound("guest:canary", "postgres")).toEqual(like(/PostgreSQL at 127.* does not answer/));
});

test("a server, a key or a bucket that is not there fails", async () => {
  const nowhere = `http://127.0.0.1:${await freePort()}`;
  expect((await doctor({ PLANLOCK_KEY: "0".repeat(64) })).server).toEqual(like(/^failed: .* does not accept this/));
  expect((await doctor({ PLANLOCK_URL: nowhere })).server).toEqual(like(/^passed/, /^warning: No server answers/));
  const down = await doctor({ PLANLOCK_URL: nowhere, PORT: new URL(nowhere).port });
  expect(down.server).toEqual(like(/^failed: No server answers.*`planlock server`/));
  expect((await doctor({ APP_ID: "x" })).settings).toEqual(like(/^failed: `APP_ID` is not valid/, /^unchecked/));

  const PLANLOCK_CONFIG = join(await scratch(), "operator.yml");
  await writeFile(PLANLOCK_CONFIG, "storage: s3://plans/a");
  const keys = { AWS_ENDPOINT_URL: nowhere, AWS_ACCESS_KEY_ID: "a", AWS_SECRET_ACCESS_KEY: "b" };
  expect((await doctor({ PLANLOCK_CONFIG, ...keys })).storage).toEqual(
    like(/^failed: Planlock cannot list in s3:\/\/plans/),
  );
  const onWorker = Object.fromEntries(
    await examine({ ...it.workers[0].env, PLANLOCK_CONFIG }, undefined, inspectMachine),
  );
  expect([onWorker.storage, onWorker.server]).toMatchObject([[{ status: "unchecked" }], [{ status: "passed" }]]);
});

test("workers are judged by what they tell, and a worker's own machine by trying", async () => {
  await newRepository(it);
  const directory = await scratch();
  const [older, bare, PLANLOCK_CONFIG] = ["older", "bare", "operator.yml"].map((name) => join(directory, name));
  await writeProgram(join(older, "tofu"), "echo OpenTofu v1.6.0");
  await writeFile(PLANLOCK_CONFIG, "sandbox: none");
  const odd = await it.addWorker({ PATH: older + delimiter + process.env.PATH, PLANLOCK_CONFIG });
  await described(2);
  const report = await doctor();
  expect(report.workers).toEqual(like(/^passed: Pool `default` has 2 workers, for 4 runs/));
  expect(report.binaries).toEqual(like(/^passed/, /^passed/, /^failed: `tofu` is .*1\.6\.0 on .*binary_version/));
  expect(report.sandbox).toContainEqual(expect.stringMatching(/^warning: There is no sandbox on worker/));

  await Promise.all(it.workers.map((worker) => worker.end()));
  Object.assign(odd, {
    readyLine: "its token",
    env: { ...odd.env, PLANLOCK_WORKER_TOKEN: newWorkerToken("default").text },
  });
  await odd.start();
  await described(1);
  expect((await doctor()).workers).toEqual(
    like(/^failed: Pool `default` has no worker/, /^failed: .* reject the token/),
  );
  await odd.end();

  const earlier = { v: 1, id: "old", name: "old:1", pool: "default", standing: "serving", concurrency: 1, busy: 0 };
  const facts = { sandbox: "user", version: "0.1.0", binaries: [], storage: "Redis", startedAt: 0 };
  await it.redis.set("planlock:worker:old", JSON.stringify({ ...earlier, ...facts }), "PX", 60_000);
  await it.redis.sadd("planlock:workers", "old");
  const { workers, storage } = await doctor();
  expect([...workers, ...storage]).toEqual(like(/^failed: Pool/, /^warning: An earlier release runs on/, /^passed/));

  await mkdir(bare);
  await symlink(which("tofu", process.env.PATH!)!, join(bare, "tofu"));
  await writeFile(PLANLOCK_CONFIG, "sandbox: bubblewrap");
  const { stdout, exitCode } = await it.cli(["doctor"], { ...odd.env, PATH: bare, PLANLOCK_DATA_DIR: directory });
  expect(stdout).toMatch(/FAILED +The server .* does not accept this `PLANLOCK_WORKER_TOKEN`/);
  expect(exitCode).toBe(1);
  expect(stdout).toMatch(/GitHub App\n {2}not checked +A worker has no key/);
  expect(stdout).toMatch(/Database\n {2}not checked +A worker has no way to the database/);
  expect(stdout).toMatch(/Binaries\n {2}FAILED +Git is missing on this machine\.\n +→ Install 2\.38/);
  expect(stdout).toMatch(/Sandbox\n {2}FAILED +`bwrap` is not installed/);
});

test("from a worker's settings, the server tells of the stores that it cannot use", async () => {
  const fromWorker = async (overrides = {}) => {
    const report = await examine({ ...it.workers[0].env, ...overrides }, undefined, inspectMachine);
    return report.flatMap(([, findings]) => findings.map(({ status, summary }) => `${status}: ${summary}`)).join("\n");
  };
  const readiness = async () => (await fetch(`${it.urls[0]}/readyz`)).text();
  it.killRedis();
  await until("the server misses Redis", async () => (await readiness()).includes("Redis"));
  expect(await fromWorker({ DATABASE_URL: it.databaseUrl })).toMatch(
    /failed: The server .* takes webhooks, but reports: .*Redis[^]*warning: This worker has `DATABASE_URL`/,
  );
  await it.restartRedis();
  await sql`insert into migrations values ('999-later', '')`.execute(it.database.sql);
  await until("the server is not ready", async () => !(await readiness()).startsWith("ok"));
  expect(await fromWorker()).toMatch(/failed: The server .* is not ready: The database belongs to a newer release/);
});
