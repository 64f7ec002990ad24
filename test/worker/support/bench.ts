import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { execa, type ResultPromise } from "execa";
import { pino } from "pino";
import { expect, onTestFinished, vi } from "vitest";
import type { WorkerSettings } from "../../../src/config/environment/environment.ts";
import type { Keyring } from "../../../src/config/environment/keyring.ts";
import { startStateServer } from "../../../src/demo/state-server.ts";
import type { Outcome } from "../../../src/domain/runs/outcome.ts";
import type { Settings, Stack } from "../../../src/domain/stacks/stack.ts";
import { Artifacts } from "../../../src/protocol/artifacts/artifacts.ts";
import { connectRedis } from "../../../src/protocol/queue/connection.ts";
import type { Job } from "../../../src/protocol/runs/messages.ts";
import { DatabaseBlobs } from "../../../src/server/blobs/database-blobs.ts";
import { RunQueue } from "../../../src/server/queue/runs.ts";
import { startPrivateRedis } from "../../../src/toolchain/private-redis.ts";
import { type RunningWorker, startWorker } from "../../../worker/worker.ts";
import { testDatabase } from "../../support/databases.mjs";
import { sampleStack } from "../../support/samples.ts";
import { type ServedRun, startProtocolServer } from "./protocol-server.ts";

export const BINARIES = ["tofu", "terraform"];
export const HTTP_BACKEND = 'terraform {\n  backend "http" {}\n}\n';
export const TOKEN = "ghs_CANARY_TOKEN";

export const SETTINGS: Settings = {
  binary: "tofu",
  workspace: null,
  backend: {},
  vars: {},
  varFiles: [],
  parallelism: null,
  timeoutMs: 100_000,
  env: {},
  planEnv: {},
  applyEnv: {},
  secretVars: {},
  requireLockFile: true,
  source: null,
};

export function eventually<T>(check: () => T | Promise<T>): Promise<T> {
  return vi.waitFor(check, { timeout: 90_000, interval: 25 });
}

export async function scratch(): Promise<string> {
  const directory = await mkdtemp(join(tmpdir(), "worker-test-"));
  onTestFinished(() => rm(directory, { recursive: true, force: true }));
  return directory;
}

export async function writeFiles(root: string, files: Record<string, string>): Promise<void> {
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(root, path)), { recursive: true });
    await writeFile(join(root, path), text);
  }
}

/** A zombie counts as gone: reaping it is up to the machine's init. */
export async function isAlive(pid: number): Promise<boolean> {
  try {
    process.kill(pid, 0);
  } catch {
    return false;
  }
  return !/\) Z /.test(await readFile(`/proc/${pid}/stat`, "utf8").catch(() => ""));
}

const WORKER_PROGRAM = `
  import { pino } from "pino";
  import { workerSettings } from "./dist/src/config/environment/environment.js";
  import { startWorker } from "./dist/worker/worker.js";
  process.chdir(process.env.WORKER_CWD);
  const worker = await startWorker(workerSettings(process.env).value, { concurrency: Number(process.env.WORKER_CONCURRENCY), log: pino() });
  process.on("SIGTERM", () => worker.drain());
`;

export type Bench = Awaited<ReturnType<typeof startBench>>;

/** Real Redis, database, git and state backend around a worker, with a scripted server. It ends with the test. */
export async function startBench() {
  const root = await scratch();
  const keys: Keyring = [randomBytes(32)];
  const repository = join(root, "repository");
  const git = (...args: string[]) =>
    execa("git", ["-c", "user.name=author", "-c", "user.email=author@example.com", ...args], {
      cwd: repository,
      env: { GIT_CONFIG_GLOBAL: "/dev/null" },
    });
  await mkdir(repository);
  await git("init", "--quiet");

  let redisServer = await startPrivateRedis({ directory: join(root, "redis") });
  const redis = connectRedis(redisServer.url, pino({ enabled: false }));
  const queue = new RunQueue(redis);
  const states = await startStateServer();
  const remote = { id: 7, owner: "acme", name: "infra", cloneUrl: `file://${repository}`, token: TOKEN };
  const { database, remove: removeDatabase } = await testDatabase("embedded");
  const blobs = new DatabaseBlobs(database);
  const server = await startProtocolServer(remote, keys, database, redis);
  const operatorFile = join(root, "operator.yml");
  // Most tests watch a run through files outside its directory. Those in sandbox/ choose a sandbox.
  const configure = (operator: object = {}) => {
    const defaults = { sandbox: "none", provider_mirror: process.env.PLANLOCK_TEST_MIRROR };
    return writeFile(operatorFile, JSON.stringify({ ...defaults, ...operator }), { mode: 0o600 });
  };
  await configure();
  const processLog: string[] = [];
  const workers: RunningWorker[] = [];
  const processes: ResultPromise[] = [];

  onTestFinished(async () => {
    for (const child of processes) child.kill("SIGKILL");
    for (const worker of workers) worker.interrupt();
    await Promise.all(workers.map((worker) => worker.drain()));
    await queue.close();
    redis.disconnect();
    await Promise.all([server.stop(), states.stop(), redisServer.stop()]);
    await removeDatabase();
  });

  const settings = (name: string, pool?: string): WorkerSettings => ({
    token: server.newToken(pool),
    redisUrl: redisServer.url,
    serverUrl: server.url,
    dataDir: join(root, name),
    operatorFile,
    leaseMs: 1000,
  });

  async function offer(job: Job, script: Partial<ServedRun> = {}): Promise<ServedRun> {
    const run = server.serve(job, script);
    const pool = job.kind === "discover" ? "default" : job.stack.rules.pools[job.kind === "apply" ? "apply" : "plan"];
    await queue.offer([{ ticket: { v: 1, subject: "7/1", runId: run.id }, pool, priority: 1 }]);
    return run;
  }

  async function outcomeOf(run: ServedRun): Promise<Outcome> {
    await eventually(() => expect(run.outcomes).not.toEqual([]));
    return run.outcomes[0]!;
  }

  return {
    root,
    /** The server's. */
    keys,
    operatorFile,
    configure,
    redis,
    states,
    server,
    remote,
    processLog,
    settings,
    offer,
    outcomeOf,
    blobs,
    /** The rows of `blobs` of one kind. */
    stored: (kind: string) => database.sql.selectFrom("blobs").selectAll().where("kind", "=", kind).execute(),
    artifacts: new Artifacts(blobs, redis, keys),
    stopRedis: () => redisServer.stop(),
    async startRedis() {
      redisServer = await startPrivateRedis({ directory: join(root, "redis"), port: redisServer.port });
      await eventually(() => redis.ping());
    },
    async worker(name = "worker", overrides: Partial<WorkerSettings> = {}, pool?: string) {
      const log = pino({ level: "debug" }, { write: (line) => void processLog.push(line) });
      const worker = await startWorker({ ...settings(name, pool), ...overrides }, { concurrency: 2, log, pool });
      workers.push(worker);
      return worker;
    },
    /** The built worker, in a process of its own. */
    workerProcess(name = "worker", environment: Record<string, string> = {}, launcher: string[] = []) {
      const [file, ...args] = [...launcher, process.execPath, "--input-type=module", "--eval", WORKER_PROGRAM];
      const child = execa(file!, args, {
        cwd: join(import.meta.dirname, "../../.."),
        reject: false,
        forceKillAfterDelay: false,
        env: {
          REDIS_URL: redisServer.url,
          PLANLOCK_WORKER_TOKEN: server.newToken().text,
          PLANLOCK_URL: server.url,
          PLANLOCK_DATA_DIR: join(root, name),
          PLANLOCK_LEASE_SECONDS: "1",
          PLANLOCK_CONFIG: operatorFile,
          WORKER_CWD: root,
          WORKER_CONCURRENCY: "1",
          ...environment,
        },
      });
      processes.push(child);
      let said = "";
      for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (said += String(chunk)));
      async function ready(): Promise<void> {
        await eventually(() => expect(said.includes("is taking runs") || child.exitCode !== null).toBe(true));
        if (child.exitCode !== null) throw new Error(`This machine cannot run the worker as the test needs:\n${said}`);
      }
      return { child, ready, said: () => said };
    },
    /** Commits the files, and describes the stack in `app`, whose state is "app" on the state server. */
    async stack(files: Record<string, string>, overrides: Partial<Settings> = {}): Promise<Stack> {
      await writeFiles(repository, files);
      await git("add", "--all");
      await git("commit", "--quiet", "--allow-empty", "--message=Change");
      const { stdout: sha } = await git("rev-parse", "HEAD");
      const address = states.address("app");
      const stack = sampleStack("app", 0, {
        state: "0123456789abcdef",
        digest: sha,
        reason: "it changed",
        code: { rules: sha, base: sha, head: null },
        settings: { ...SETTINGS, backend: { address, lock_address: address, unlock_address: address }, ...overrides },
      });
      return { ...stack, rules: { ...stack.rules, planTtlMs: 60_000 } };
    },
    /** Plans, and gives the job that applies the plan. */
    async planned(stack: Stack): Promise<Extract<Job, { kind: "apply" }>> {
      const run = await offer({ kind: "plan", stack, preview: false, given: {} });
      const outcome = await outcomeOf(run);
      if (outcome.kind !== "planned") throw new Error(JSON.stringify(outcome));
      const { bundleDigest, binaryVersion, engine, counts } = outcome.summary;
      return {
        kind: "apply",
        stack,
        given: {},
        planId: run.id,
        bundleDigest: bundleDigest!,
        binaryVersion,
        engine,
        counts,
      };
    },
    run: async (job: Job, script: Partial<ServedRun> = {}) => outcomeOf(await offer(job, script)),
    /** A stack whose apply creates one resource, then waits in a second until `open` is called. */
    gate() {
      const wait = `sleep 300 >/dev/null 2>&1 & echo $PPID $$ $! $PWD > ${root}/draft; mv ${root}/draft ${root}/reached; until [ -e ${root}/open ]; do sleep 0.05; done`;
      return {
        files: {
          "app/main.tf": `${HTTP_BACKEND}
            resource "terraform_data" "first" {}
            resource "terraform_data" "second" {
              depends_on = [terraform_data.first]
              provisioner "local-exec" { command = "${wait}" }
            }`,
        },
        open: () => writeFile(join(root, "open"), ""),
        async reached() {
          await eventually(() => expect(existsSync(join(root, "reached"))).toBe(true));
          const words = (await readFile(join(root, "reached"), "utf8")).trim().split(" ");
          return { pids: words.slice(0, 3).map(Number), directory: join(words[3]!, "../../..") };
        },
      };
    },
  };
}
