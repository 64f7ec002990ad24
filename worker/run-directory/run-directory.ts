import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { chmod, lstat, mkdir, rename, rm, rmdir, writeFile } from "node:fs/promises";
import { createServer, type Server } from "node:net";
import { basename } from "node:path";
import type { Keyring } from "../../src/config/environment/keyring.ts";
import type { Checked } from "../../src/domain/text/problem.ts";
import { type ApplyNote, sealNote } from "../../src/protocol/artifacts/apply-note.ts";
import { errorCode, unlessMissing } from "../faults.ts";
import type { RunLog } from "../run-log.ts";
import { empty, removeAll } from "./removal.ts";
import { randomRunName, runPaths, type RunPaths } from "./run-paths.ts";
import { writeRecord } from "./run-record.ts";
import type { Access, SandboxSession, Sandbox, Sharing } from "./sandbox.ts";

/** Frees the name in one step. */
async function setAside(paths: RunPaths): Promise<RunPaths> {
  const aside = runPaths(randomRunName());
  await chmod(paths.root, 0o700);
  await rename(paths.root, aside.root);
  return aside;
}

export async function removeRunDirectory(paths: RunPaths): Promise<void> {
  await erase(await setAside(paths));
}

/** The record is removed last, so that another worker can finish a removal that was cut short. */
async function erase(doomed: RunPaths): Promise<void> {
  await removeAll(doomed.output);
  await empty(doomed.root, doomed.control);
  await removeAll(doomed.root);
}

export interface RunSandbox extends SandboxSession {
  /** Whether the directory was filled from a bundle, for an apply. */
  readonly restored: boolean;
}

/**
 * One run's private directory. Its worker listens on a socket inside it, which is how others tell that it is in
 * use: unlike a process id or a timestamp, that holds across containers, restarts and stalls.
 */
export class RunDirectory {
  #paths: RunPaths;
  #checkout: string | null;
  readonly #keys: Keyring;
  readonly #presence: Server = createServer((probe) => probe.destroy());
  #sandboxSession: SandboxSession | undefined;
  #sharing: Sharing | undefined;
  #granted: Access["granted"];
  readonly #closing = new AbortController();
  /** Aborts just before the directory is removed or abandoned, after which another run may take its path. */
  readonly closing: AbortSignal = this.#closing.signal;

  private constructor(keys: Keyring, checkout: string) {
    this.#keys = keys;
    this.#checkout = checkout;
    this.#paths = runPaths(randomRunName(), checkout);
  }

  /** The checkout gets the name of the `repository`. `keys` seal the note of an apply. */
  static async create(keys: Keyring, repository = "repository"): Promise<RunDirectory> {
    const directory = new RunDirectory(keys, repository);
    const { root, work, tree, home, data, providers, temporary, slashTmp, control, output, workerSocket } =
      directory.paths;
    mkdirSync(root, { mode: 0o700 });
    try {
      mkdirSync(control, { mode: 0o700 });
      await once(directory.#presence.listen(workerSocket), "listening");
      writeRecord(directory.paths, null);
      for (const part of [work, tree, home, data, providers, temporary, slashTmp, output]) mkdirSync(part);
      // Node unlinks the path that it listened on. After a move the socket stays, to show that it is closed.
      await directory.moveTo(randomRunName());
    } catch (error) {
      await directory.abandon();
      await rm(root, { recursive: true, force: true });
      throw error;
    }
    return directory;
  }

  get sandboxSession(): SandboxSession | undefined {
    return this.#sandboxSession;
  }

  get paths(): RunPaths {
    return this.#paths;
  }

  get sharing(): Sharing | undefined {
    return this.#sharing;
  }

  /** Later commands read this shared checkout. It is released with the directory, or by the next call. */
  share(sharing: Sharing | undefined): void {
    this.#sharing?.borrowed.release();
    this.#sharing = sharing;
  }

  /** Later commands may reach these metadata addresses. */
  grant(addresses: Access["granted"]): void {
    this.#granted = addresses;
  }

  /** Renames the directory. False when the name is taken. */
  async moveTo(name: string): Promise<boolean> {
    try {
      await rename(this.paths.root, runPaths(name).root);
    } catch (error) {
      if (["ENOTEMPTY", "EEXIST", "ENOTDIR", "EPERM", "EACCES"].includes(errorCode(error) ?? "")) return false;
      throw error;
    }
    this.#paths = runPaths(name, this.#checkout);
    return true;
  }

  /** Under bubblewrap: the directory stays where it is, and the run sees it under this name. */
  showAs(name: string): void {
    this.#paths = runPaths(basename(this.paths.root), this.#checkout, name);
  }

  /**
   * Call it while the checkout is empty. It puts the checkout where a plan had it, whatever the repository is called by
   * now.
   */
  async renameCheckout(checkout: string | null): Promise<void> {
    await rmdir(this.paths.tree);
    this.#checkout = checkout;
    this.#paths = runPaths(basename(this.paths.root), checkout, basename(this.paths.seenRoot));
    await mkdir(this.paths.tree);
  }

  /** Call it once the directory has its final name and holds all the files that the run starts from. */
  async openSandbox(sandbox: Sandbox, log: RunLog, needs: readonly string[] = []): Promise<Checked<RunSandbox>> {
    // The binary writes into this file and cannot replace it, so it never becomes a link.
    const plan = await unlessMissing(lstat(this.paths.plan));
    if (plan === undefined) await writeFile(this.paths.plan, "", { flag: "wx", mode: 0o600 });
    else if (!plan.isFile() || plan.nlink > 1) throw new Error("The bundle's plan is not a file of its own.");
    const sandboxSession = await sandbox.open(this.paths, log, needs);
    if (!sandboxSession.ok) return sandboxSession;
    const { value } = sandboxSession;
    this.#sandboxSession = value;
    const confine: SandboxSession["confine"] = (access) =>
      value.confine({ ...access, sharing: this.#sharing, granted: this.#granted });
    return { ok: true, value: { ...value, confine, restored: plan !== undefined } };
  }

  /**
   * Call it before an apply starts: the directory may then come to hold the only copy of a state, which clean-up must
   * save.
   */
  noteApply(apply: ApplyNote): void {
    writeRecord(this.paths, sealNote(this.#keys, this.#checkout, apply));
  }

  /** Leaves the directory to the next clean-up, which saves what it holds. */
  async abandon(): Promise<void> {
    this.#closing.abort();
    this.#presence.close();
    this.share(undefined);
    await this.#sandboxSession?.release();
  }

  /** `onNameFree` is called when the directory's name is free, long before the last file has gone. */
  async remove(onNameFree: () => void = () => {}): Promise<void> {
    this.#closing.abort();
    try {
      // The stack's next run may want the same names in /tmp. What stays, a later run removes.
      await this.#sandboxSession?.tidy().catch(() => {});
      this.#paths = await setAside(this.paths).finally(onNameFree);
      await erase(this.paths);
    } finally {
      await this.abandon();
    }
  }
}
