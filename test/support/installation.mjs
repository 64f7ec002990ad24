import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { execa } from "execa";
import { Redis } from "ioredis";
import { newWorkerToken } from "../../dist/src/config/environment/worker-token.js";
import { appGrants } from "../../dist/src/config/manifest.js";
import { startStandIn } from "../../dist/test/support/github/stand-in.js";
import { startStateServer } from "../../dist/src/demo/state-server.js";
import { poolsWithoutWorker } from "../../dist/src/protocol/queue/pools.js";
import { migrate } from "../../dist/src/server/database/migrate.js";
import { openStore } from "../../dist/src/server/store/store.js";
import { addToken } from "../../dist/src/server/worker-tokens/token-rows.js";
import { startPrivateRedis } from "../../dist/src/toolchain/private-redis.js";
import { connect, dropTables, emptyDatabase } from "./databases.mjs";

export const CLI = fileURLToPath(new URL("../../dist/src/cli/main.js", import.meta.url));
/** Optimizing the WebAssembly of `fetch` never pays in a process that lives for seconds. */
const COMMAND = ["--liftoff-only", CLI];

export async function until(what, look, timeoutMs = 60_000) {
  for (const deadline = Date.now() + timeoutMs; ; await sleep(25)) {
    const seen = await look();
    if (seen) return seen;
    if (Date.now() > deadline) throw new Error(`Gave up waiting until ${typeof what === "function" ? what() : what}`);
  }
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** One `planlock` process, which can be ended and started again with the same settings. */
export class Program {
  output = "";
  #child;

  constructor(args, env, readyLine, command = COMMAND) {
    Object.assign(this, { args, env, readyLine, command });
  }

  get pid() {
    return this.#child?.pid;
  }

  get running() {
    return this.#child !== undefined && this.#child.exitCode === null && this.#child.signalCode === null;
  }

  async start() {
    const from = this.output.length;
    this.#child = spawn(process.execPath, [...this.command, ...this.args], {
      env: this.env,
      stdio: ["ignore", "pipe", "pipe"],
    });
    for (const stream of [this.#child.stdout, this.#child.stderr]) stream.on("data", (chunk) => (this.output += chunk));
    await until(`planlock ${this.args[0]} is ready`, () => this.output.includes(this.readyLine, from) || !this.running);
    if (!this.running) throw new Error(`planlock ${this.args[0]} ended:\n${this.output.slice(from)}`);
    return this;
  }

  /** Resolves to the exit code. */
  async end(signal = "SIGTERM") {
    if (this.running) {
      const exited = once(this.#child, "exit");
      this.#child.kill(signal);
      await exited;
    }
    return this.#child.exitCode;
  }

  signal(name) {
    this.#child.kill(name);
  }
}

/**
 * Real server and worker processes on a real database and Redis, with the GitHub stand-in and an HTTP state backend.
 * `database` is a kind that `emptyDatabase` takes.
 */
export async function install({
  servers = 1,
  workers = 1,
  concurrency = 2,
  rateLimits = false,
  env = {},
  operator = {},
  console: withConsole = false,
  command = COMMAND,
  database: kind = servers > 1 ? "postgres" : (process.env.PLANLOCK_TEST_DATABASE ?? "embedded"),
} = {}) {
  const directory = await mkdtemp(join(tmpdir(), "planlock-test-"));
  let redisServer = await startPrivateRedis({ directory: join(directory, "redis") });
  const stored = await emptyDatabase(kind);
  const database = await connect(stored.url);
  const github = await startStandIn({ directory: join(directory, "github"), ...appGrants(), rateLimits });
  const states = await startStateServer();
  const redis = new Redis(redisServer.url, { maxRetriesPerRequest: null }).on("error", () => {});
  const operatorFile = join(directory, "operator.yml");
  const sandbox = process.platform === "linux" ? "auto" : "none";
  await writeFile(
    operatorFile,
    JSON.stringify({ sandbox, provider_mirror: process.env.PLANLOCK_TEST_MIRROR, ...operator }),
  );

  const ports = [];
  while (ports.length < servers) ports.push(await freePort());
  const urls = ports.map((port) => `http://127.0.0.1:${port}`);
  const shared = {
    PATH: process.env.PATH,
    NODE_OPTIONS: process.env.NODE_OPTIONS,
    REDIS_URL: redisServer.url,
    PLANLOCK_KEY: randomBytes(32).toString("hex"),
    PLANLOCK_URL: urls[0],
    PLANLOCK_CONFIG: operatorFile,
    ...env,
  };
  const oauth = withConsole ? github.oauthEnvironment : {};
  github.callbackUrls = [`${shared.PLANLOCK_URL}/auth/callback`];
  github.webhookUrls = urls.map((url) => `${url}/api/github/webhooks`);

  async function serversReady() {
    for (const url of urls) await until("the server is ready", async () => (await fetch(`${url}/readyz`)).ok);
  }

  /** Not through `planlock worker-token`, so that a worker can start together with its server. */
  async function newToken(pool = "default") {
    const token = newWorkerToken(pool);
    await migrate(installation.database);
    await addToken(installation.database, token, Date.now());
    return token.text;
  }

  const installation = {
    directory,
    github,
    states,
    redis,
    database,
    databaseUrl: stored.url,
    /** Only with `own-postgres`. */
    postgres: stored.cluster,
    store: openStore(
      database,
      shared.PLANLOCK_KEY.split(",").map((key) => Buffer.from(key, "hex")),
      30_000,
    ),
    urls,
    shared,
    servers: ports.map(
      (port) =>
        new Program(
          ["server"],
          {
            ...shared,
            ...github.environment,
            ...oauth,
            DATABASE_URL: stored.url,
            HOST: "127.0.0.1",
            PORT: String(port),
          },
          "is listening",
          command,
        ),
    ),
    workers: [],
    newToken,
    /** It gets a token of its own for its pool, unless `overrides` names the variable. */
    async addWorker(overrides = {}, args = []) {
      const pool = args.includes("--pool") ? args[args.indexOf("--pool") + 1] : undefined;
      const token = "PLANLOCK_WORKER_TOKEN" in overrides ? undefined : await newToken(pool);
      const index = installation.workers.length;
      const own = {
        PLANLOCK_URL: urls[index % servers],
        PLANLOCK_DATA_DIR: join(directory, `worker-${index}`),
        PLANLOCK_WORKER_TOKEN: token,
        PLANLOCK_KEY: undefined,
        ...overrides,
      };
      const worker = new Program(
        ["worker", "--concurrency", String(concurrency), ...args],
        { ...shared, ...own },
        "is taking runs",
        command,
      );
      installation.workers.push(worker);
      return worker.start();
    },
    cli: (args, overrides = {}) =>
      execa(process.execPath, [...COMMAND, ...args], {
        env: { ...shared, ...overrides },
        extendEnv: false,
        reject: false,
      }),
    /** Stops the servers, and starts them again on a database without a table, as after the loss of its disk. */
    async loseDatabase(meanwhile = async () => {}) {
      await Promise.all(installation.servers.map((server) => server.end("SIGKILL")));
      await dropTables(database);
      await meanwhile();
      await Promise.all(installation.servers.map((server) => server.start()));
      await serversReady();
    },
    serversReady,
    redisPid: () => redisServer.pid,
    killRedis: () => process.kill(redisServer.pid, "SIGKILL"),
    signalRedis: (signal) => process.kill(redisServer.pid, signal),
    async restartRedis() {
      await redisServer.stop();
      redisServer = await startPrivateRedis({ directory: join(directory, "redis"), port: redisServer.port });
    },
    output: () => [...installation.servers, ...installation.workers].map((program) => program.output).join(""),
    async stop() {
      await Promise.all([...installation.workers, ...installation.servers].map((program) => program.end("SIGKILL")));
      redis.disconnect();
      await Promise.all([github.stop(), states.stop(), redisServer.stop(), database.close().then(stored.remove)]);
      await rm(directory, { recursive: true, force: true, maxRetries: 5 });
    },
  };
  const tokens = [];
  while (tokens.length < workers) tokens.push(await newToken());
  await Promise.all([
    ...installation.servers.map((server) => server.start()),
    ...tokens.map((token) => installation.addWorker({ PLANLOCK_WORKER_TOKEN: token })),
  ]);
  await serversReady();
  // A worker that was up before its server counts only from its next greeting, and until then comments say so.
  const isServed = async () => (await poolsWithoutWorker(redis, ["default"])).length === 0;
  if (servers > 0 && workers > 0) await until("the pool has a worker", isServed);
  return installation;
}
