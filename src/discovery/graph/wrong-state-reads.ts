import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { memoize } from "../memoize.ts";
import type { Codebase } from "../modules/codebase.ts";
import type { Fault } from "../roots/fault.ts";
import type { Root } from "../roots/root.ts";
import { NO_BACKEND_FILES } from "../states/backend-files.ts";
import { identifyUnit } from "../states/state.ts";
import { describeUnit } from "../terragrunt/units.ts";
import type { Edge } from "./edges.ts";

const BY_INPUTS = "Pass the values with `inputs` in planlock.yml, in place of the `dependency`";

/** Finds the edges along which outputs would come from another state than the one that Planlock applies. */
export function wrongStateReads(codebase: Codebase): (reader: Root, edges: readonly Edge[]) => Promise<Fault[]> {
  const keysOf = memoize((root: Root) => relocatingKeys(codebase, root));

  async function unknownToTerragrunt(reader: Root, { to, by }: Edge): Promise<Problem | null> {
    if (by !== "Terragrunt") return null;
    const keys = to.kind === "targets" ? null : await keysOf(to);
    if (keys?.length === 0) return null;
    const start = `${code(reader.id)} has a \`dependency\` on ${code(to.path)}, and Terragrunt does not know the`;
    const end = "that planlock.yml gives that unit, so it would read another state.";
    if (keys === null || to.target !== null) return { summary: `${start} targets ${end}`, remedy: `${BY_INPUTS}.` };
    const remedy = `${BY_INPUTS}, or have the unit's own files say where its state is.`;
    return { summary: `${start} ${keys.map(code).join(" and ")} ${end}`, remedy };
  }

  return async (reader, edges) => {
    const faults = new Map<string, Fault>();
    for (const edge of edges) {
      const key = `misread ${reader.id} ${edge.to.path}`;
      if (edge.reads === null || faults.has(key)) continue;
      const found = hiddenWorkspace(reader, edge) ?? (await unknownToTerragrunt(reader, edge));
      if (found === null) continue;
      const problem = (): Problem => ({ ...found, ...edge.where() });
      faults.set(key, { key, roots: [reader], inConfig: false, breaksOrder: false, breaksReads: true, problem });
    }
    return [...faults.values()];
  };
}

/** The keys of planlock.yml without which the unit's files lead to another state. */
async function relocatingKeys(codebase: Codebase, { path, unit, settings, state }: Root): Promise<string[]> {
  const present = (values: Record<string, object | null>): string[] =>
    Object.entries(values).flatMap(([key, value]) => (Object.keys(value ?? {}).length > 0 ? [key] : []));
  const direct = [...(settings.workspace === null ? [] : ["workspace"]), ...present({ backend: settings.backend })];
  const keys = direct.length > 0 ? direct : present({ vars: settings.vars, var_files: settings.varFiles });
  if (unit === null || keys.length === 0) return [];
  const bare = { ...settings, workspace: null, backend: {}, vars: {}, varFiles: [] };
  const own = identifyUnit(path, await describeUnit(codebase, unit, bare), bare, NO_BACKEND_FILES);
  return own.id === state.id ? [] : keys;
}

function hiddenWorkspace(reader: Root, { to, by }: Edge): Problem | null {
  const roots = to.content.kind === "targets" ? to.content.samples : [to];
  const [chooser] = roots.flatMap(({ content, settings }) => {
    const hidden = content.kind === "terragrunt" ? content.unit.hiddenWorkspace : null;
    // The setting wins over the variable, but only the runs in which Planlock reads outputs know of it.
    const overruled = hidden === "TF_WORKSPACE" && settings.workspace !== null && by !== "Terragrunt";
    return hidden === null || overruled ? [] : [hidden];
  });
  if (chooser === undefined) return null;
  const how = chooser === "hook" ? "a hook" : "`TF_WORKSPACE`";
  return {
    summary: `${code(reader.id)} reads outputs of ${code(to.path)}, whose workspace is chosen by ${how}, so they could come from another workspace.`,
    remedy:
      "Choose it with `TF_WORKSPACE` in `extra_arguments` whose `commands` include `output`, and set `disable_dependency_optimization = true` in any `remote_state`. Or use `workspace` and `inputs` in planlock.yml instead.",
    file: `${to.path}/terragrunt.hcl`,
  };
}
