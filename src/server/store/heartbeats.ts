import { isRunning } from "../../domain/runs/run.ts";
import type { RunFields } from "../../domain/subjects/shared-fields.ts";
import type { WorkingData } from "./working-data.ts";

/** Kept apart from the records, so that a heartbeat never waits for a decision. */
export class HeartbeatStore {
  readonly #data: WorkingData;
  readonly #leaseMs: number;

  constructor(data: WorkingData, leaseMs: number) {
    this.#data = data;
    this.#leaseMs = leaseMs;
  }

  beat(runId: string): Promise<void> {
    return this.#data.set("heartbeat", runId, "", this.#leaseMs);
  }

  /** The ids of the runs whose worker was heard from within the lease. */
  async alive({ runs }: RunFields): Promise<Set<string>> {
    const ids = runs.filter(isRunning).map(({ id }) => id);
    return new Set(await this.#data.present("heartbeat", ids));
  }
}
