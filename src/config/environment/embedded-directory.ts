import { accessSync, chmodSync, constants, mkdirSync, readdirSync, statfsSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Problem } from "../../domain/text/problem.ts";
import { code, messageOf } from "../../domain/text/text.ts";

export const DATA_FILE = "planlock.sqlite";
export const LOCK_FILE = "server.lock";
const WITH_RECORDS = [DATA_FILE, `${DATA_FILE}-wal`, `${DATA_FILE}-shm`];

/** By Linux's number for the file system: overlayfs and tmpfs, then NFS, CIFS and SMB2. */
const RISKS = new Map<number, "temporary" | "network">([
  [0x794c7630, "temporary"],
  [0x01021994, "temporary"],
  [0x6969, "network"],
  [0xff534d42, "network"],
  [0xfe534d42, "network"],
]);

/** Undefined for whatever cannot be had, as when a path does not exist or is another user's. */
function attempt<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

function nearestExisting(path: string): string {
  return attempt(() => statSync(path)) !== undefined || path === dirname(path) ? path : nearestExisting(dirname(path));
}

/** 0 where there is no database yet. */
export function embeddedBytes(directory: string): number {
  return WITH_RECORDS.reduce((sum, name) => sum + (attempt(() => statSync(join(directory, name)).size) ?? 0), 0);
}

/** Why this user could keep no database there. It creates nothing. */
export function whyUnusable(directory: string): Problem | undefined {
  const existing = nearestExisting(directory);
  const summary = `The embedded database cannot be kept in ${code(directory)}`;
  if (!statSync(existing).isDirectory()) {
    const remedy =
      "Name a directory in `DATABASE_URL` or `PLANLOCK_DATA_DIR`. Planlock creates it and the files in it.";
    return { summary: `${summary}: ${existing === directory ? "that" : code(existing)} is a file.`, remedy };
  }
  const files = [DATA_FILE, LOCK_FILE]
    .map((name) => join(directory, name))
    .filter((file) => nearestExisting(file) === file);
  try {
    accessSync(existing, constants.W_OK | constants.X_OK);
    for (const file of files) accessSync(file, constants.R_OK | constants.W_OK);
    return undefined;
  } catch (error) {
    const remedy = "Give it to the user that runs Planlock, or name another in `DATABASE_URL` or `PLANLOCK_DATA_DIR`.";
    return { summary: `${summary}: ${messageOf(error)}`, remedy };
  }
}

/** SQLite keeps journals beside each file, under longer names, and a restore that was killed leaves its draft. */
export function isEmbeddedFile(name: string): boolean {
  return name.startsWith(DATA_FILE) || name.startsWith(LOCK_FILE) || name === "restoring";
}

/** False for one such as a home directory, which must stay as open as it is. */
function holdsNothingElse(directory: string): boolean {
  const names = attempt(() => readdirSync(directory)) ?? [];
  return names.every((name) => isEmbeddedFile(name) || name === "lost+found");
}

/** The path of one of the database's files, which then exists and is closed to other users. */
export function privateFile(directory: string, name: string): string {
  const problem = whyUnusable(directory);
  if (problem !== undefined) throw new Error(`${problem.summary} ${problem.remedy}`);
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const path = join(directory, name);
  // A file that exists is never opened here: closing it would end this process's locks on it.
  attempt(() => writeFileSync(path, "", { flag: "wx", mode: 0o600 }));
  // Only their owner can change these, and a volume may have another.
  if (holdsNothingElse(directory)) attempt(() => chmodSync(directory, 0o700));
  for (const each of [...WITH_RECORDS, LOCK_FILE]) attempt(() => chmodSync(join(directory, each), 0o600));
  return path;
}

/** What a sandbox has to hide. */
export function embeddedPaths(directory: string): string[] {
  return holdsNothingElse(directory) ? [directory] : WITH_RECORDS.map((name) => join(directory, name));
}

/** A file system that ends with its container or with a restart, or on which SQLite's locks do not hold. */
export function diskRisk(directory: string): (Problem & { kind: "temporary" | "network" }) | undefined {
  const kind = RISKS.get(attempt(() => statfsSync(nearestExisting(directory)).type) ?? 0);
  if (kind === undefined || process.platform !== "linux") return undefined;
  const [place, instead] = [code(directory), "or point `DATABASE_URL` at PostgreSQL."];
  if (kind === "network") {
    const summary = `${place} is on a network file system, where the embedded database can be damaged.`;
    return { kind, summary, remedy: `Keep it on a local disk, ${instead}` };
  }
  const summary = `${place} is in memory or in a container's own file system, so the records will not last.`;
  return { kind, summary, remedy: `Keep it on a disk or a volume, ${instead}` };
}
