import { isBelow } from "../../config/repository/patterns.ts";
import type { Problem, Checked } from "../../domain/text/problem.ts";
import { brokenFiles } from "../notes/file-notes.ts";
import { edgeNotes } from "../notes/graph-notes.ts";
import { refusalFor } from "../notes/limits.ts";
import { scanLocally } from "./local.ts";

export interface StackList {
  stacks: { id: string; path: string; kind: string; depends_on: string[] }[];
  notes: Problem[];
  /** Broken files and edges, with which the list may be wrong. */
  problems: Problem[];
}

/** The stacks in or below a directory, for `planlock stacks`. */
export async function listStacks(cwd: string): Promise<Checked<StackList>> {
  const local = await scanLocally(cwd);
  if (!local.ok) return local;
  const { directory, scan, graph, faults } = local.value;
  const roots = scan.roots.filter(({ path }) => isBelow(path, directory.here));
  const stacks = roots.map((root) => ({
    id: root.id,
    path: root.path,
    kind: root.unit === null ? "module" : "terragrunt",
    depends_on: [...new Set(graph.edges(root).map(({ to }) => to.id))].toSorted(),
  }));
  const notes = edgeNotes(graph, roots);
  const here = faults.filter((fault) => fault.roots.some(({ path }) => isBelow(path, directory.here)));
  const broken = refusalFor([...brokenFiles(scan, directory.here), ...here]);
  return { ok: true, value: { stacks, notes, problems: broken.problems } };
}
