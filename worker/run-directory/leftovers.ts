import { once } from "node:events";
import { lstat, readdir, rename } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import type { Keyring } from "../../src/config/environment/keyring.ts";
import { errorCode, unlessMissing } from "../faults.ts";
import { tryLock } from "../files/lock.ts";
import { removeRunDirectory } from "./run-directory.ts";
import { randomRunName, RUN_NAME, runPaths, RUNS_ROOT, type RunPaths } from "./run-paths.ts";
import { type ApplyNote, readRecord } from "./run-record.ts";
import { endRunProcesses } from "./uids.ts";

const STALE_LOCK_MS = 10_000;

/** Saves what a dead worker's apply left. If it throws, the directory stays. */
export type Salvage = (paths: RunPaths, apply: ApplyNote) => Promise<void>;

/** Connects to the socket, and gives the error's code if that fails. */
async function probe(socket: string): Promise<string | undefined> {
  const connection = connect(socket);
  const failure = await once(connection, "connect").then(() => undefined, errorCode);
  connection.destroy();
  return failure;
}

/** A watchdog outlives its worker for as long as the binary needs to save its state. */
async function isAbandoned(paths: RunPaths): Promise<boolean> {
  if ((await probe(paths.workerSocket)) !== "ECONNREFUSED") return false;
  const watchdog = await probe(paths.watchdogSocket);
  return watchdog === "ECONNREFUSED" || watchdog === "ENOENT";
}

async function isListenedIn(paths: RunPaths): Promise<boolean> {
  const errors = await Promise.all([paths.workerSocket, paths.watchdogSocket].map(probe));
  return errors.some((error) => error === undefined || error === "EAGAIN");
}

/** The run directories that this installation's dead workers left on this machine. */
export class Leftovers {
  readonly #keys: Keyring;
  readonly #salvage: Salvage;

  constructor(keys: Keyring, salvage: Salvage) {
    this.#keys = keys;
    this.#salvage = salvage;
  }

  async candidates(): Promise<string[]> {
    return (await readdir(RUNS_ROOT)).filter((name) => RUN_NAME.test(name));
  }

  /** `foreign` is anything that another user or another installation put there. It is never touched. */
  async reclaim(name: string): Promise<"free" | "in-use" | "foreign"> {
    const paths = runPaths(name);
    const found = await unlessMissing(lstat(paths.root));
    if (found === undefined) return "free";
    if (!found.isDirectory() || found.uid !== process.getuid?.()) return "foreign";
    if ((await readRecord(paths, this.#keys)) === undefined) {
      return (await unlessMissing(lstat(paths.root)))?.ino === found.ino ? "foreign" : "in-use";
    }
    if (!(await isAbandoned(paths))) return "in-use";

    // Another worker may clean up first, and a new run may then take the name, so check again under the lock. The lock
    // lies inside the directory, where no other user can create it first.
    const unlock = await unlessMissing(tryLock(join(paths.control, "cleaner"), STALE_LOCK_MS));
    if (unlock === undefined) return "in-use";
    try {
      if (!(await isAbandoned(paths))) return "in-use";
      if (!(await endRunProcesses(await lstat(paths.root)))) return "in-use";
      const record = await readRecord(paths, this.#keys);
      if (record === undefined) return "foreign";
      if (record.apply) await this.#salvage(runPaths(name, record.checkout), record.apply);
      await removeRunDirectory(paths);
      return "free";
    } finally {
      await unlock();
    }
  }

  /**
   * Frees a name for a run, unless a live run has it. What cannot be cleaned up now, or is not this installation's,
   * gets another name and is otherwise left as it is, for whoever can salvage it.
   */
  async freeName(name: string): Promise<"free" | "in-use" | "foreign"> {
    const paths = runPaths(name);
    const found = await unlessMissing(lstat(paths.root));
    if (found === undefined) return "free";
    const isOurUsers = found.uid === process.getuid?.();
    // Another user could listen for ever, and so is not waited for.
    if (found.isDirectory() && (await isListenedIn(paths))) return isOurUsers ? "in-use" : "foreign";
    const reclaimed = await this.reclaim(name).catch(() => "foreign");
    if (reclaimed === "free") return "free";
    if (reclaimed === "in-use" && (await probe(paths.workerSocket)) !== "ENOENT") return "in-use";
    const isSame = async (path: string): Promise<boolean> => {
      const now = await unlessMissing(lstat(path));
      return now?.ino === found.ino && now.birthtimeMs === found.birthtimeMs;
    };
    if (!(await endRunProcesses(found)) || !(await isSame(paths.root))) return "in-use";
    const aside = runPaths(randomRunName()).root;
    try {
      await rename(paths.root, aside);
    } catch (error) {
      return errorCode(error) === "ENOENT" ? "free" : "foreign";
    }
    if (await isSame(aside)) return "free";
    // Another worker did the same just before, and this is its run's directory.
    await rename(aside, paths.root);
    return "in-use";
  }
}
