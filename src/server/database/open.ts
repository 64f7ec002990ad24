import type { DatabaseAddress } from "../../config/environment/database-address.ts";
import { Database } from "./database.ts";

/** PostgreSQL is not asked anything yet, so this works while it is down. Only the driver that is needed is loaded. */
export async function openDatabase(address: DatabaseAddress): Promise<Database> {
  return new Database(
    address.kind === "postgres"
      ? (await import("./postgres.ts")).openPostgres(address.url)
      : (await import("./embedded.ts")).openEmbedded(address.directory),
  );
}
