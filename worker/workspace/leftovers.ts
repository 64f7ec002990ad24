import { lstat, readdir } from "node:fs/promises";
import { connect } from "node:net";
import { lock } from "proper-lockfile";
import type { Keyring } from "../../src/protocol/keyring.ts";
import { errorCode, unlessMissing } from "../faults.ts";
import { evictTenant } from "../sandbox/uids.ts";
import { type ApplyNote, readRecord, removeRunDirectory } from "./run-directory.ts";
import { RUN_NAME, runPaths, RUNS_ROOT, type RunPaths } from "./run-paths.ts";

/** Saves what a dead worker's apply left. If it throws, the directory stays. */
export type Salvage = (paths: RunPaths, apply: ApplyNote) => Promise<void>;

/** The error that connecting gives, if any. */
function probe(socket: string): Promise<string | undefined> {
  return new Promise((resolve) => {
    const connection = connect(socket);
    connection.on("error", (error) => resolve(errorCode(error)));
    connection.on("connect", () => {
      connection.destroy();
      resolve(undefined);
    });
  });
}

/** A watchdog outlives its worker for as long as the binary needs to save its state. */
async function isAbandoned(paths: RunPaths): Promise<boolean> {
  if ((await probe(paths.workerSocket)) !== "ECONNREFUSED") return false;
  const watchdog = await probe(paths.watchdogSocket);
  return watchdog === "ECONNREFUSED" || watchdog === "ENOENT";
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

    // An apply takes the name over once it is free, so a slower cleaner must look again, under the lock.
    let release: () => Promise<void>;
    try {
      release = await lock(paths.root, { realpath: false, onCompromised: () => {} });
    } catch (error) {
      if (errorCode(error) === "ELOCKED") return "in-use";
      throw error;
    }
    try {
      if (!(await isAbandoned(paths))) return "in-use";
      if (!(await evictTenant(await lstat(paths.root)))) return "in-use";
      const apply = (await readRecord(paths, this.#keys))?.apply;
      if (apply) await this.#salvage(paths, apply);
      await removeRunDirectory(paths);
      return "free";
    } finally {
      await release().catch(() => {});
    }
  }
}
