import { createHash } from "node:crypto";
import { once } from "node:events";
import { copyFile, readdir, readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { findDatabase } from "../../../src/config/environment/database-address.ts";
import { freePort, servesData } from "../../../src/toolchain/redis-probes.ts";
import { PROGRAMS } from "../../../src/toolchain/tools.ts";
import { CAPABILITIES } from "../../../worker/sandbox/user.ts";
import { scratch, writeProgram } from "../../toolchain/scratch.ts";

const dockerfile = (await readFile("Dockerfile", "utf8")).replaceAll("\\\n", "");
const defaults = Object.fromEntries([...dockerfile.matchAll(/^ARG (\w+)=(.*)$/gm)].map((match) => match.slice(1)));
const compose = parse(await readFile("compose.yaml", "utf8"), { merge: true });

const sha256 = (content: string | Buffer) => createHash("sha256").update(content).digest("hex");

/** Runs the Dockerfile's own download command against a local server that has the releases for `arch`. */
async function download(arch: string, buildArguments: Record<string, string> = {}) {
  const cwd = await scratch();
  const release = await scratch();
  await writeProgram(join(release, "tofu"), `echo tofu for ${arch}`);
  await writeProgram(join(release, "terragrunt"), `echo terragrunt for ${arch}`);
  await execa("git", ["init"], { cwd: release });
  await execa("git", ["add", "."], { cwd: release });
  const tree = await execa("git", ["write-tree"], { cwd: release });
  await execa("git", ["archive", "--output=tofu.zip", tree.stdout], { cwd: release });
  const [tofu, terragrunt] = [await readFile(join(release, "tofu.zip")), await readFile(join(release, "terragrunt"))];
  const { OPENTOFU_VERSION: version, TERRAGRUNT_VERSION } = defaults;
  const assets = new Map([
    [`/opentofu/opentofu/releases/download/v${version}/tofu_${version}_linux_${arch}.zip`, tofu],
    [`/gruntwork-io/terragrunt/releases/download/v${TERRAGRUNT_VERSION}/terragrunt_linux_${arch}`, terragrunt],
  ]);
  const server = createServer(({ url = "" }, response) =>
    response.writeHead(assets.has(url) ? 200 : 404).end(assets.get(url)),
  );
  const port = await freePort();
  onTestFinished(() => void server.close());
  await once(server.listen(port, "127.0.0.1"), "listening");

  await copyFile("scripts/download.mjs", join(cwd, "download.mjs"));
  const env = {
    ...defaults,
    TARGETARCH: arch,
    RELEASES: `http://127.0.0.1:${port}`,
    [`OPENTOFU_SHA256_${arch.toUpperCase()}`]: sha256(tofu),
    [`TERRAGRUNT_SHA256_${arch.toUpperCase()}`]: sha256(terragrunt),
    ...buildArguments,
  };
  const command = /^RUN (.*download\.mjs.*)$/m.exec(dockerfile)![1]!;
  const { failed, stderr } = await execa("sh", ["-c", command], { cwd, env, reject: false });
  return { failed, stderr, bin: join(cwd, "bin") };
}

test.each(["amd64", "arm64"])("the image gets both programs for %s", async (arch) => {
  const { failed, stderr, bin } = await download(arch);
  expect({ failed, stderr }).toEqual({ failed: false, stderr: "" });
  for (const name of ["tofu", "terragrunt"]) expect((await execa(join(bin, name))).stdout).toBe(`${name} for ${arch}`);
});

test.each([
  [{ OPENTOFU_SHA256_AMD64: sha256("other") }, "has the checksum"],
  [{ TERRAGRUNT_SHA256_AMD64: sha256("other") }, "has the checksum"],
  [{ OPENTOFU_SHA256_AMD64: "" }, "No SHA-256 checksum"],
  [{ OPENTOFU_VERSION: "0.0.0" }, "answered 404"],
  [{ TARGETARCH: "s390x" }, "not s390x"],
])("the build fails with %j", async (buildArguments, reason) => {
  const { failed, stderr, bin } = await download("amd64", buildArguments);
  expect({ failed, stderr }).toEqual({ failed: true, stderr: expect.stringContaining(reason) });
  expect(await readdir(bin).catch(() => [])).toEqual([]);
});

test("the image has the OpenTofu that the demo and the tests install", () => {
  expect(PROGRAMS.tofu.condaSpec).toBe(`opentofu==${defaults.OPENTOFU_VERSION}`);
});

test("compose gives the App's secrets and the key to the server alone", () => {
  const { server, ...others } = compose.services;
  expect(server.secrets).toEqual(["app-key"]);
  expect(JSON.stringify(others)).not.toMatch(/app-key|PRIVATE_KEY|WEBHOOK_SECRET|PLANLOCK_KEY|env_file/);
  expect(server.environment).toHaveProperty("PLANLOCK_KEY");
  expect(others.worker.environment).toHaveProperty("PLANLOCK_WORKER_TOKEN");
});

test("compose passes the token for /metrics to the server alone, as its host cannot scrape without one", () => {
  const { server, ...others } = compose.services;
  expect(server.environment.PLANLOCK_METRICS_TOKEN).toBe("${PLANLOCK_METRICS_TOKEN:-}");
  expect(JSON.stringify(others)).not.toContain("METRICS_TOKEN");
});

test("compose gives the database a volume and a password, and the worker no way to it", () => {
  const { server, postgres, ...others } = compose.services;
  expect(JSON.stringify(others)).not.toMatch(/postgres|database|PGPASS/i);
  expect([postgres.networks, postgres.ports, server.networks]).toEqual([
    ["database"],
    undefined,
    ["default", "database"],
  ]);
  expect(Object.keys(compose.volumes)).toContain(postgres.volumes[0].split(":")[0]);
  const filled = (text: string) => text.replace(/\$\{POSTGRES_PASSWORD[^}]*\}/, "a/b@c");
  const { POSTGRES_USER: user, POSTGRES_DB: database, POSTGRES_PASSWORD } = postgres.environment;
  expect(findDatabase({ DATABASE_URL: filled(server.environment.DATABASE_URL) })).toMatchObject({
    value: { host: "postgres", user, database, password: filled(POSTGRES_PASSWORD) },
  });
});

test("the image's build proves that the embedded database loads", async () => {
  const command = /^RUN (node .*sqlite.*)$/m.exec(dockerfile)![1]!;
  const run = async (cwd: string) => (await execa("sh", ["-c", command], { cwd, reject: false })).exitCode;
  expect([await run("."), await run(await scratch())]).toEqual([0, 1]);
});

test("compose runs only the worker as root, and gives both programs the operator's file", () => {
  const { server, worker } = compose.services;
  expect([server.user, server.cap_add, worker.user]).toEqual([undefined, undefined, "0:0"]);
  expect(dockerfile).toMatch(/^USER 1000:1000$/m);
  expect(worker.cap_add).toEqual(Object.keys(CAPABILITIES));
  for (const { environment, volumes } of [server, worker]) {
    expect(volumes[0]).toMatchObject({ target: environment.PLANLOCK_CONFIG, read_only: true });
  }
});

test("compose's Redis starts with its password, on the append-only file of an earlier release", async () => {
  const port = await freePort();
  const redis = execa("redis-server", ["-", "--port", String(port), "--bind", "127.0.0.1"], {
    cwd: await scratch(),
    input: compose.configs.redis.content.replace("${REDIS_PASSWORD}", "chosen"),
    reject: false,
  });
  onTestFinished(async () => {
    redis.kill("SIGKILL");
    await redis;
  });
  await expect.poll(() => servesData(port, "chosen"), { timeout: 60_000 }).toBe(true);
  const { stdout } = await execa("redis-cli", ["-p", String(port)], {
    env: { REDISCLI_AUTH: "chosen" },
    input: "CONFIG GET appendonly\nCONFIG GET maxmemory-policy\n",
  });
  expect(stdout.split("\n").join(" ")).toBe("appendonly yes maxmemory-policy noeviction");
  expect([compose.name, compose.services.redis.volumes]).toEqual(["planlock", ["redis-data:/data"]]);
});
