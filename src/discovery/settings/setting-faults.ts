import { givenTwice, unfilledIn } from "../../config/repository/cross-checks.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code, didYouMean } from "../../domain/text/text.ts";
import type { Fault } from "../graph/faults.ts";
import type { Root } from "../roots/root.ts";
import type { TreeScan } from "../roots/tree-scan.ts";

/** What is wrong with the keys that count for one stack. */
export function settingFaults(root: Root, scan: TreeScan): Fault[] {
  const { content, path, id } = root;
  const fault = (sample: Root, steps: PropertyKey[], summary: string, remedy: string): Fault => {
    const problem = (): Problem => {
      const { file, line } = scan.own.originOf(path, sample.target?.name ?? null, steps);
      return { summary, remedy, file, line };
    };
    return { key: summary, roots: [root], inConfig: true, breaksOrder: false, problem };
  };
  const faults: Fault[] = [];
  for (const sample of content.kind === "targets" ? content.samples : [root]) {
    const { target, keys, settings } = sample;
    for (const { word, path: steps } of unfilledIn(keys, sample.names)) {
      const perTarget = steps[0] !== "targets_from";
      const labels = Object.keys(target?.labels ?? {}).map((label) => `{${label}}`);
      const remedy = !perTarget
        ? "The list is one for the whole directory, so it cannot depend on a target."
        : target === null
          ? "Give the stack `targets`, or move the setting to an entry for the stacks that have them."
          : content.kind === "targets" || keys.targets_from
            ? "A target from `targets_from` has no labels. Use `{target}`."
            : didYouMean(`{${word}}`, labels) || `Give the target a label ${code(word)}.`;
      const summary = `${code(id)} has no value for ${code(`{${word}}`)}, which ${code(String(steps[0]))} uses.`;
      faults.push(fault(sample, steps, summary, remedy));
    }
    if (sample.wiring.workspaces !== null) {
      const chosen = keys.workspace ?? keys.env_values?.["TF_WORKSPACE"] ?? "{target}";
      if (chosen !== "{target}" && chosen !== target?.name) {
        const summary = `${code(path)} takes its workspaces from the backend, and is given ${code(chosen)} as well.`;
        const steps = keys.workspace ? ["workspace"] : ["env_values", "TF_WORKSPACE"];
        faults.push(fault(sample, steps, summary, "Remove it: each target is planned in the workspace of its name."));
      }
      const { backend, backend_files: files } = root.keys;
      for (const { path: steps } of unfilledIn({ backend, backend_files: files }, { ...root.names, target: null })) {
        const summary = `${code(path)} takes its targets from one backend, so ${code(String(steps[0]))} cannot depend on a target.`;
        faults.push(fault(sample, steps, summary, "Take the placeholder out, or write the names under `targets`."));
      }
    }
    if (settings.source !== null && root.directory.unit !== null) {
      const summary = `${code(path)} is a Terragrunt unit, and has a \`source\` in planlock.yml.`;
      faults.push(fault(sample, ["source"], summary, "Give the module in the unit's `terraform` block."));
    }
    if (settings.source !== null && ["file", "submodule"].includes(scan.codebase.layout.resolve(path).kind)) {
      const summary = `${code(path)} has a \`source\`, and is not a directory.`;
      faults.push(fault(sample, ["source"], summary, "Give the stack another `path`."));
    }
  }
  return faults;
}

/** In a tree's own planlock.yml, where two entries meet on one stack. The parser finds those within one entry. */
export function clashesInFile(scan: TreeScan): Problem[] {
  return scan.roots.flatMap((root) =>
    givenTwice(scan.ownKeys(root)).map(({ name, keys }) => {
      const { file, line } = scan.own.originOf(root.path, root.target?.name ?? null, [keys[0], name]);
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
