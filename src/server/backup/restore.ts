import { existsSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "kysely";
import type { DatabaseAddress } from "../../config/environment/database-address.ts";
import { DATA_FILE } from "../../config/environment/embedded-directory.ts";
import { refusal, type Checked } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import type { Database } from "../database/database.ts";
import { reserveDirectory } from "../database/embedded.ts";
import { DatabaseFault } from "../database/faults.ts";
import { openDatabase } from "../database/open.ts";
import { allTokens, mergeTokens, type TokenRow } from "../worker-tokens/token-rows.ts";
import { syncDirectory } from "./backup.ts";
import type { Header } from "./format.ts";
import { tablesAfter, unknownMigration } from "./layout.ts";
import { batchesOf, load } from "./load.ts";
import { readHeader } from "./read-file.ts";
import { migrationsOf } from "./snapshots.ts";

export interface RestoreOptions {
  /** Whether a database that has records may be replaced. */
  replace: boolean;
  signal?: AbortSignal;
}

/** `tokens` are those of the database that is replaced. They are kept, so that none that was revoked comes back. */
type Fill = (inside: Database, tokens: readonly TokenRow[]) => Promise<void>;

/** A server asks for due work several times in this long, even when it is idle. */
const WATCH_MS = 1200;

function inUse(location: string): Checked<never> {
  return refusal(
    `There are records in ${location}, which a restore would replace.`,
    "Keep them with `planlock backup` if you may want them, and run this again with `--replace`.",
  );
}

/** A server that was started once, and has found no pull request, leaves nothing to lose. */
async function hasRecords(database: Database): Promise<boolean> {
  if ((await migrationsOf(database)).length === 0) return false;
  const any = sql`select 1 where exists (select 1 from records) or exists (select 1 from audit_entries)`;
  return (await any.execute(database.sql)).rows.length > 0;
}

async function tokensIn(database: Database): Promise<TokenRow[]> {
  return (await migrationsOf(database)).includes("006-worker-tokens") ? allTokens(database) : [];
}

async function using<Result>(address: DatabaseAddress, work: (database: Database) => Promise<Result>): Promise<Result> {
  const database = await openDatabase(address);
  return work(database).finally(() => database.close());
}

/** A session that a dead server has left is idle. The time of another role's last statement is hidden. */
async function isServerRunning({ sql: queries }: Database): Promise<boolean> {
  const others = sql`from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()
    and (application_name = 'planlock' or application_name = nullif(current_setting('application_name'), ''))`;
  await sleep(WATCH_MS);
  const busy = sql`select 1 ${others} and (usename <> current_user or state = 'active'
    or query_start > clock_timestamp() - ${sql.lit(`${WATCH_MS} milliseconds`)}::interval)`;
  return (await busy.execute(queries)).rows.length > 0;
}

async function intoPostgres(database: Database, fill: Fill, replace: boolean): Promise<Checked<string>> {
  const { location } = database.engine;
  if (await isServerRunning(database))
    return refusal(`A Planlock server is using ${location}.`, "Stop every server, and run this again.");
  return database.unhurried.exclusive("restore", async (inside) => {
    const migrations = await migrationsOf(inside);
    const unknown = unknownMigration(migrations);
    if (unknown !== undefined)
      return refusal(
        `A newer release of Planlock has used ${location}: it has the migration ${code(unknown)}.`,
        "Restore into a new, empty database, and point `DATABASE_URL` at that.",
      );
    const tables = ["migrations", ...(await tablesAfter(migrations.length)).map(({ name }) => name)];
    if (!replace && (await hasRecords(inside))) return inUse(location);
    const tokens = await tokensIn(inside);
    await sql`drop table if exists ${sql.join(tables.map((name) => sql.table(name)))}`.execute(inside.sql);
    await fill(inside, tokens);
    // Until PostgreSQL has statistics, its plans for the history's queries are guesses.
    const restored = await tablesAfter(Infinity);
    await sql`analyze ${sql.join(restored.map(({ name }) => sql.table(name)))}`.execute(inside.sql);
    return { ok: true, value: location };
  });
}

/** Afterwards SQLite's log is empty, so the file can be moved, or the log removed, without loss. */
function inOneFile<Result>(directory: string, work: (database: Database) => Promise<Result>): Promise<Result> {
  return using({ kind: "embedded", directory }, async (database) => {
    const result = await work(database);
    const { rows } = await sql<{ busy: number }>`pragma wal_checkpoint(truncate)`.execute(database.sql);
    if (rows[0]?.busy === 0) return result;
    throw new Error(`Another program is reading ${database.engine.location}. Run this again when it has ended.`);
  });
}

function ifUnreadable<Result>(instead: Result): (error: unknown) => Result {
  return (error) => {
    if (error instanceof DatabaseFault && (error.kind === "damaged" || error.kind === "emptied")) return instead;
    throw error;
  };
}

/** The new file is made beside the old one and then takes its name, so a damaged database can be replaced too. */
async function intoEmbedded(directory: string, fill: Fill, replace: boolean): Promise<Checked<string>> {
  const [location, path] = [`the embedded database in ${directory}`, join(directory, DATA_FILE)];
  const release = reserveDirectory(directory);
  const scratch = join(directory, "restoring");
  try {
    const isKept = existsSync(path) && (await inOneFile(directory, hasRecords).catch(ifUnreadable(true)));
    if (isKept && !replace) return inUse(location);
    const tokens = existsSync(path) ? await inOneFile(directory, tokensIn).catch(ifUnreadable([])) : [];
    await rm(scratch, { recursive: true, force: true });
    await inOneFile(scratch, (database) => database.transaction((inside) => fill(inside, tokens)));
    for (const suffix of ["-wal", "-shm"]) await rm(path + suffix, { force: true });
    await rename(join(scratch, DATA_FILE), path);
    await syncDirectory(directory);
    return { ok: true, value: location };
  } finally {
    await rm(scratch, { recursive: true, force: true });
    release();
  }
}

/**
 * The database becomes the backup, with its own worker tokens besides, or stays as it was. A bad file is found before
 * the database is opened.
 */
export async function restore(
  address: DatabaseAddress,
  file: string,
  { replace, signal }: RestoreOptions,
): Promise<Checked<{ location: string; header: Header; rows: number; liveTokens: TokenRow[] }>> {
  const header = await readHeader(file);
  let rows = 0;
  for await (const batch of batchesOf(file, header)) {
    signal?.throwIfAborted();
    rows += batch.rows.length;
  }
  let liveTokens: TokenRow[] = [];
  const fill: Fill = async (inside, tokens) => {
    await load(inside, file, header, signal);
    await mergeTokens(inside, tokens);
    liveTokens = (await allTokens(inside)).filter(({ revoked_at }) => revoked_at === null);
  };
  const done = await (address.kind === "postgres"
    ? using(address, (database) => intoPostgres(database, fill, replace))
    : intoEmbedded(address.directory, fill, replace));
  return done.ok ? { ok: true, value: { location: done.value, header, rows, liveTokens } } : done;
}
