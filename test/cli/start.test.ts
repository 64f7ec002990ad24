import { randomBytes } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { appGrants } from "../../src/config/manifest.ts";
import { startStateServer } from "../../src/demo/state-server.ts";
import { startStandIn } from "../support/github/stand-in.ts";
import { CLI, freePort, Program } from "../support/installation.mjs";
import { approved, command } from "../support/people.mjs";
import { newRepository, value } from "../support/repository.mjs";
import { scratch } from "../toolchain/scratch.ts";

const inherited = { PATH: process.env.PATH, NODE_OPTIONS: process.env.NODE_OPTIONS };

test("`planlock start` keeps its records in a private Redis, across a restart", async () => {
  const directory = await mkdtemp(join(tmpdir(), "planlock-start-"));
  const github = await startStandIn({ directory: join(directory, "github"), ...appGrants() });
  const states = await startStateServer();
  const port = await freePort();
  const { PRIVATE_KEY, ...app } = github.environment;
  await writeFile(join(directory, "key.pem"), PRIVATE_KEY.replaceAll("\n", "\r\n"));
  await writeFile(join(directory, "operator.yml"), process.platform === "linux" ? "" : "sandbox: none\n");
  const env = {
    ...inherited,
    ...app,
    HOST: "127.0.0.1",
    PORT: String(port),
    PRIVATE_KEY_PATH: join(directory, "key.pem"),
    PLANLOCK_CONFIG: join(directory, "operator.yml"),
    PLANLOCK_KEY: randomBytes(32).toString("hex"),
    PLANLOCK_DATA_DIR: join(directory, "data"),
  };
  const planlock = new Program(["start"], env, "is taking runs");
  onTestFinished(async () => {
    await planlock.end();
    await Promise.all([github.stop(), states.stop()]);
    await rm(directory, { recursive: true, force: true });
  });
  github.webhookUrls = [`http://127.0.0.1:${port}/api/github/webhooks`];

  await planlock.start();
  const e = await newRepository({ github, states });
  const pull = await e.open(e.stack("a", value("x", 1)));
  await approved(pull);
  expect(await planlock.end("SIGINT")).toBe(0);
  await planlock.start();
  expect(await command(pull, "author", "/apply")).toContain("Applied 1 stack");
  expect(planlock.output).not.toMatch(/noeviction|appendonly|appendfsync|requirepass/);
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
  const env = { ...inherited, REDIS_URL: "redis://127.0.0.1:1", PLANLOCK_CONFIG: "/nowhere" };
  const { stdout, stderr } = await execa(process.execPath, [CLI, "demo"], { env, extendEnv: false });
  expect(stdout).toMatch(
    /Over `max_destroy`[^]*Refused[^]*awaiting approval[^]*Applied 1 stack[^]*Merged[^]*It went as it should/,
  );
  expect(stderr).toBe("");
});
