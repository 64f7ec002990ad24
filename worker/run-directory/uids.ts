import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { lstatSync, readdirSync, type Stats } from "node:fs";
import { lstat, mkdir, open, readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { endProcessesOf } from "../engines/processes.ts";
import { unlessMissing } from "../faults.ts";
import { RUN_NAME, RUNS_ROOT } from "./run-paths.ts";

/** A gap between the ranges of Debian and systemd, and within the 65,536 ids that a rootless container has. */
const FIRST_UID = 60_800;
const UID_COUNT = 384;
const LOCKS = "/run/planlock";

/** A uid, and the gid of the same number. It is taken for as long as any process has the descriptor open. */
export interface UidLease {
  uid: number;
  descriptor: number;
  release(): Promise<void>;
}

/** The kernel holds the lock, so it lasts exactly as long as the worker or its watchdog. */
async function lockUid(uid: number): Promise<UidLease | undefined> {
  await mkdir(LOCKS, { recursive: true, mode: 0o700 });
  const file = await open(join(LOCKS, `${uid}.lock`), "w", 0o600);
  let locked = false;
  try {
    const [status] = await once(spawn("flock", ["-n", "0"], { stdio: [file.fd, "ignore", "ignore"] }), "exit");
    locked = status === 0;
    return locked ? { uid, descriptor: file.fd, release: () => file.close() } : undefined;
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

async function hasDirectory(uid: number): Promise<boolean> {
  const names = (await readdir(RUNS_ROOT)).filter((name) => RUN_NAME.test(name));
  const found = await Promise.all(names.map((name) => unlessMissing(lstat(join(RUNS_ROOT, name)))));
  return found.some((directory) => directory !== undefined && runUidOf(directory) === uid);
}

async function hasProcess(uid: number): Promise<boolean> {
  const pids = (await readdir("/proc")).filter((name) => /^\d+$/.test(name));
  for (const pid of pids) {
    const status = await readFile(`/proc/${pid}/status`, "utf8").catch(() => "");
    if (new RegExp(`^Uid:.*\\b${uid}\\b`, "m").test(status)) return true;
  }
  return false;
}

async function hasAccount(uid: number): Promise<boolean> {
  const answers = ["passwd", "group"].map((database) => execa("getent", [database, String(uid)], { reject: false }));
  return (await Promise.all(answers)).some(({ failed }) => !failed);
}

/** Skips a uid with an account, a process or a dead run's directory, so all its processes are the run's own. */
export async function leaseUid(): Promise<UidLease> {
  const offset = randomInt(UID_COUNT);
  for (let step = 0; step < UID_COUNT; step += 1) {
    const lease = await lockUid(FIRST_UID + ((offset + step) % UID_COUNT));
    if (lease === undefined) continue;
    let free = false;
    try {
      const uses = await Promise.all([hasAccount, hasDirectory, hasProcess].map((has) => has(lease.uid)));
      free = !uses.includes(true);
      if (free) return lease;
    } finally {
      if (!free) await lease.release();
    }
  }
  throw new Error(`Every uid from ${FIRST_UID} to ${FIRST_UID + UID_COUNT - 1} is in use.`);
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

/** What runs have made directly in /tmp, by their uids. Synchronous, which is faster than the thread pool. */
export function madeInTmp(): Map<number, string[]> {
  const made = new Map<number, string[]>();
  for (const path of readdirSync(RUNS_ROOT).map((name) => join(RUNS_ROOT, name))) {
    const uid = lstatSync(path, { throwIfNoEntry: false })?.uid ?? 0;
    if (!isRunId(uid)) continue;
    if (!made.has(uid)) made.set(uid, []);
    made.get(uid)?.push(path);
  }
  return made;
}

/** The caller holds the uid's lease. `rm` follows no link, even one that another run swaps in meanwhile. */
export async function removeFromTmp(uid: number): Promise<void> {
  const made = madeInTmp().get(uid);
  if (made !== undefined) await execa("xargs", ["-0", "rm", "-rf", "--"], { input: made.join("\0") });
}

/** What a dead run left in /tmp would keep every other uid from writing a file of that name. */
export async function removeOrphansFromTmp(): Promise<void> {
  for (const uid of madeInTmp().keys()) {
    const lease = await lockUid(uid);
    if (lease !== undefined) await removeFromTmp(uid).finally(() => lease.release());
  }
}
