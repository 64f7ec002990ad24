import { surveyLocally } from "../../worker/discovery/local.ts";
import { terragruntNotes } from "../../worker/discovery/terragrunt.ts";
import { isBelow } from "../config/patterns.ts";
import { printable } from "../core/text.ts";
import { printNotes, printProblems } from "./problems.ts";

/** Broken files fail the command, since a stack may be missing from the list; what was found is still printed. */
export async function runStacks({ json, cwd }: { json?: boolean; cwd: string }): Promise<number> {
  const local = await surveyLocally(cwd);
  if (!local.ok) {
    printProblems(local.problems);
    return 1;
  }
  const { directory, survey } = local.value;
  const stacks = survey.roots
    .filter(({ path }) => isBelow(path, directory.here))
    .map(({ path }) => ({ id: path, path, kind: "module", depends_on: [] }));

  if (json) process.stdout.write(`${JSON.stringify(stacks, null, 2)}\n`);
  else process.stdout.write(stacks.map(({ id }) => `${printable(id)}\n`).join(""));
  if (!json && stacks.length === 0) {
    process.stderr.write("There are no stacks here. A stack is a directory with a `backend` or `cloud` block.\n");
  }
  printNotes(terragruntNotes(survey));
  const broken = survey.found.modules.flatMap((module) =>
    isBelow(module.directory, directory.here) ? module.problems : [],
  );
  printProblems(broken);
  return broken.length > 0 ? 1 : 0;
}
