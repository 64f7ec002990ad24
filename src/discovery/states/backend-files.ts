import type { Settings } from "../../domain/stacks/stack.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { unlessTooComplex } from "../hcl/budget.ts";
import { members } from "../hcl/expression.ts";
import { ANYTHING, LISTED, union, type Values } from "../hcl/values.ts";
import { filesForAnyTarget } from "../modules/calls.ts";
import type { Codebase } from "../modules/codebase.ts";
import { assemble } from "../modules/module.ts";
import { Scope } from "../modules/scope.ts";

/** What a stack's `backend_files` set. */
export interface BackendFiles {
  settings: ReadonlyMap<string, Values>;
  /** If there are any, `settings` may lack the one that says where the state is. */
  problems: Problem[];
}

export const NO_BACKEND_FILES: BackendFiles = { settings: new Map(), problems: [] };

/** As with `init`, the last file to give a setting wins, whatever its name ends in. */
export async function readBackendFiles(codebase: Codebase, id: string, settings: Settings): Promise<BackendFiles> {
  if (settings.backendFiles === undefined) return NO_BACKEND_FILES;
  const paths = filesForAnyTarget(codebase, settings.backendFiles);
  const anyTarget = settings.backendFiles.some((path) => path.includes(LISTED));
  const exists = (path: string): boolean => codebase.layout.resolve(path).kind === "file";
  const problems: Problem[] = paths
    .filter((path) => !exists(path))
    .map((path) => ({
      summary: `The backend file ${code(path)} of ${code(id.replace(`@${LISTED}`, ""))} is not in the repository.`,
      remedy: "Commit it, or correct `backend_files` in planlock.yml.",
    }));
  const given = new Map<string, Values>();
  for (const { body, fault, path } of await codebase.parse(paths.filter(exists))) {
    // A broken file of one target shows in that target, once the list is read.
    if (fault !== null && !anyTarget) problems.push({ ...fault, file: path });
    const scope = Scope.standalone(assemble(".", []));
    for (const [name, expression] of members(body)) {
      const values = unlessTooComplex(() => scope.evaluate(expression)) ?? ANYTHING;
      given.set(name, anyTarget ? union([given.get(name) ?? [], values]) : values);
    }
  }
  return { settings: given, problems };
}
