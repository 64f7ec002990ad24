import { realpath } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, normalize } from "node:path";
import { z } from "zod";
import type { Problem } from "../../../src/domain/text/problem.ts";
import { code } from "../../../src/domain/text/text.ts";
import { unlessMissing } from "../../faults.ts";
import { hasVersion1Layout, isWithin, type RunPaths } from "../../run-directory/run-paths.ts";
import { readInside } from "../../run-directory/untrusted.ts";
import type { Session } from "../commands/session.ts";

const MAX_RECORD_BYTES = 4 * 2 ** 20;

/** What `init` records in the data directory, after overrides and `-backend-config` have had their say. */
const Backend = z.object({ type: z.string(), config: z.record(z.string(), z.unknown()) });
export type Backend = z.infer<typeof Backend>;
const Initialised = z.object({ backend: Backend.nullish() });

async function resolveExistingPart(path: string): Promise<string> {
  return (await unlessMissing(realpath(path))) ?? join(await resolveExistingPart(dirname(path)), basename(path));
}

async function outlastsRun(path: unknown, paths: RunPaths): Promise<boolean> {
  // A path under /proc means something else to each process: /proc/self/cwd is the stack's directory.
  if (typeof path !== "string" || !isAbsolute(path) || isWithin("/proc", path)) return false;
  if (isWithin(paths.root, path)) return false;
  return !isWithin(await realpath(paths.root), await resolveExistingPart(normalize(path)));
}

/** After `init`. Undefined when the stack has none. */
export async function initialisedBackend({ site: { paths }, dataDirectory }: Session): Promise<Backend | undefined> {
  const root = hasVersion1Layout(paths) ? paths.data : paths.tree;
  const recorded = await readInside(root, join(dataDirectory, "terraform.tfstate"), MAX_RECORD_BYTES);
  return (recorded === undefined ? undefined : Initialised.parse(JSON.parse(recorded)).backend) ?? undefined;
}

/** Refuses a stack whose state would be removed with the run's directory, leaving its resources unrecorded. */
export async function checkStateLocation(
  backend: Backend | undefined,
  paths: RunPaths,
  workspace: string | null,
  sandboxed: boolean,
): Promise<Problem[]> {
  if (!backend || backend.type === "inmem") {
    const summary = "The stack has no backend that keeps its state, which would be lost when the run ends.";
    const remedy =
      "Add a `backend` block, such as `s3`, `gcs` or `pg`, and move any existing state there with `init -migrate-state`. " +
      "`backend` in planlock.yml only fills such a block in. If this is not a stack, list it under `ignore`.";
    return [{ summary, remedy }];
  }
  if (backend.type !== "local") return [];
  if (sandboxed) {
    const summary =
      "The `local` backend would keep the stack's state inside the run's sandbox, where it does not last.";
    return [{ summary, remedy: "Use a remote backend, such as `s3`, `gcs` or `pg`." }];
  }
  const setting = workspace === null ? "path" : "workspace_dir";
  if (await outlastsRun(backend.config[setting], paths)) return [];
  const summary = "The `local` backend would keep the stack's state in the run's directory, which is thrown away.";
  const remedy = `Use a remote backend, or set ${code(setting)} to an absolute path on storage that every worker shares.`;
  return [{ summary, remedy }];
}
