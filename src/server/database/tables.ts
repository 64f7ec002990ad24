import type { RecordTables } from "./migrations/001-records.ts";
import type { AuditTables } from "./migrations/002-audit.ts";
import type { BlobTables } from "./migrations/003-blobs.ts";
import type { ImportTables } from "./migrations/004-import.ts";
import type { RestoreTables } from "./migrations/005-restore.ts";
import type { WorkerTokenTables } from "./migrations/006-worker-tokens.ts";
import type { SigningKeyTables } from "./migrations/007-signing-keys.ts";
import type { EnginePinTables } from "./migrations/008-engine-pins.ts";

/** Each table's type stands beside the migration that last changed it. */
export type Tables = RecordTables &
  AuditTables &
  BlobTables &
  ImportTables &
  RestoreTables &
  WorkerTokenTables &
  SigningKeyTables &
  EnginePinTables;
