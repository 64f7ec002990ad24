import type { Project } from "../../domain/stacks/discovery.ts";
import { directoryOf } from "../../domain/commands/selection.ts";
import type { TreeScan } from "./tree-scan.ts";

/** The stacks of which the id does not tell all that `atlantis plan` can ask for. */
export function projectsIn({ roots }: TreeScan): Project[] {
  return roots
    .map(({ id, path, settings, keys }) => ({
      id,
      path,
      workspace: settings.workspace ?? "default",
      name: keys.project ?? null,
    }))
    .filter(({ id, path, workspace, name }) => name !== null || workspace !== "default" || directoryOf(id) !== path);
}
