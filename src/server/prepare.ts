import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../domain/text/text.ts";
import { migrate } from "./database/migrate.ts";
import { checkKey, WrongKey } from "./key-check.ts";
import { Epochs } from "./store/epochs.ts";
import { SigningKeys } from "./store/signing-keys.ts";
import { keepFenceUp, keepTakingBlobs } from "./upgrade/guard.ts";
import { UpgradeRefusal } from "./upgrade/refusals.ts";
import type { UpgradeServices } from "./upgrade/services.ts";
import { upgrade } from "./upgrade/upgrade.ts";
import { syncTokenCopy } from "./worker-tokens/redis-copy.ts";

const RETRY_MS = 500;
/** A person has to act first, and each try may go through all of Redis. */
const RETRY_REFUSED_MS = 3000;

/** What has to be done before a server reads or writes a record. It is tried again until it works. */
export class Preparation {
  /** Undefined once it is done, and from then on unless Redis turns out to hold records that the database lacks. */
  whyNotDone: string | undefined = "The server is starting.";
  /** Whether it has ever been done. Runs may then be under way. */
  wasDone = false;
  /** False if the server was stopped first. */
  readonly done: Promise<boolean>;
  readonly #services: UpgradeServices;

  constructor(services: UpgradeServices, stopped: AbortSignal) {
    this.#services = services;
    this.done = this.#repeat(stopped);
  }

  async #repeat(stopped: AbortSignal): Promise<boolean> {
    const { database } = this.#services;
    while (!stopped.aborted) {
      let failure = `Planlock cannot use ${database.engine.location}`;
      try {
        await migrate(database);
        failure = "Planlock has to import any records of an earlier release from Redis first, and will try again";
        const state = await upgrade(this.#services, stopped);
        await checkKey(database, this.#services.settings.keys);
        await new SigningKeys(database, this.#services.settings.keys).followKeyring(Date.now());
        // The database may have been put back while no server was running.
        await new Epochs(database).begin();
        await syncTokenCopy(this.#services);
        this.whyNotDone = undefined;
        this.wasDone = true;
        void keepFenceUp(this.#services, state, (refusal) => this.#report("error", refusal), stopped);
        if (state.phase === "imported") void keepTakingBlobs(this.#services, state, stopped);
        return !stopped.aborted;
      } catch (error) {
        if (stopped.aborted) break;
        const isRefusal = error instanceof UpgradeRefusal || error instanceof WrongKey;
        this.#report(isRefusal ? "error" : "warn", isRefusal ? error.message : `${failure}: ${messageOf(error)}`);
        await sleep(isRefusal ? RETRY_REFUSED_MS : RETRY_MS, undefined, { signal: stopped }).catch(() => {});
      }
    }
    return false;
  }

  #report(level: "warn" | "error", reason: string | undefined): void {
    if (reason !== undefined && reason !== this.whyNotDone) this.#services.log[level](reason);
    this.whyNotDone = reason;
  }
}
