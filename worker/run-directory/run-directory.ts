import { once } from "node:events";
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { chmod, lstat, mkdir, readFile, rename, rm, rmdir, writeFile } from "node:fs/promises";
import { createServer, type Server } from "node:net";
import { basename } from "node:path";
import { z } from "zod";
import { seal, unseal } from "../../src/protocol/artifacts/seal.ts";
import type { Checked } from "../../src/domain/text/problem.ts";
import type { Keyring } from "../../src/config/environment/keyring.ts";
import { Lease } from "../../src/protocol/runs/messages.ts";
import { errorCode, unlessMissing } from "../faults.ts";
import type { RunLog } from "../run-log.ts";
import type { Enclosure, Sandbox, Sharing } from "./enclosure.ts";
import { empty, removeAll } from "./removal.ts";
import { randomRunName, runPaths, type RunPaths } from "./run-paths.ts";

const RECORD_CONTEXT = "run-directory";

/** `secrets` are what to redact from its output, which the worker that salvages it could not know. */
const ApplyNote = z.object({
  runId: z.string(),
  stackPath: z.string(),
  secrets: z.array(z.string()),
  lease: Lease.optional(),
});
export type ApplyNote = z.infer<typeof ApplyNote>;

/** For whoever finds the directory after its worker died. Being sealed, it also says which installation may. */
const RunRecord = z.object({
  v: z.literal([1, 2]),
  /** As `runPaths` takes it. */
  checkout: z.string().nullable().default(null),
  apply: ApplyNote.nullable(),
});
type RunRecord = z.infer<typeof RunRecord>;

export async function readRecord(paths: RunPaths, keys: Keyring): Promise<RunRecord | undefined> {
  const sealed = await unlessMissing(readFile(paths.record));
  const plain = sealed && unseal(keys, RECORD_CONTEXT, sealed);
  return plain && RunRecord.safeParse(JSON.parse(plain.toString())).data;
}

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

/** The record goes last, so that a removal cut short is finished by another. */
async function erase(doomed: RunPaths): Promise<void> {
  await removeAll(doomed.output);
  await empty(doomed.root, doomed.control);
  await removeAll(doomed.root);
}

export interface Enclosed extends Enclosure {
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
  #enclosure: Enclosure | undefined;
  #sharing: Sharing | undefined;

  private constructor(keys: Keyring, checkout: string) {
    this.#keys = keys;
    this.#checkout = checkout;
    this.#paths = runPaths(randomRunName(), checkout);
  }

  /** The checkout gets the name of the `repository`. */
  static async create(keys: Keyring, repository = "repository"): Promise<RunDirectory> {
    const directory = new RunDirectory(keys, repository);
    const { root, work, tree, home, data, providers, temporary, slashTmp, control, output, workerSocket } =
      directory.paths;
    mkdirSync(root, { mode: 0o700 });
    try {
      mkdirSync(control, { mode: 0o700 });
      await once(directory.#presence.listen(workerSocket), "listening");
      directory.#writeRecord(null);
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

  get enclosure(): Enclosure | undefined {
    return this.#enclosure;
  }

  get paths(): RunPaths {
    return this.#paths;
  }

  get sharing(): Sharing | undefined {
    return this.#sharing;
  }

  /** For every later command. The directory gives the loan back. */
  share(sharing: Sharing | undefined): void {
    this.#sharing?.loan.giveBack();
    this.#sharing = sharing;
  }

  /** False when something else is there. */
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

  /** While it is still empty: puts the checkout where a plan had it, whatever the repository is called by now. */
  async nameCheckout(checkout: string | null): Promise<void> {
    await rmdir(this.paths.tree);
    this.#checkout = checkout;
    this.#paths = runPaths(basename(this.paths.root), checkout, basename(this.paths.seenRoot));
    await mkdir(this.paths.tree);
  }

  /** Once the directory has its final name and all that the run starts from. */
  async enclose(sandbox: Sandbox, log: RunLog, needs: readonly string[] = []): Promise<Checked<Enclosed>> {
    // The binary writes into this file and cannot replace it, so it never becomes a link.
    const plan = await unlessMissing(lstat(this.paths.plan));
    if (plan === undefined) await writeFile(this.paths.plan, "", { flag: "wx", mode: 0o600 });
    else if (!plan.isFile() || plan.nlink > 1) throw new Error("The bundle's plan is not a file of its own.");
    const enclosure = await sandbox.enclose(this.paths, log, needs);
    if (!enclosure.ok) return enclosure;
    const { value } = enclosure;
    this.#enclosure = value;
    const confine: Enclosure["confine"] = (access) => value.confine({ ...access, sharing: this.#sharing });
    return { ok: true, value: { ...value, confine, restored: plan !== undefined } };
  }

  /** From here on the directory may come to hold the only copy of a state. */
  noteApply(apply: ApplyNote): void {
    this.#writeRecord(apply);
  }

  /** Leaves the directory to the next clean-up, which saves what it holds. */
  async abandon(): Promise<void> {
    this.#presence.close();
    this.share(undefined);
    await this.#enclosure?.release();
  }

  /** `vacated` is told when the directory's name is free, long before the last file has gone. */
  async remove(vacated: () => void = () => {}): Promise<void> {
    try {
      // The stack's next run may want the same names in /tmp. What stays, a later run removes.
      await this.#enclosure?.tidy().catch(() => {});
      this.#paths = await setAside(this.paths).finally(vacated);
      await erase(this.paths);
    } finally {
      await this.abandon();
    }
  }

  #writeRecord(apply: ApplyNote | null): void {
    const record: RunRecord = { v: 2, checkout: this.#checkout, apply };
    const draft = `${this.paths.record}.draft`;
    writeFileSync(draft, seal(this.#keys, RECORD_CONTEXT, Buffer.from(JSON.stringify(record))));
    renameSync(draft, this.paths.record);
  }
}
