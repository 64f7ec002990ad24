import { randomBytes } from "node:crypto";
import { createWriteStream } from "node:fs";
import { open, realpath, rename, rm, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import type { DatabaseAddress } from "../../config/environment/database-address.ts";
import { planlockVersion } from "../../config/version.ts";
import { refusal, type Checked } from "../../domain/text/problem.ts";
import { code, messageOf } from "../../domain/text/text.ts";
import { FORMAT, textOf, type Item } from "./format.ts";
import { tablesAfter, unknownMigration } from "./layout.ts";
import { looksLikeBackup } from "./read-file.ts";
import { withSnapshot, type Snapshot } from "./snapshots.ts";

export interface BackedUp {
  location: string;
  rows: number;
  bytes: number;
}

/** A new name lasts through a power cut only once its directory is synced. */
export async function syncDirectory(directory: string): Promise<void> {
  const handle = await open(directory, "r");
  await handle.sync().finally(() => handle.close());
}

/** The file appears whole or not at all, and an earlier one stays until then. */
async function writeWhole(file: string, text: AsyncIterable<string>, signal: AbortSignal | undefined): Promise<void> {
  const partial = `${file}.${randomBytes(4).toString("hex")}.partial`;
  try {
    const output = createWriteStream(partial, { flags: "wx", mode: 0o600, flush: true });
    // Most of a large database is encrypted, so a higher level would only take longer.
    await pipeline(text, createGzip({ level: 1, chunkSize: 1 << 18 }), output, signal ? { signal } : {});
    await rename(partial, file);
    await syncDirectory(dirname(file));
  } catch (error) {
    await rm(partial, { force: true }).catch(() => {});
    const cause = signal?.aborted ? "It was interrupted." : messageOf(error);
    throw new Error(`No backup was written to ${code(file)}. ${cause}`, { cause: error });
  }
}

async function write(snapshot: Snapshot, file: string, signal: AbortSignal | undefined): Promise<Checked<BackedUp>> {
  const { location, migrations } = snapshot;
  if (migrations.length === 0)
    return refusal(
      `There is nothing to back up: no server has used ${location}.`,
      "Give this command the server's `DATABASE_URL`, or run it as the user and in the directory of `npm start`.",
    );
  const unknown = unknownMigration(migrations);
  if (unknown !== undefined)
    return refusal(
      `A newer release of Planlock has used ${location}: it has the migration ${code(unknown)}.`,
      "Take the backup with that release.",
    );
  let rows = 0;
  async function* items(): AsyncGenerator<Item> {
    for (const table of await tablesAfter(migrations.length)) {
      yield { kind: "table", ...table };
      for await (const values of snapshot.rows(table)) {
        rows += 1;
        yield { kind: "row", values };
      }
    }
  }
  const header = { planlockBackup: FORMAT, release: planlockVersion(), takenAt: new Date().toISOString(), migrations };
  await writeWhole(file, textOf(header, items()), signal);
  return { ok: true, value: { location, rows, bytes: (await stat(file)).size } };
}

/** It replaces an earlier backup of that name, and no other file. */
export async function backUp(address: DatabaseAddress, name: string, signal?: AbortSignal): Promise<Checked<BackedUp>> {
  const file = await realpath(name).catch(() => name);
  const existing = await stat(file).catch(() => undefined);
  if (existing !== undefined && !(existing.isFile() && (existing.size === 0 || (await looksLikeBackup(file)))))
    return refusal(`${code(name)} exists, and is not a backup of Planlock's.`, "Name a new file.");
  if (!(await stat(dirname(file)).catch(() => undefined))?.isDirectory())
    return refusal(`There is no directory ${code(dirname(file))}.`, "Create it, or name another file.");
  return withSnapshot(address, (snapshot) => write(snapshot, file, signal));
}
