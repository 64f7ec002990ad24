import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { cp, mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { execa } from "execa";
import { Redis } from "ioredis";
import { expect, onTestFinished, test } from "vitest";
import { appGrants } from "../../src/config/manifest.ts";
import { startStateServer } from "../../src/demo/state-server.ts";
import { startPrivateRedis } from "../../src/toolchain/private-redis.ts";
import { which } from "../../src/toolchain/which.ts";
import { emptyDatabase } from "../support/databases.mjs";
import { startStandIn } from "../support/github/stand-in.ts";
import { CLI, freePort, Program } from "../support/installation.mjs";
import { approved, command } from "../support/people.mjs";
import { newRepository, value } from "../support/repository.mjs";
import { checks, until } from "../support/scenario.ts";
import { scratch, writeProgram } from "../toolchain/scratch.ts";
import { publicPath, SANDBOXES } from "../worker/support/sandboxes.ts";

const inherited = { PATH: process.env.PATH, NODE_OPTIONS: process.env.NODE_OPTIONS };

/** A stand-in for GitHub, and settings that name no database and no Redis. */
async function machine(operator = process.platform === "linux" ? {} : { sandbox: "none" }) {
  const directory = await mkdtemp(join(tmpdir(), "planlock-start-"));
  const at = (path: string) => join(directory, path);
  const github = await startStandIn({ directory: at("github"), ...appGrants() });
  const states = await startStateServer();
  const port = await freePort();
  const { PRIVATE_KEY, ...app } = github.environment;
  await writeFile(at("key.pem"), PRIVATE_KEY.replaceAll("\n", "\r\n"), { mode: 0o600 });
  const configure = (settings) => writeFile(at("operator.yml"), JSON.stringify(settings), { mode: 0o600 });
  await configure(operator);
  const env = {
    ...inherited,
    ...app,
    HOST: "127.0.0.1",
    PORT: String(port),
    PRIVATE_KEY_PATH: at("key.pem"),
    PLANLOCK_CONFIG: at("operator.yml"),
    PLANLOCK_KEY: randomBytes(32).toString("hex"),
    PLANLOCK_DATA_DIR: at("data"),
  };
  const programs: Program[] = [];
  onTestFinished(async () => {
    await Promise.all(programs.map((program) => program.end()));
    await Promise.all([github.stop(), states.stop()]);
    await rm(directory, { recursive: true, force: true });
  });
  github.webhookUrls = [`http://127.0.0.1:${port}/api/github/webhooks`];
  const start = (overrides = {}) => {
    programs.push(new Program(["start"], { ...env, ...overrides }, "is taking runs"));
    return programs.at(-1).start();
  };
  const refusal = async (name: string, overrides = {}) => {
    const options = { env: { ...env, ...overrides }, extendEnv: false, reject: false };
    const { exitCode, stderr } = await execa(process.execPath, [CLI, name], options);
    expect(exitCode).toBe(1);
    return stderr;
  };
  return { directory, at, github, states, configure, start, refusal };
}

test("`planlock start` keeps its records across a restart without Redis's files, and refuses a second server", async () => {
  const { at, github, states, start, refusal } = await machine();
  const planlock = await start();
  const e = await newRepository({ github, states });
  const pull = await e.open(e.stack("a", value("x", 1)));
  await approved(pull);

  const instance = await readFile(at("data/redis/instance.json"), "utf8");
  const server = { PORT: "0", REDIS_URL: `redis://127.0.0.1:${await freePort()}` };
  const [again, beside, unset, cached] = await Promise.all([
    refusal("start"),
    refusal("server", { ...server, DATABASE_URL: `file:${at("data/database")}` }),
    refusal("server", server),
    refusal("start", { DATABASE_URL: `file:${at("data/packages/v1/database")}` }),
  ]);
  for (const said of [again, beside]) expect(said).toMatch(/^Another Planlock server is using the embedded database/);
  expect(unset).toMatch(/^`DATABASE_URL` is not set.*\n.*the first start imports them.*docs\/guides\/upgrade\.md/);
  expect(cached).toContain("a cache that workers clear out");
  expect(await readFile(at("data/redis/instance.json"), "utf8")).toBe(instance);

  expect(await planlock.end("SIGINT")).toBe(0);
  await rm(at("data/redis"), { recursive: true });
  await planlock.start();
  expect(await command(pull, "author", "/apply")).toContain("Applied 1 stack");
  expect(planlock.output).not.toMatch(/noeviction|appendonly|appendfsync|requirepass/);
});

test("with the operator's Redis, `planlock start` never begins a second set of records", async () => {
  const { at, start, refusal } = await machine({ sandbox: "none" });
  const server = await startPrivateRedis({ directory: at("redis") });
  const [redis, postgres] = [new Redis(server.url), await emptyDatabase("postgres")];
  onTestFinished(async () => {
    redis.disconnect();
    await Promise.all([server.stop(), postgres.remove()]);
  });
  const on = (name: string, others = {}) => ({
    REDIS_URL: server.url,
    PORT: "0",
    PLANLOCK_DATA_DIR: at(name),
    ...others,
  });
  if (process.platform === "linux") {
    const inMemory = on("", { PLANLOCK_DATA_DIR: "", XDG_DATA_HOME: "/dev/shm/planlock-never-made" });
    expect(await refusal("start", inMemory)).toContain("the records will not last");
  }

  const first = await start(on("first"));
  await redis.flushall();
  await until("the note is back", () => redis.exists("planlock:database"));
  const elsewhere = /^The Planlock that uses this Redis keeps its records in `.*first\/database` on /;
  expect(await refusal("start", on("second"))).toMatch(elsewhere);
  expect(await refusal("start", on("second", { DATABASE_URL: postgres.url }))).toMatch(elsewhere);
  expect(existsSync(at("second/database/planlock.sqlite"))).toBe(false);

  await cp(at("first/database"), at("moved/database"), { recursive: true });
  const moved = await start(on("moved"));
  await until("the first has stopped", () => !first.running);
  expect([await first.end(), first.output]).toEqual([1, expect.stringMatching(/moved\/database.*this one stops/)]);
  expect(await moved.end()).toBe(0);

  await redis.del("planlock:database");
  const shared = { DATABASE_URL: postgres.url };
  const both = await Promise.all([start(on("first", shared)), start(on("second", shared))]);
  expect(await refusal("start", on("moved"))).toContain("keeps its records in PostgreSQL at 127.0.0.1");
  expect(both[0].output).toMatch(/The records in .*first\/database` are not used/);
  expect(await Promise.all(both.map((each) => each.end()))).toEqual([0, 0]);
});

test.each(SANDBOXES)("under %s, no run sees the database, and no child gets its address", async (sandbox) => {
  const { directory, at, github, states, configure, start } = await machine();
  // Runs are shown the mirror.
  await mkdir(at("mirror/database"), { recursive: true });
  await writeFile(at("mirror/shown"), "");
  await configure({ sandbox, provider_mirror: at("mirror") });
  const git = `env >> ${at("children")}; exec ${which("git", process.env.PATH)} "$@"`;
  await writeProgram(at("wrapped/git"), git);
  const PATH = at("wrapped") + delimiter + (await publicPath(directory));
  await start({ PATH, DATABASE_URL: `file:${at("mirror/database")}`, PGPASSWORD: "canary" });

  const e = await newRepository({ github, states });
  const reads = (path: string) => `can(filebase64("${at(path)}"))`;
  const probe = `locals {
    is_right = ${reads("mirror/shown")} && !${reads("mirror/database/planlock.sqlite")}
  }
  output "probe" {
    value = 1
    precondition {
      condition     = local.is_right
      error_message = "The run sees the wrong files."
    }
  }`;
  await checks(await e.open(e.stack("a", value("x", 1), probe)), "success", "action_required");
  expect(existsSync(at("mirror/database/planlock.sqlite"))).toBe(true);
  const children = await readFile(at("children"), "utf8");
  expect([children.includes("APP_ID="), /DATABASE_URL|canary/.test(children)]).toEqual([true, false]);
});

test("`planlock start` with no settings names each, and where to get them", async () => {
  const { exitCode, stderr } = await execa(process.execPath, [CLI, "start"], {
    cwd: await scratch(),
    env: inherited,
    extendEnv: false,
    reject: false,
  });
  expect(exitCode).toBe(1);
  expect(stderr).toMatch(
    /PLANLOCK_KEY[^]*APP_ID[^]*WEBHOOK_SECRET[^]*PRIVATE_KEY[^]*`planlock setup`.*docs\/guides\/installation\.md/,
  );
});

test("`planlock demo` tells the whole story, whatever settings the user has", async () => {
  const env = {
    ...inherited,
    DATABASE_URL: "file:/dev/null",
    REDIS_URL: "redis://127.0.0.1:1",
    PLANLOCK_CONFIG: "/nowhere",
  };
  const { stdout, stderr } = await execa(process.execPath, [CLI, "demo"], { env, extendEnv: false });
  expect(stdout).toMatch(
    /Over `max_destroy`[^]*Refused[^]*awaiting approval[^]*Applied 1 stack[^]*Merged[^]*It went as it should/,
  );
  expect(stderr).toBe("");
});
