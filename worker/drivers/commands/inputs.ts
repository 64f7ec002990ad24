import { join } from "node:path";
import type { Checked, Problem } from "../../../src/domain/text/problem.ts";
import { code } from "../../../src/domain/text/text.ts";
import { hclLiteral } from "../../engines/hcl.ts";
import { isWithin } from "../../run-directory/run-paths.ts";
import { resolveInside, writeForRun } from "../../run-directory/untrusted.ts";
import { isObject } from "../plan/exact-json.ts";
import type { PlanJson } from "../plan/plan-json.ts";
import type { Site } from "../site.ts";

/** Flags that name files. No value goes in an argument, where any process on the machine could read it. */
export interface InputFlags {
  variables: string[];
  backend: string[];
}

const IDENTIFIER = /^[A-Za-z_][\w-]*$/;

/** HCL rather than JSON, in whose strings OpenTofu expands templates and Terraform does not. */
function backendFile(settings: Readonly<Record<string, unknown>>): string {
  const lines = Object.entries(settings).map(([name, value]) =>
    // The one setting of any backend that is a block and not an attribute.
    name === "workspaces" && isObject(value) && Object.keys(value).every((key) => IDENTIFIER.test(key))
      ? `workspaces {\n${backendFile(value)}}\n`
      : `${name} = ${hclLiteral(value)}\n`,
  );
  return lines.join("");
}

/** Put together as text, which keeps every digit of a given number. Neither binary expands a template in this form. */
function variablesFile({ settings, given }: Site): string {
  const fixed = Object.entries(settings.vars).map(([name, value]) => [name, JSON.stringify(value)]);
  const all = Object.entries<string>({ ...Object.fromEntries(fixed), ...given });
  return `{\n${all.map(([name, json]) => `  ${JSON.stringify(name)}: ${json}`).join(",\n")}\n}\n`;
}

/** A process cannot start with a much longer variable, and no key or passphrase is one. */
const MAX_VARIABLE_LENGTH = 16_384;

/** A plan's values, as `TF_VAR_` variables spell them. */
export function asEnvironment(variables: PlanJson["variables"]): Record<string, string> {
  const spelt = Object.entries(variables).flatMap(([name, { value }]) => {
    if (value === null || value === undefined) return [];
    const text = typeof value === "string" ? value : hclLiteral(value);
    return text.length > MAX_VARIABLE_LENGTH || text.includes("\0") ? [] : [[`TF_VAR_${name}`, text] as const];
  });
  return Object.fromEntries(spelt);
}

export async function writeInputs(site: Site): Promise<Checked<InputFlags>> {
  const { paths, settings, given } = site;
  const problems: Problem[] = Object.keys(settings.backend)
    .filter((name) => !IDENTIFIER.test(name))
    .map((name) => ({
      summary: `${code(name)} is not the name of a backend setting.`,
      remedy: "Correct `backend` in planlock.yml. Write a nested setting as a map.",
    }));
  const flagsFor = (files: readonly string[], flag: string, noun: string, key: string): string[] =>
    files.map((file) => {
      const path = join(paths.tree, file);
      if (!isWithin(paths.tree, path) || resolveInside(paths.tree, path, "file") === undefined) {
        problems.push({
          summary: `The ${noun} ${code(file)} is not in the repository, or a link leads out of it on the way.`,
          remedy: `Put the file itself in the repository, in place of any link, or correct ${code(key)} in planlock.yml.`,
        });
      }
      return `${flag}=${path}`;
    });
  const backendFiles = settings.backendFiles ?? [];
  const flags: InputFlags = {
    variables: flagsFor(settings.varFiles, "-var-file", "variable file", "var_files"),
    backend: flagsFor(backendFiles, "-backend-config", "backend file", "backend_files"),
  };
  for (const file of backendFiles.filter((name) => name.includes("="))) {
    const summary = `The backend file ${code(file)} has \`=\` in its path, so \`init\` would take the path for a setting.`;
    problems.push({ summary, remedy: "Rename it, and correct `backend_files` in planlock.yml." });
  }
  if (problems.length > 0) return { ok: false, problems };

  // The last file wins, so `vars` beat `var_files`, and `backend` beats `backend_files`.
  if (Object.keys({ ...settings.vars, ...given }).length > 0) {
    writeForRun(paths.variables, variablesFile(site));
    flags.variables.push(`-var-file=${paths.variables}`);
  }
  if (Object.keys(settings.backend).length > 0) {
    writeForRun(paths.backend, backendFile(settings.backend));
    flags.backend.push(`-backend-config=${paths.backend}`);
  }
  return { ok: true, value: flags };
}
