import { mkdir, open, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { PARCEL_NAME } from "../../src/protocol/artifacts/parcel.ts";
import { unlessMissing } from "../faults.ts";

const DRAFT_LIFE_MS = 3_600_000;

/** Sealed parcels on disk. Each appears whole under a name of its own and never changes, so workers share it without locks. */
export class Spool {
  readonly #directory: string;

  constructor(dataDir: string) {
    this.#directory = join(dataDir, "outbox");
  }

  async prepare(): Promise<void> {
    await mkdir(this.#directory, { recursive: true, mode: 0o700 });
  }

  async write({ name, sealed }: { name: string; sealed: Buffer }): Promise<void> {
    const path = join(this.#directory, name);
    await this.prepare();
    await writeFile(`${path}.draft`, sealed, { mode: 0o600, flush: true });
    await rename(`${path}.draft`, path);
    const directory = await open(this.#directory);
    await directory.sync().finally(() => directory.close());
  }

  /** Undefined when another worker has delivered it. */
  read(name: string): Promise<Buffer | undefined> {
    return unlessMissing(readFile(join(this.#directory, name)));
  }

  async remove(name: string): Promise<void> {
    await rm(join(this.#directory, name), { force: true });
  }

  /** The parcels written before `time`. Drafts that a crash left are removed on the way. */
  async list(time: number): Promise<string[]> {
    const names: string[] = [];
    for (const name of (await unlessMissing(readdir(this.#directory))) ?? []) {
      const written = (await unlessMissing(stat(join(this.#directory, name))))?.mtimeMs;
      if (written === undefined) continue;
      if (PARCEL_NAME.test(name) && written < time) names.push(name);
      if (name.endsWith(".draft") && written < Date.now() - DRAFT_LIFE_MS) await this.remove(name);
    }
    return names;
  }
}
