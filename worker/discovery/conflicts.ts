import { givenTwice } from "../../src/config/repository.ts";
import type { Problem } from "../../src/core/problem.ts";
import { code } from "../../src/core/text.ts";
import type { Root, Survey } from "./survey.ts";

function conflict(name: string, path: string, remedy: string): Problem {
  return { summary: `${code(name)} is in both \`vars\` and \`secret_vars\` for ${code(path)}.`, remedy };
}

/** In a tree's own planlock.yml, where two entries meet on one stack. The parser finds those within one entry. */
export function conflictsInFile({ roots, own }: Survey, file: string): Problem[] {
  const remedy = "Keep one of them. A later entry takes a secret away with `null`.";
  return roots.flatMap(({ path }) =>
    givenTwice(own.keysFor(path)).map((name) => ({ ...conflict(name, path, remedy), file })),
  );
}

/** In the settings that count, which may take one key from the default branch and the other from a pull request. */
export function conflictsInEffect({ path, settings }: Root): Problem[] {
  const remedy = "Keep one of them. Where it is the default branch's that must go, merge that change first.";
  return givenTwice({ vars: settings.vars, secret_vars: settings.secretVars }).map((name) =>
    conflict(name, path, remedy),
  );
}
