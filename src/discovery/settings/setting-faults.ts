import { unfilledIn } from "../../config/repository/cross-checks.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code, didYouMean } from "../../domain/text/text.ts";
import type { Fault } from "../roots/fault.ts";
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
    if (settings.source !== null && root.unit !== null) {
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
