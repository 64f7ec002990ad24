import { ChosenStorage } from "../../protocol/artifacts/chosen-storage.ts";
import { failed, passed, type Finding } from "./finding.ts";
import type { LocalSetup } from "./settings.ts";

/** In a bucket, it writes, reads and deletes something of its own. */
export async function checkStorage(setup: LocalSetup): Promise<Finding[]> {
  const storage = new ChosenStorage(setup.operator.storage, setup.environment);
  const fault = await storage.check().finally(() => storage.close());
  const tried = storage.kind === "s3" ? ", where a test write was read back and deleted" : "";
  const own =
    fault === undefined
      ? passed(`Plans and logs go to ${storage.location}${tried}.`)
      : failed(fault, "docs/reference/storage.md has the bucket's settings and its policy.");
  return [own];
}
