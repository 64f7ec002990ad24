import { ChosenStorage } from "../../protocol/artifacts/chosen-storage.ts";
import { failed, passed, unchecked, type Finding } from "./finding.ts";
import type { LocalSetup } from "./settings.ts";

/** In a bucket, it writes, reads and deletes something of its own. */
export async function checkStorage(setup: LocalSetup): Promise<Finding[]> {
  if (setup.role === "worker")
    return [unchecked("A worker stores plans and logs through the servers.", "Run this with a server's settings.")];
  const storage = new ChosenStorage(setup.operator.storage, setup.environment);
  const fault = await storage.check().finally(() => storage.close());
  const tried = storage.kind === "s3" ? ", where a test write was read back and deleted" : "";
  const own =
    fault === undefined
      ? passed(`Plans and logs go to ${storage.location}${tried}.`)
      : failed(fault, "docs/reference/storage.md has the bucket's settings and its policy.");
  return [own];
}
