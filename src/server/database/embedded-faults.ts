import { z } from "zod";
import { DatabaseFault, type FaultKind } from "./faults.ts";

/** By SQLite's fixed text for each result code, since the driver leaves the code out for a statement that gives rows. */
const KINDS: [string, FaultKind][] = [
  ["database or disk is full", "full"],
  // What a quota and a limit on a file's size give.
  ["disk I/O error", "full"],
  ["database disk image is malformed", "damaged"],
  ["malformed database schema", "damaged"],
  ["file is not a database", "damaged"],
  ["attempt to write a readonly database", "forbidden"],
  ["unable to open database file", "forbidden"],
  ["database is locked", "slow"],
];

const SqliteError = z.object({ code: z.literal("ERR_SQLITE_ERROR"), message: z.string() });

/** Undefined when the statement itself is at fault. `file` is for the message. */
export function sqliteFault(error: unknown, file: string): DatabaseFault | undefined {
  const message = SqliteError.safeParse(error).data?.message ?? "";
  const kind = KINDS.find(([text]) => message.includes(text))?.[1];
  return kind && new DatabaseFault(kind, `${file}: ${message}`);
}
