import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import { type SshSource, tidyRepositoryPath } from "../../src/config/operator/ssh-fields.ts";
import type { Checked, Problem } from "../../src/domain/text/problem.ts";
import { code, shorten } from "../../src/domain/text/text.ts";
import { isSame, listenOnLoopback } from "../network/loopback.ts";
import { type Rewrite, sshSpellings } from "./url-rewrites.ts";

const MAX_FETCHES_AT_ONCE = 8;
const FETCH_MS = 15 * 60_000;
const MAX_REQUEST_BYTES = 4096;

/** Only this key and these host keys count, whatever the worker's account has. */
const OPTIONS = [
  ["BatchMode=yes", "PreferredAuthentications=publickey", "IdentitiesOnly=yes", "IdentityAgent=none"],
  ["StrictHostKeyChecking=yes", "GlobalKnownHostsFile=/dev/null", "UpdateHostKeys=no", "LogLevel=ERROR"],
  ["ConnectTimeout=30", "ServerAliveInterval=20", "SendEnv=GIT_PROTOCOL"],
].flatMap((options) => options.flatMap((option) => ["-o", option]));

/** The host gives the path to a shell, so it holds nothing that one would read. */
const REQUEST = /^git-upload-pack \/(\w+)\/(\d+)\/(url|scp)\/([\w.~/][\w.~@+=,/-]*)\0/;

export interface DeployKey {
  key: string;
  knownHosts: string;
}

export interface SshRelayOptions {
  sources: readonly SshSource[];
  /** Asked only for a source that a run fetches from. */
  keyFor(source: SshSource): Promise<Checked<DeployKey>>;
  /** Where the key lies while ssh runs. No sandbox can enter it. */
  directory: string;
  /** The worker's `PATH`. */
  path: string;
}

export interface SshRelay {
  port: number;
  rewrites: Rewrite[];
  /** To redact. */
  secrets: string[];
  /** Why fetches failed. It throws what `keyFor` threw. */
  problems(): Problem[];
  close(): Promise<void>;
}

function accountOf({ user, host, port }: SshSource): string {
  return `${user}@${host}${port === 22 ? "" : `:${port}`}`;
}

/** The first packet of git's own protocol, after which git waits for the server. */
async function readRequest(socket: Socket, signal: AbortSignal): Promise<string | undefined> {
  let text = "";
  for (;;) {
    const chunk: unknown = socket.read();
    if (!Buffer.isBuffer(chunk)) {
      if (socket.readableEnded) return undefined;
      await once(socket, "readable", { signal });
      continue;
    }
    text += chunk.toString("latin1");
    if (text.length < 4) continue;
    const length = /^[0-9a-f]{4}/.test(text) ? Number.parseInt(text.slice(0, 4), 16) : Infinity;
    if (length > MAX_REQUEST_BYTES) return undefined;
    if (text.length >= length) return text.slice(4, length);
  }
}

function refuse(socket: Socket, message: string): void {
  const line = `ERR Planlock: ${shorten(message, 1000)}\n`;
  socket.end((Buffer.byteLength(line) + 4).toString(16).padStart(4, "0") + line);
  socket.resume();
}

/** ssh cannot read a key with CRLF, or without a last newline, which is how a variable or Vault often holds one. */
function asFile(text: string): string {
  return `${text.trim().replaceAll("\r\n", "\n")}\n`;
}

/** Joins the socket to `git-upload-pack` on the host. Gives what ssh said, if it failed before the host answered. */
async function runSsh(
  { source, path, version2 }: { source: SshSource; path: string; version2: boolean },
  { key, knownHosts }: DeployKey,
  socket: Socket,
  options: SshRelayOptions,
  signal: AbortSignal,
): Promise<string | undefined> {
  const directory = await mkdtemp(join(options.directory, "ssh-"));
  try {
    await writeFile(join(directory, "key"), asFile(key), { mode: 0o600 });
    await writeFile(join(directory, "known_hosts"), asFile(knownHosts), { mode: 0o600 });
    const files = ["-F", "/dev/null", "-i", "key", "-o", "UserKnownHostsFile=known_hosts"];
    const target = ["-T", "-p", String(source.port), "-l", source.user, "--", source.host];
    const env = { PATH: options.path, ...(version2 && { GIT_PROTOCOL: "version=2" }) };
    const args = [...files, ...OPTIONS, ...target, `git-upload-pack '${path}'`];
    const ssh = spawn("ssh", args, { cwd: directory, env, signal, killSignal: "SIGKILL" });
    let [said, answered] = ["", false];
    ssh.stderr.on("data", (chunk: Buffer) => (said = (said + chunk.toString()).slice(-2000)));
    ssh.stdout.once("data", () => (answered = true)).pipe(socket, { end: false });
    socket.pipe(ssh.stdin.on("error", () => {}));
    ssh.on("error", () => (said = ssh.pid === undefined ? "ssh is not installed on the worker" : said));
    await new Promise((resolve) => ssh.once("close", resolve));
    const lines = said.trim().split(/\s*\n\s*/);
    return answered ? undefined : lines.slice(-2).join(" ");
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}

/**
 * Lets git fetch over SSH without ever holding the key: it speaks `git://` to the relay, and the worker runs ssh. That
 * also works for a run's user that has no account. The host comes from the operator's list, never from the request.
 */
export async function startSshRelay(options: SshRelayOptions): Promise<SshRelay> {
  const secret = randomBytes(24).toString("hex");
  const accounts = [...new Set(options.sources.map(accountOf))];
  const problems = new Map<string, Problem>();
  const faults: unknown[] = [];
  const serving = new Map<Socket, Promise<void>>();
  let fetches = 0;

  function fail(socket: Socket, problem: Problem): void {
    if (problems.size < 10) problems.set(problem.summary, problem);
    refuse(socket, `${problem.summary} ${problem.remedy}`);
  }

  async function serve(socket: Socket, signal: AbortSignal): Promise<void> {
    const request = (await readRequest(socket, signal)) ?? "";
    const [, given = "", index, form, rest = ""] = REQUEST.exec(request) ?? [];
    const account = accounts[Number(index)];
    if (!isSame(given, secret) || account === undefined || rest.split("/").includes(".."))
      return refuse(socket, "only fetches of plainly named repositories are served.");
    const name = `${tidyRepositoryPath(rest)}/`;
    const [source] = options.sources
      .filter((each) => accountOf(each) === account && (each.path === "" || name.startsWith(`${each.path}/`)))
      .toSorted((a, b) => b.path.length - a.path.length);
    const address = code(shorten(`ssh://${account}/${rest}`, 200));
    if (source === undefined) {
      const remedy = "Ask the operator to add one under `ssh`.";
      return fail(socket, { summary: `No deploy key for ${address} is granted to this stack.`, remedy });
    }
    if (fetches >= MAX_FETCHES_AT_ONCE) return refuse(socket, "too many fetches at once.");
    fetches += 1;
    try {
      const key = await options.keyFor(source);
      if (!key.ok) return key.problems.slice(0, 1).forEach((problem) => fail(socket, problem));
      const path = form === "scp" || rest.startsWith("~") ? rest : `/${rest}`;
      const version2 = request.includes("\0version=2\0");
      const said = await runSsh({ source, path, version2 }, key.value, socket, options, signal);
      if (said === undefined) return void socket.end().resume();
      fail(socket, {
        summary: `${address} could not be fetched: ${code(shorten(said || "ssh gave no reason", 300))}.`,
        remedy: `Check the address. Ask the operator whether the key ${code(source.key)} may read it and has no passphrase, and whether ${code(source.knownHosts)} holds the host's key.`,
      });
    } finally {
      fetches -= 1;
    }
  }

  const server = createServer({ allowHalfOpen: true }, (socket) => {
    const ended = new AbortController();
    const deadline = setTimeout(() => socket.destroy(), FETCH_MS);
    const closed = new Promise((resolve) => socket.on("error", () => {}).once("close", resolve)).then(() => {
      clearTimeout(deadline);
      ended.abort();
    });
    const served = serve(socket, ended.signal).catch((fault: unknown) => {
      if (!socket.destroyed) faults.push(fault);
      socket.destroy();
    });
    const finished = Promise.all([served, closed]).then(() => void serving.delete(socket));
    serving.set(socket, finished);
  });
  const relay = `git://${await listenOnLoopback(server)}/${secret}`;

  return {
    port: Number(new URL(relay).port),
    rewrites: options.sources.flatMap((source) => {
      const { urls, scp } = sshSpellings(source);
      const start = `${relay}/${accounts.indexOf(accountOf(source))}`;
      const rewrite =
        (form: string) =>
        (from: string): Rewrite => [from + source.path, `${start}/${form}/${source.path}`];
      return [...urls.map(rewrite("url")), ...scp.map(rewrite("scp"))];
    }),
    secrets: [secret],
    problems() {
      if (faults.length > 0) throw faults[0];
      return [...problems.values()];
    },
    async close() {
      server.close();
      for (const socket of serving.keys()) socket.destroy();
      await Promise.all(serving.values());
    },
  };
}
