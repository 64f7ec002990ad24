import { rm } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { readInside } from "../../../run-directory/untrusted.ts";
import type { Launch, Launched } from "../launcher.ts";
import type { UnitRun } from "../unit-run.ts";

const MAX_REPORT_BYTES = 16 * 2 ** 20;
const NOWHERE = ["--source=/dev/null/none", "--download-dir=/dev/null/none", "--no-stack-generate"];

const QueueReport = z.array(z.object({ Result: z.string() }));

/** Starts the real queue. A unit that stays in it has nowhere to be copied to, and so fails at once. */
export async function tryQueue(
  { launcher, site }: UnitRun,
  launch: Omit<Launch, "args">,
  more: readonly string[],
): Promise<{ launched: Launched; results: string[] }> {
  const out = join(site.paths.data, "queue.json");
  await rm(out, { recursive: true, force: true });
  const args = ["run", "--all", ...NOWHERE, `--report-file=${out}`, ...more];
  const launched = await launcher.run({ ...launch, args, task: { command: "trial" } });
  const report = await readInside(site.paths.data, out, MAX_REPORT_BYTES);
  const runs = QueueReport.safeParse(JSON.parse(report || "null")).data ?? [];
  return { launched, results: runs.map(({ Result }) => Result) };
}
