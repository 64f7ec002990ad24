import { edgeNotes } from "../discovery/notes/graph-notes.ts";
import { scanLocally } from "../discovery/local/local.ts";
import { brokenFiles } from "../discovery/notes/file-notes.ts";
import { refusalFor } from "../discovery/notes/limits.ts";
import { isBelow } from "../config/repository/patterns.ts";
import { printable } from "../domain/text/text.ts";
import { printNotes, printProblems } from "./problems.ts";

/** Broken files and edges fail the command, since the list may be wrong; what was found is still printed. */
export async function runStacks({ json, cwd }: { json?: boolean; cwd: string }): Promise<number> {
  const local = await scanLocally(cwd);
  if (!local.ok) {
    printProblems(local.problems);
    return 1;
  }
  const { directory, scan, graph, faults } = local.value;
  const roots = scan.roots.filter(({ path }) => isBelow(path, directory.here));
  const stacks = roots.map((root) => ({
    id: root.id,
    path: root.path,
    kind: root.unit === null ? "module" : "terragrunt",
    depends_on: [...new Set(graph.edges(root).map(({ to }) => to.id))].toSorted(),
  }));

  if (json) process.stdout.write(`${JSON.stringify(stacks, null, 2)}\n`);
  else process.stdout.write(stacks.map(({ id }) => `${printable(id)}\n`).join(""));
  if (!json && stacks.length === 0) {
    process.stderr.write(
      "There are no stacks here. A stack is a directory with a `backend` or `cloud` block, or a terragrunt.hcl.\n",
    );
  }
  printNotes(edgeNotes(graph, roots));
  const here = faults.filter((fault) => fault.roots.some(({ path }) => isBelow(path, directory.here)));
  const broken = refusalFor([...brokenFiles(scan, directory.here), ...here.map(({ problem }) => problem)]);
  printProblems(broken.problems);
  return broken.problems.length > 0 ? 1 : 0;
}
