import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../domain/text/text.ts";
import { migrate } from "./database/migrate.ts";
import type { Services } from "./services.ts";

const RETRY_MS = 500;

/** What has to be done before a server reads or writes a record. It is tried again until it works. */
export class Preparation {
  /** Undefined once it is done. */
  whyNotDone: string | undefined = "The server is starting.";
  /** False if the server was stopped first. */
  readonly done: Promise<boolean>;

  constructor(services: Services, stopped: AbortSignal) {
    this.done = this.#repeat(services, stopped);
  }

  async #repeat({ database, log }: Services, stopped: AbortSignal): Promise<boolean> {
    for (; !stopped.aborted; await sleep(RETRY_MS)) {
      try {
        await migrate(database);
        this.whyNotDone = undefined;
        return !stopped.aborted;
      } catch (error) {
        const reason = `Planlock cannot use ${database.engine.location}: ${messageOf(error)}`;
        if (reason !== this.whyNotDone) log.warn(reason);
        this.whyNotDone = reason;
      }
    }
    return false;
  }
}
