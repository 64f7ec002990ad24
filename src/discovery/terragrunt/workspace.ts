import { at, elementsOf, entriesOf, exactly, stringsIn, truth, UNKNOWN, type Values } from "../hcl/values.ts";
import type { UnitDescription } from "./unit.ts";

function chosenByHook(config: Values): boolean {
  const words = stringsIn(
    ["before_hook", "after_hook"].flatMap((type) => at(elementsOf(at(config, "terraform", type)), "execute")),
  );
  return words.some((word) => /^workspace$|\bworkspace\s+(select|new)\b/.test(word));
}

const extraArguments = (config: Values): Values => elementsOf(at(config, "terraform", "extra_arguments"));
const variableIn = (blocks: Values): Values => at(blocks, "env_vars", "TF_WORKSPACE");

/** As in a run: a hook wins over planlock.yml, and that over `TF_WORKSPACE`. */
export function workspaceOf(config: Values, configured: string | null): string {
  if (chosenByHook(config)) return UNKNOWN;
  const variable = variableIn(extraArguments(config));
  return configured ?? (variable.length === 0 ? "default" : (exactly(variable) ?? UNKNOWN));
}

/** To read outputs, Terragrunt takes a `remote_state` block alone, or else what the unit gives to `output`. */
export function hiddenWorkspaceOf(config: Values): UnitDescription["hiddenWorkspace"] {
  if (chosenByHook(config)) return "hook";
  // `env_vars` that are wholly unknown, as credentials often are, are not taken to choose one.
  const choosers = extraArguments(config).filter((block) =>
    entriesOf(at([block], "env_vars")).some(([name]) => name === "TF_WORKSPACE"),
  );
  if (choosers.length === 0 || exactly(variableIn(choosers)) === "default") return null;
  const shortcut = at(config, "remote_state").some(
    (block) => block !== null && truth(at([block], "disable_dependency_optimization")) !== true,
  );
  const given = choosers.every((block) => stringsIn(at([block], "commands")).includes("output"));
  return given && !shortcut ? null : "TF_WORKSPACE";
}
