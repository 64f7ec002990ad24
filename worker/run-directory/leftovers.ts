import { once } from "node:events";
import { lstat, readdir, rename } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import { LRUCache } from "lru-cache";
import type { Keyring } from "../../src/config/environment/keyring.ts";
import type { ApplyNote, SealedNote } from "../../src/protocol/artifacts/apply-note.ts";
import type { NoteReply } from "../../src/protocol/artifacts/blob-requests.ts";
import { keyringOf } from "../../src/protocol/artifacts/run-keys.ts";
import { errorCode, unlessMissing } from "../faults.ts";
import { tryLock } from "../files/lock.ts";
import { removeRunDirectory } from "./run-directory.ts";
import { randomRunName, RUN_NAME, runPaths, RUNS_ROOT, type RunPaths } from "./run-paths.ts";
import { readRecord } from "./run-record.ts";
import { endRunProcesses } from "./uids.ts";

const STALE_LOCK_MS = 10_000;
/** By then the servers may have been given the key of a note that they could not open. */
const ASK_AGAIN_MS = 10 * 60_000;

/** Saves what a dead worker's apply left. If it throws, the directory stays. */
export type Salvage = (paths: RunPaths, apply: ApplyNote, keys: Keyring) => Promise<void>;

/** Asks a server. It throws when none answers. */
type OpenNote = (note: SealedNote) => Promise<NoteReply>;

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

/** The run directories that dead workers left on this machine. */
export class Leftovers {
  readonly #openNote: OpenNote;
  readonly #salvage: Salvage;
  readonly #foreignNotes = new LRUCache<string, true>({ max: 1000, ttl: ASK_AGAIN_MS });

  constructor(openNote: OpenNote, salvage: Salvage) {
    this.#openNote = openNote;
    this.#salvage = salvage;
  }

  async candidates(): Promise<string[]> {
    return (await readdir(RUNS_ROOT)).filter((name) => RUN_NAME.test(name));
  }

  /** `foreign` is anything of another user's, and an apply of another installation or pool. It is never touched. */
  async reclaim(name: string): Promise<"free" | "in-use" | "foreign"> {
    const paths = runPaths(name);
    const found = await unlessMissing(lstat(paths.root));
    if (found === undefined) return "free";
    if (!found.isDirectory() || found.uid !== process.getuid?.()) return "foreign";
    const record = await readRecord(paths);
    if (record === undefined) return (await unlessMissing(lstat(paths.root)))?.ino === found.ino ? "foreign" : "in-use";
    if (!(await isAbandoned(paths))) return "in-use";
    const opened = record.note && (await this.#open(record.note));
    if (opened?.kind === "foreign") return "foreign";

    // Another worker may clean up first, and a new run may then take the name, so check again under the lock. The lock
    // lies inside the directory, where no other user can create it first.
    const unlock = await unlessMissing(tryLock(join(paths.control, "cleaner"), STALE_LOCK_MS));
    if (unlock === undefined) return "in-use";
    try {
      if (!(await isAbandoned(paths))) return "in-use";
      if ((await readRecord(paths))?.note?.sealed !== record.note?.sealed) return "in-use";
      if (!(await endRunProcesses(await lstat(paths.root)))) return "in-use";
      if (opened?.note.apply && opened.keys)
        await this.#salvage(runPaths(name, opened.note.checkout), opened.note.apply, keyringOf(opened.keys, "run"));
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

  async #open(note: SealedNote): Promise<NoteReply> {
    if (this.#foreignNotes.has(note.sealed)) return { kind: "foreign" };
    const reply = await this.#openNote(note);
    if (reply.kind === "foreign") this.#foreignNotes.set(note.sealed, true);
    return reply;
  }
}
