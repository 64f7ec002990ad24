import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { existsSync, lstatSync, readdirSync, type Stats, statSync } from "node:fs";
import { mkdir, open } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { LRUCache } from "lru-cache";
import { endProcessesOf, listPids, ownerOf } from "../engines/processes.ts";
import { RUN_NAME, RUNS_ROOT } from "./run-paths.ts";

/** A gap between the ranges of Debian and systemd, and within the 65,536 ids that a rootless container has. */
const FIRST_UID = 60_800;
const UID_COUNT = 384;
const LOCKS = "/run/planlock";
const ACCOUNTS_MS = 10 * 60_000;

/** A uid, and the gid of the same number. If its worker dies, the run's directory keeps it from being leased again. */
export interface UidLease {
  uid: number;
  release(): Promise<void>;
}

/** The kernel holds the lock, so it does not outlast the worker. */
async function lockUid(uid: number): Promise<UidLease | undefined> {
  await mkdir(LOCKS, { recursive: true, mode: 0o700 });
  const file = await open(join(LOCKS, `${uid}.lock`), "w", 0o600);
  let locked = false;
  try {
    const [status] = await once(spawn("flock", ["-n", "0"], { stdio: [file.fd, "ignore", "ignore"] }), "exit");
    locked = status === 0;
    return locked ? { uid, release: () => file.close() } : undefined;
  } finally {
    if (!locked) await file.close();
  }
}

function isRunId(id: number): boolean {
  return id >= FIRST_UID && id < FIRST_UID + UID_COUNT;
}

/** The uid that a run's directory is open to. */
function runUidOf({ uid, gid, mode }: Stats): number | undefined {
  return uid === 0 && (mode & 0o010) !== 0 && isRunId(gid) ? gid : undefined;
}

export function hasDirectory(uid: number): boolean {
  const names = readdirSync(RUNS_ROOT).filter((name) => RUN_NAME.test(name));
  const found = names.map((name) => lstatSync(join(RUNS_ROOT, name), { throwIfNoEntry: false }));
  return found.some((directory) => directory !== undefined && runUidOf(directory) === uid);
}

function hasProcess(uid: number): boolean {
  return listPids().some((pid) => ownerOf(pid) === uid);
}

/** The ids among the runs' that a user or a group has. They are asked for all at once, and not for each run. */
const accounts = new LRUCache<"ids", Set<number>>({
  max: 1,
  ttl: ACCOUNTS_MS,
  async fetchMethod() {
    const ids = Array.from({ length: UID_COUNT }, (_, index) => String(FIRST_UID + index));
    const answers = ["passwd", "group"].map((database) => execa("getent", [database, ...ids], { reject: false }));
    const lines = (await Promise.all(answers)).flatMap(({ stdout }) => (stdout ? stdout.split("\n") : []));
    return new Set(lines.map((line) => Number(line.split(":")[2])));
  },
});

/** Locks a uid that has no process and no run's directory, even a dead run's. */
async function lockUnused(uid: number): Promise<UidLease | undefined> {
  const lease = await lockUid(uid);
  let unused = false;
  try {
    unused = lease !== undefined && !hasDirectory(uid) && !hasProcess(uid);
    return unused ? lease : undefined;
  } finally {
    if (!unused) await lease?.release();
  }
}

/** Skips a uid with an account, a process or a dead run's directory, so all its processes are the run's own. */
export async function leaseUid(): Promise<UidLease> {
  const taken = await accounts.forceFetch("ids");
  const offset = randomInt(UID_COUNT);
  for (let step = 0; step < UID_COUNT; step += 1) {
    const uid = FIRST_UID + ((offset + step) % UID_COUNT);
    const lease = taken.has(uid) ? undefined : await lockUnused(uid);
    if (lease !== undefined) return lease;
  }
  throw new Error(`Every uid from ${FIRST_UID} to ${FIRST_UID + UID_COUNT - 1} is in use.`);
}

/** Calls `action` while it holds the uid's lock, unless a run or a process has that uid. */
export async function ifUnused(uid: number, action: () => Promise<void>): Promise<void> {
  const lease = await lockUnused(uid);
  if (lease !== undefined) await action().finally(() => lease.release());
}

/** Tells this machine's or container's leases from those of others that share its network. Call it while holding a lease. */
export function leaseScope(): string {
  const { dev, ino } = statSync(LOCKS);
  return `${dev}x${ino}`;
}

/** Ends the processes of a run whose worker and watchdog both died. False while one may still be running. */
export async function endRunProcesses(directory: Stats): Promise<boolean> {
  const uid = runUidOf(directory);
  if (uid === undefined) return true;
  const lease = await lockUid(uid);
  if (lease === undefined) return false;
  try {
    return endProcessesOf(uid);
  } finally {
    await lease.release();
  }
}

/** What runs have made directly in /tmp or a directory like it, by their uids. Synchronous, which is faster than the thread pool. */
export function madeInTmp(directory = RUNS_ROOT): Map<number, string[]> {
  const made = new Map<number, string[]>();
  for (const path of existsSync(directory) ? readdirSync(directory).map((name) => join(directory, name)) : []) {
    const uid = lstatSync(path, { throwIfNoEntry: false })?.uid ?? 0;
    if (!isRunId(uid)) continue;
    if (!made.has(uid)) made.set(uid, []);
    made.get(uid)?.push(path);
  }
  return made;
}

/** The caller holds the uid's lease. `rm` follows no link, even one that another run swaps in meanwhile. */
export async function removeFromTmp(uid: number, directory = RUNS_ROOT): Promise<void> {
  const made = madeInTmp(directory).get(uid);
  if (made !== undefined) await execa("xargs", ["-0", "rm", "-rf", "--"], { input: made.join("\0") });
}

/** What a dead run left in /tmp would keep every other uid from writing a file of that name. */
export async function removeOrphansFromTmp(): Promise<void> {
  for (const uid of madeInTmp().keys()) {
    // A dead worker's apply may still be saving its state.
    const lease = hasProcess(uid) ? undefined : await lockUid(uid);
    if (lease !== undefined) await removeFromTmp(uid).finally(() => lease.release());
  }
}
