import { resolve } from "node:path";
import { z } from "zod";
import { isWithin } from "../../run-directory/run-paths.ts";
import { render } from "./render.ts";
import { mayHave, type UnitFiles } from "./unit-files.ts";
import type { UnitRun } from "./unit-run.ts";

const Rendered = z.object({ download_dir: z.string().nullish() });

/**
 * Whether the unit has Terragrunt copy its source out of the checkout, where it could not be kept with the plan and
 * other runs might share it. No plan depends on that place, since Terragrunt names the copy after the checkout's path.
 */
export async function downloadsOutside(unitRun: UnitRun, files: UnitFiles): Promise<boolean> {
  const { launcher, site, unit } = unitRun;
  let chosen = site.settings.envValues?.TG_DOWNLOAD_DIR;
  if (!chosen && mayHave(files, "download_dir")) {
    chosen = (await render(Rendered, unitRun.configurationOf(unit), launcher))?.download_dir ?? undefined;
  }
  return !isWithin(launcher.tree, resolve(unit, chosen ?? ""));
}
