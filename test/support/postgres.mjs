import { execFile, execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import pg from "pg";
import { freePort } from "../../dist/src/toolchain/redis-probes.js";

/** PostgreSQL refuses to run as root. In a user namespace it has another id, and can still read its own programs. */
function asUser(program, ...args) {
  return process.getuid() === 0
    ? ["unshare", ["--map-user=65534", "--map-group=65534", program, ...args]]
    : [program, args];
}

export async function query(url, text) {
  const client = new pg.Client(url).on("error", () => {});
  await client.connect();
  try {
    return (await client.query(text)).rows;
  } finally {
    await client.end();
  }
}

/** A new, empty database in the cluster that `clusterUrl` leads to. */
export async function createDatabase(clusterUrl) {
  const url = new URL(clusterUrl);
  const name = `planlock_${randomBytes(6).toString("hex")}`;
  await query(clusterUrl, `create database ${name}`);
  url.pathname = name;
  return { url: url.href, drop: () => query(clusterUrl, `drop database ${name} with (force)`) };
}

/** A cluster of its own on loopback, with a password. `directory` is for one on a file system that a test controls. */
export async function startPostgres({ directory: given, settings = {} } = {}) {
  const directory = given ?? (await mkdtemp(join(tmpdir(), "planlock-postgres-")));
  const [data, passwordFile] = [join(directory, "data"), join(directory, "password")];
  const [password, port] = [randomBytes(12).toString("hex"), await freePort()];
  await writeFile(passwordFile, password);
  const options = ["--no-sync", "--encoding=UTF8", "--locale=C", "--username=planlock", "--auth=scram-sha-256"];
  const [program, args] = asUser("initdb", ...options, `--pwfile=${passwordFile}`, data);
  await promisify(execFile)(program, args);
  const url = `postgres://planlock:${password}@127.0.0.1:${port}/postgres`;
  const all = { port, listen_addresses: "127.0.0.1", unix_socket_directories: "", max_connections: 300, ...settings };
  let child;

  const cluster = {
    url,
    port,
    output: "",
    get pid() {
      return child.pid;
    },
    /** The server and its sessions. */
    pids() {
      const listed = execFileSync("ps", ["-o", "pid=", "--ppid", String(child.pid)], { encoding: "utf8" });
      return [child.pid, ...listed.trim().split(/\s+/).map(Number)];
    },
    signal(name) {
      for (const pid of cluster.pids()) {
        try {
          process.kill(pid, name);
        } catch (error) {
          if (error.code !== "ESRCH") throw error;
        }
      }
    },
    async start() {
      for (const deadline = Date.now() + 60_000; ; await sleep(50)) {
        // It refuses to start until the last process of a killed one has gone.
        if (!isRunning()) {
          const flags = Object.entries(all).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
          child = spawn(...asUser("postgres", "-D", data, ...flags), { stdio: ["ignore", "ignore", "pipe"] });
          child.stderr.on("data", (chunk) => (cluster.output += chunk));
        }
        if (await query(url, "select 1").catch(() => false)) return;
        if (Date.now() > deadline) throw new Error(`PostgreSQL did not start:\n${cluster.output.slice(-2000)}`);
      }
    },
    /** As a crash does: nothing is flushed, and the next start replays the log. */
    async kill() {
      if (!isRunning()) return;
      const exited = once(child, "exit");
      cluster.signal("SIGKILL");
      await exited;
    },
    /** As for maintenance: it ends every session, and writes a checkpoint. */
    async shutDown() {
      const exited = once(child, "exit");
      child.kill("SIGINT");
      await exited;
    },
    async stop() {
      if (isRunning()) {
        const exited = once(child, "exit");
        cluster.signal("SIGCONT");
        child.kill("SIGQUIT");
        await exited;
      }
      await rm(given === undefined ? directory : data, { recursive: true, force: true, maxRetries: 5 });
    },
  };
  const isRunning = () => child !== undefined && child.exitCode === null && child.signalCode === null;
  await cluster.start();
  return cluster;
}

/** A simple query's message, as `pg` sends a commit. */
const COMMIT = Buffer.from("Q\0\0\0\vcommit\0");

/** Passes connections on to the database at `url`, and can cut one between a commit and its answer. */
export async function startRelay(url) {
  const [target, sockets, losses] = [new URL(url), new Set(), []];
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ port: Number(target.port), host: target.hostname, noDelay: true });
    let [loss, isCommitting] = [undefined, false];
    client.on("data", (bytes) => {
      loss ??= losses.find(({ text, happened }) => !happened && bytes.includes(text));
      isCommitting = bytes.equals(COMMIT);
      upstream.write(bytes);
    });
    upstream.on("data", (bytes) => {
      if (loss === undefined || !isCommitting) return client.write(bytes);
      loss.happened = true;
      return client.destroy();
    });
    for (const socket of [client, upstream]) {
      sockets.add(socket.on("error", () => {}));
      socket.on("close", () => {
        sockets.delete(socket);
        for (const each of [client, upstream]) each.destroy();
      });
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: Object.assign(new URL(url), { port: server.address().port }).href,
    /** For the next transaction that sends `text`. It is saved, and its client is told nothing. */
    loseCommitAnswer(text) {
      losses.push({ text, happened: false });
      return losses.at(-1);
    },
    stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
