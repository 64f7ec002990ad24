import { code } from "../../domain/text/text.ts";
import { ChosenStorage } from "../../protocol/artifacts/chosen-storage.ts";
import type { WorkerRecord } from "../../protocol/queue/workers.ts";
import { failed, passed, type Finding } from "./finding.ts";
import type { LocalSetup } from "./settings.ts";

/** A plan that one process stores where another does not look cannot be applied. */
function judgeWorkers(workers: readonly WorkerRecord[], location: string): Finding[] {
  const remedy = "Give every server and worker the same `storage` and the same S3 endpoint.";
  return workers
    .filter(({ storage, status }) => storage !== location && status !== "outdated")
    .map((worker) => failed(`Worker ${code(worker.name)} uses ${worker.storage}, and not ${location}.`, remedy));
}

/** In a bucket, it writes, reads and deletes something of its own. */
export async function checkStorage(setup: LocalSetup, workers: readonly WorkerRecord[]): Promise<Finding[]> {
  const storage = new ChosenStorage(setup.operator.storage, setup.environment);
  const fault = await storage.check().finally(() => storage.close());
  const tried = storage.kind === "s3" ? ", where a test write was read back and deleted" : "";
  const own =
    fault === undefined
      ? passed(`Plans and logs go to ${storage.location}${tried}.`)
      : failed(fault, "docs/reference/storage.md has the bucket's settings and its policy.");
  return [own, ...judgeWorkers(workers, storage.location)];
}
