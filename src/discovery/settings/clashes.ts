import type { Config } from "../../config/repository/config.ts";
import { givenTwice } from "../../config/repository/cross-checks.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import type { Root } from "../roots/root.ts";

/* A clash is one variable that two of `vars`, `inputs` and `secret_vars` both give. */

/** In a tree's own planlock.yml, where two entries meet on one stack. The parser finds those within one entry. */
export function clashesInFile({ roots, own }: { roots: readonly Root[]; own: Config }): Problem[] {
  return roots.flatMap((root) =>
    givenTwice(own.keysFor(root.path, root.target?.name)).map(({ name, keys }) => {
      const { file, line } = own.originOf(root.path, root.target?.name ?? null, [keys[0], name]);
      const remedy = "Keep one of them. A later entry takes a secret or an input away with `null`.";
      return { summary: clash(name, keys, root), remedy, file, line };
    }),
  );
}

/** In the settings that count, which may take one key from the default branch and the other from a pull request. */
export function clashesInEffect(root: Root): Problem[] {
  const { settings, keys } = root;
  const remedy = "Keep one of them. Where it is the default branch's that must go, merge that change first.";
  return givenTwice({ vars: settings.vars, inputs: keys.inputs, secret_vars: settings.secretVars }).map((found) => ({
    summary: clash(found.name, found.keys, root),
    remedy,
  }));
}

function clash(name: string, keys: readonly string[], { id }: Root): string {
  return `${code(name)} is in both ${keys.map(code).join(" and ")} for ${code(id)}.`;
}
