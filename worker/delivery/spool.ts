import { randomBytes } from "node:crypto";
import { mkdir, open, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import type { Keyring } from "../../src/config/environment/keyring.ts";
import { seal, unseal } from "../../src/protocol/artifacts/seal.ts";
import { Report } from "../../src/protocol/runs/messages.ts";
import { unlessMissing } from "../faults.ts";

const SUFFIX = ".sealed";
const DRAFT_LIFE_MS = 3_600_000;

const Bytes = z.string().transform((text): Buffer => Buffer.from(text, "base64"));

/** All that a finished run still has to deliver. What was salvaged from a dead worker may have no report. */
const RunResult = z.object({
  runId: z.string(),
  report: Report.nullable(),
  log: Bytes,
  erroredState: Bytes.nullable(),
  diff: z.object({ repositoryId: z.int(), compressed: Bytes }).optional(),
});
export type RunResult = z.infer<typeof RunResult>;

/** The result is stored under the name `parcel`. */
const Stored = z.object({ v: z.literal(1), parcel: RunResult });

export function spoolName(runId: string): string {
  return `${runId}-${randomBytes(6).toString("hex")}${SUFFIX}`;
}

/** Results on disk. Each appears whole under a name of its own and never changes, so workers share it without locks. */
export class Spool {
  readonly #directory: string;
  readonly #keys: Keyring;

  constructor(dataDir: string, keys: Keyring) {
    this.#directory = join(dataDir, "outbox");
    this.#keys = keys;
  }

  async prepare(): Promise<void> {
    await mkdir(this.#directory, { recursive: true, mode: 0o700 });
  }

  async write(name: string, { log, erroredState, diff, ...rest }: RunResult): Promise<void> {
    const result = {
      ...rest,
      log: log.toString("base64"),
      erroredState: erroredState?.toString("base64") ?? null,
      diff: diff && { ...diff, compressed: diff.compressed.toString("base64") },
    };
    const sealed = seal(this.#keys, `outbox/${name}`, Buffer.from(JSON.stringify({ v: 1, parcel: result })));
    const path = join(this.#directory, name);
    await this.prepare();
    await writeFile(`${path}.draft`, sealed, { mode: 0o600, flush: true });
    await rename(`${path}.draft`, path);
    const directory = await open(this.#directory);
    await directory.sync().finally(() => directory.close());
  }

  /** `unreadable` is a result of another key or a later version, which some other worker may yet deliver. */
  async read(name: string): Promise<RunResult | "gone" | "unreadable"> {
    const sealed = await unlessMissing(readFile(join(this.#directory, name)));
    if (sealed === undefined) return "gone";
    const plain = unseal(this.#keys, `outbox/${name}`, sealed);
    return (plain && Stored.safeParse(JSON.parse(plain.toString())).data?.parcel) ?? "unreadable";
  }

  async remove(name: string): Promise<void> {
    await rm(join(this.#directory, name), { force: true });
  }

  /** The results written before `time`. Drafts that a crash left are removed on the way. */
  async list(time: number): Promise<string[]> {
    const names: string[] = [];
    for (const name of (await unlessMissing(readdir(this.#directory))) ?? []) {
      const written = (await unlessMissing(stat(join(this.#directory, name))))?.mtimeMs;
      if (written === undefined) continue;
      if (name.endsWith(SUFFIX) && written < time) names.push(name);
      if (name.endsWith(".draft") && written < Date.now() - DRAFT_LIFE_MS) await this.remove(name);
    }
    return names;
  }
}
