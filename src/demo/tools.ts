import { type Environment, dataDirectory, downloadDirectory, given } from "../config/environment/environment.ts";
import { readOperatorFile } from "../config/operator/operator.ts";
import type { Checked } from "../domain/text/problem.ts";
import { downloadBinary } from "../../worker/downloads/binaries.ts";
import { DownloadCache } from "../../worker/downloads/cache.ts";
import { ensureTools, type Toolchain } from "../toolchain/ensure-tools.ts";
import { OPENTOFU_VERSION } from "../toolchain/tools.ts";

/** The demo's programs. Where no package manager gives OpenTofu, it comes as a worker's would. */
export function ensureDemoTools(environment: Environment, say: (line: string) => void): Promise<Checked<Toolchain>> {
  async function downloadOpenTofu(): Promise<string> {
    const operator = await readOperatorFile(given(environment, "PLANLOCK_CONFIG"));
    if (!operator.ok) throw new Error(operator.problems.map(({ summary }) => summary).join(" "));
    const cache = new DownloadCache(downloadDirectory(environment, dataDirectory(environment)));
    const wanted = { product: "tofu", version: OPENTOFU_VERSION, sources: operator.value } as const;
    return (await downloadBinary(wanted, cache, say, new AbortController().signal)).directory;
  }
  return ensureTools(["git", "redis-server", "tofu"], say, {
    path: environment.PATH,
    downloads: { tofu: downloadOpenTofu },
  });
}
