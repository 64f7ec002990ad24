import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdir, readFile, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { lock } from "proper-lockfile";
import { code, messageOf } from "../domain/text/text.ts";
import { acceptsConnections, freePort, LOOPBACK, servesData } from "./redis-probes.ts";
import { readRecord, type RedisRecord, writeRecord } from "./redis-record.ts";

export interface PrivateRedisOptions {
  /** Holds the data and the password. It is created when missing. */
  directory: string;
  /** Default: a free one. */
  port?: number;
  /** Where to look for redis-server. Default: this process's PATH. */
  path?: string;
}

export interface PrivateRedis {
  url: string;
  port: number;
  pid: number;
  /** Resolves once the server has flushed its data and gone. It may be called again, or after a crash. */
  stop(): Promise<void>;
}

const WATCHDOG = fileURLToPath(new URL("redis-watchdog.js", import.meta.url));
const LOG = "redis.log";
const POLL_MS = 20;
const PREDECESSOR_MS = 2000;
const LOAD_MS = 600_000;
const STOP_MS = 30_000;

/** It holds no record, so need not sync each write. An earlier release's records are loaded from the append-only file. */
function configuration(port: number, password: string): string {
  return `bind ${LOOPBACK}
port ${port}
requirepass ${password}
appendonly yes
appendfsync everysec
maxmemory-policy noeviction
save ""
logfile ${LOG}
`;
}

function urlOf({ password, port }: Pick<RedisRecord, "password" | "port">): string {
  return `redis://:${password}@${LOOPBACK}:${port}`;
}

function running(child: ChildProcess): boolean {
  return child.exitCode === null && child.signalCode === null;
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** Process ids are reused, so the port must be open too. Redis closes it only after its last write. */
async function refuseSecondInstance(directory: string, { pid, port }: RedisRecord): Promise<void> {
  const deadline = Date.now() + PREDECESSOR_MS;
  while (exists(pid) && (await acceptsConnections(port))) {
    if (Date.now() > deadline) {
      throw new Error(
        `A Redis is already running on ${code(directory)}, as process ${pid}. ` +
          "Stop the Planlock that started it, or use another directory.",
      );
    }
    await sleep(POLL_MS);
  }
}

async function stop(server: ChildProcess): Promise<void> {
  if (!running(server)) return;
  const exited = once(server, "exit");
  const killTimer = setTimeout(() => server.kill("SIGKILL"), STOP_MS);
  server.kill("SIGTERM");
  server.kill("SIGCONT");
  await exited;
  clearTimeout(killTimer);
}

/** Both children get a process group of their own, so Ctrl-C reaches only the owner, which drains first. */
async function launch(directory: string, path: string | undefined): Promise<{ server: ChildProcess; pid: number }> {
  const stdio: ["pipe", "ignore", "ignore"] = ["pipe", "ignore", "ignore"];
  const server = spawn("redis-server", ["-"], { cwd: directory, env: { PATH: path }, detached: true, stdio });
  const { pid } = server;
  if (pid === undefined) {
    const [error]: unknown[] = await once(server, "error");
    throw new Error(`\`redis-server\` cannot be started (${messageOf(error)}). Install Redis 6.2 or later.`);
  }
  const watchdog = spawn(process.execPath, [WATCHDOG, String(pid)], { env: {}, detached: true, stdio });
  // A server that exits before it has read its configuration is reported from its exit.
  server.stdin.on("error", () => {});
  watchdog.once("error", () => server.kill("SIGTERM"));
  server.once("exit", () => watchdog.kill("SIGKILL"));
  server.unref();
  watchdog.unref();
  return { server, pid };
}

async function start(directory: string, options: PrivateRedisOptions): Promise<PrivateRedis> {
  const previous = await readRecord(directory);
  if (previous !== undefined) await refuseSecondInstance(directory, previous);
  const password = previous?.password ?? randomBytes(32).toString("hex");
  const port = await freePort(options.port);
  await rm(join(directory, LOG), { force: true });
  const { server, pid } = await launch(directory, options.path ?? process.env.PATH);
  try {
    // The server waits for its configuration, so it never touches the data without being on record.
    await writeRecord(directory, { version: 1, password, port, pid });
    server.stdin?.end(configuration(port, password));
    const deadline = Date.now() + LOAD_MS;
    while (!(await servesData(port, password))) {
      if (!running(server) || Date.now() > deadline) {
        const log = await readFile(join(directory, LOG), "utf8").catch(() => "It wrote no log.");
        throw new Error(`Redis did not start on ${code(directory)}:\n${log.trim().split("\n").slice(-4).join("\n")}`);
      }
      await sleep(POLL_MS);
    }
  } catch (error) {
    await stop(server);
    throw error;
  }
  return { url: urlOf({ password, port }), port, pid, stop: () => stop(server) };
}

/** The address of the one that runs on this directory, if any does. */
export async function privateRedisUrl(directory: string): Promise<string | undefined> {
  const record = await readRecord(directory);
  return record && exists(record.pid) ? urlOf(record) : undefined;
}

/**
 * A Redis on the loopback interface that ends with this process. A restart on the same directory and port
 * has the same address and data. Rejects when the directory or the port is in use.
 */
export async function startPrivateRedis(options: PrivateRedisOptions): Promise<PrivateRedis> {
  const directory = resolve(options.directory);
  await mkdir(directory, { recursive: true, mode: 0o700 });
  // Held only while starting: it keeps two starts from both finding the directory free.
  const release = await lock(directory, {
    lockfilePath: join(directory, "starting.lock"),
    retries: { retries: 300, factor: 1, minTimeout: 100 },
  });
  try {
    return await start(directory, options);
  } finally {
    await release();
  }
}
