import type { DatabaseAddress } from "../../config/environment/database-address.ts";
import { Database } from "./database.ts";

/**
 * PostgreSQL is not asked anything yet, so this works while it is down. Only the driver that is needed is loaded. With
 * `readOnly`, an embedded database is neither created nor changed.
 */
export async function openDatabase(address: DatabaseAddress, { readOnly = false } = {}): Promise<Database> {
  return new Database(
    address.kind === "postgres"
      ? (await import("./postgres.ts")).openPostgres(address)
      : (await import("./embedded.ts")).openEmbedded(address.directory, readOnly),
  );
}
