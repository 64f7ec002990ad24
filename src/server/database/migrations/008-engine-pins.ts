import { sql, type Kysely } from "kysely";

export interface EnginePinTables {
  /** `source` is in lower case. A row is never removed, and only an operator changes one. */
  engine_pins: {
    source: string;
    type: "rpc" | "shared";
    version: string;
    platform: string;
    sha256: string;
    pinned_at: number;
    accepted_by: string | null;
  };
}

export async function up(database: Kysely<unknown>): Promise<void> {
  await sql`create table engine_pins (source text not null, type text not null, version text not null,
    platform text not null, sha256 text not null, pinned_at bigint not null, accepted_by text,
    primary key (source, type, version, platform))`.execute(database);
}
