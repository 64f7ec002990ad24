import { randomBytes, randomUUID } from "node:crypto";
import type { Logger } from "pino";
import { within } from "../deadline.ts";
import { WorkingData } from "../store/working-data.ts";
import type { Database } from "./database.ts";
import { DatabaseFault, type FaultKind } from "./faults.ts";
import { checkRelease } from "./migrate.ts";

const PROBE_WITHIN_MS = 3000;
/** An answer is reused for this long, so that no number of requests adds to the database's trouble. */
const FRESH_MS = 200;
/** On PostgreSQL, a look at the disk writes a temporary file. */
const DISK_EVERY_MS = { embedded: 0, postgres: 30_000 };
/** What has to fit before a database that was full counts as working. Random, so that it is not compressed. */
const PROOF_BYTES = 1024 * 1024;

/** Whether the database works, by every statement that this server sends and by probes. Each cause is logged once. */
export class DatabaseHealth {
  /** Undefined while it works. */
  trouble: DatabaseFault | undefined;
  /** Rises when webhooks or workers' requests may have been refused, so that the timers make up for them. */
  interruptions = 0;
  readonly #database: Database;
  readonly #log: Logger;
  readonly #maxGapMs: number;
  readonly #logged = new Set<FaultKind>();
  #workingSince = performance.now();
  #workedAt = this.#workingSince;
  #diskCheckedAt = -Infinity;
  #probe: { done: Promise<void>; endedAt: number } | undefined;

  constructor(database: Database, leaseMs: number, log: Logger) {
    this.#database = database;
    this.#log = log;
    this.#maxGapMs = leaseMs / 2;
  }

  /** Probes, and gives `trouble`. The first call must wait until the database has its tables. */
  async check(): Promise<DatabaseFault | undefined> {
    if (this.#probe === undefined) this.#database.engine.events.on("fault", (fault) => this.#note(fault));
    if (this.#probe === undefined || performance.now() - this.#probe.endedAt > FRESH_MS) {
      const probe = { done: this.#runProbe().then(() => void (probe.endedAt = performance.now())), endedAt: Infinity };
      this.#probe = probe;
    }
    await this.#probe.done;
    return this.trouble;
  }

  /** Why no new work may be taken on. It asks the database only after something has failed. */
  async refusal(): Promise<DatabaseFault | undefined> {
    return this.trouble && this.check();
  }

  /** Whether this server has seen the database work, without a break, for the last `durationMs`. */
  hasWorkedFor(durationMs: number): boolean {
    const now = performance.now();
    const isWorking = this.trouble === undefined && now - this.#workedAt <= this.#maxGapMs;
    return isWorking && now - this.#workingSince >= durationMs;
  }

  /** For a webhook that was refused, though the database may only have been slow. */
  noteInterruption(): void {
    this.interruptions += 1;
  }

  #note(fault: DatabaseFault): void {
    // Only some pages of a file may be damaged, so no probe could show that it is whole again.
    if (this.trouble?.kind === "damaged" && this.#database.engine.kind === "embedded") return;
    this.trouble = fault;
    if (!this.#logged.has(fault.kind)) this.#log.error({ database: this.#database.engine.location }, fault.message);
    this.#logged.add(fault.kind);
  }

  async #runProbe(): Promise<void> {
    const before = this.trouble;
    if (before?.kind === "damaged" && this.#database.engine.kind === "embedded") return;
    // The probe's statements are fixed, so one that is at fault itself has found no table.
    const failure = this.#tryDatabase().then(
      () => undefined,
      (error: unknown) => (error instanceof DatabaseFault ? error : new DatabaseFault("emptied", error)),
    );
    const fault = await within(PROBE_WITHIN_MS, failure).catch(
      () => new DatabaseFault("unreachable", `it was silent for ${PROBE_WITHIN_MS / 1000} s`),
    );
    if (fault !== undefined) return this.#note(fault);
    if (this.trouble !== before) return;
    const now = performance.now();
    // A gap means that the database hung for a while, or that this process did.
    if (before !== undefined || now - this.#workedAt > this.#maxGapMs) {
      this.#workingSince = now;
      this.interruptions += 1;
    }
    this.#workedAt = now;
    this.trouble = undefined;
    this.#logged.clear();
    if (before !== undefined) this.#log.info("The database works again.");
  }

  async #tryDatabase(): Promise<void> {
    const { engine, sql } = this.#database;
    const [isRecovering, wasFull] = [this.trouble !== undefined, this.#logged.has("full")];
    await checkRelease(this.#database);
    // It is judged as a write, and has nothing to sync.
    await sql.deleteFrom("working_data").where("scope", "=", "").execute();
    if (isRecovering || performance.now() - this.#diskCheckedAt >= DISK_EVERY_MS[engine.kind]) {
      await engine.checkDisk();
      this.#diskCheckedAt = performance.now();
    }
    if (!isRecovering) return;
    // Only a real write shows a quota, or a commit that waits for a standby.
    const [data, name] = [new WorkingData(this.#database), randomUUID()];
    await data.set("probe", name, wasFull ? randomBytes(PROOF_BYTES).toString("base64") : "", PROBE_WITHIN_MS);
    await data.remove("probe", name);
  }
}
