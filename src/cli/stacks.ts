import { edgeNotes } from "../discovery/graph/notes.ts";
import { surveyLocally } from "../discovery/local/local.ts";
import { brokenFiles } from "../discovery/notes/notes.ts";
import { refusal } from "../discovery/notes/wording.ts";
import { isBelow } from "../config/repository/patterns.ts";
import { printable } from "../domain/text/text.ts";
import { printNotes, printProblems } from "./problems.ts";

/** Broken files and edges fail the command, since the list may be wrong; what was found is still printed. */
export async function runStacks({ json, cwd }: { json?: boolean; cwd: string }): Promise<number> {
  const local = await surveyLocally(cwd);
  if (!local.ok) {
    printProblems(local.problems);
    return 1;
  }
  const { directory, survey, graph, faults } = local.value;
  const roots = survey.roots.filter(({ path }) => isBelow(path, directory.here));
  const stacks = roots.map((root) => ({
    id: root.id,
    path: root.path,
    kind: root.site.unit === null ? "module" : "terragrunt",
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
  const broken = refusal([...brokenFiles(survey, directory.here), ...here.map(({ problem }) => problem)]);
  printProblems(broken.problems);
  return broken.problems.length > 0 ? 1 : 0;
}
