import { accessSync, constants, statSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { type Binary, isStandard } from "../../src/config/repository/binaries.ts";
import type { Checked } from "../../src/domain/text/problem.ts";
import { code } from "../../src/domain/text/text.ts";

export interface Version {
  product: Binary;
  number: string;
}

function isExecutable(file: string): boolean {
  try {
    if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return false;
    accessSync(file, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** Relative entries of `path` are passed over: they would find a program in the pull request's own files. */
export function findProgram(name: string, path: string): string | undefined {
  const candidates = isAbsolute(name) ? [name] : path.split(delimiter).map((directory) => join(directory, name));
  return candidates.filter(isAbsolute).find(isExecutable);
}

export async function findBinary(name: string, listed: readonly string[], path: string): Promise<Checked<string>> {
  const standard = isStandard(name);
  if (!standard && !listed.includes(name)) {
    const summary = "`binary` names a program that the operator has not listed.";
    const remedy = "Use `tofu` or `terraform`, or ask the operator to add the path to `binaries` in `PLANLOCK_CONFIG`.";
    return { ok: false, problems: [{ summary, remedy }] };
  }
  const found = findProgram(name, path);
  if (found !== undefined) return { ok: true, value: found };
  const summary = `${standard ? code(name) : "The program that `binary` names"} is not installed where this stack runs.`;
  const remedy = `Install it${standard ? " on the `PATH`" : ""} there, or set \`binary\` in planlock.yml to one that is.`;
  return { ok: false, problems: [{ summary, remedy }] };
}

/** Reads the text of `version`, because its JSON form does not say which product it is. */
export function parseVersion(output: string): Version | undefined {
  const [, product, number] = /^(OpenTofu|Terraform) v(\d+\.\d+\.\d+[\w.+-]{0,40})/m.exec(output) ?? [];
  return number === undefined ? undefined : { product: product === "OpenTofu" ? "tofu" : "terraform", number };
}

export function versionLabel(version: Version): string {
  return `${version.product} ${version.number}`;
}

/** The binary's part of a plan's `binaryVersion`. */
export function parseLabel(label: string): Version | undefined {
  const [product = "", number] = label.split(" ");
  return isStandard(product) && number !== undefined ? { product, number } : undefined;
}

/** The first 1.x release of each product that has the feature. */
const FEATURES = {
  jsonInit: { tofu: 7, terraform: 9 },
  /** Variables in module sources, which each command that loads the modules must then be given. */
  earlyVariables: { tofu: 8, terraform: 15 },
  /** Variables in `backend` and `encryption`, which every command must then be given. */
  backendVariables: { tofu: 8, terraform: Infinity },
  /** It takes the `required_version` of a `.tf` file to be about Terraform, and does not hold itself to it. */
  ownConstraints: { tofu: 12, terraform: Infinity },
  ephemeralVariables: { tofu: 11, terraform: 10 },
};

export function supports(version: Version, feature: keyof typeof FEATURES): boolean {
  const [major = 0, minor = 0] = version.number.split(".").map(Number);
  const since = FEATURES[feature][version.product];
  return Number.isFinite(since) && (major > 1 || (major === 1 && minor >= since));
}
