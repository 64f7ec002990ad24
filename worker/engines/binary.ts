import { coerce, satisfies } from "semver";
import { type Binary, isStandard } from "../../src/config/repository/binaries.ts";
import type { Checked } from "../../src/domain/text/problem.ts";
import { code } from "../../src/domain/text/text.ts";
import { which } from "../../src/toolchain/which.ts";

export interface Version {
  product: Binary;
  number: string;
}

export async function findBinary(name: string, listed: readonly string[], path: string): Promise<Checked<string>> {
  const standard = isStandard(name);
  if (!standard && !listed.includes(name)) {
    const summary = "`binary` names a program that the operator has not listed.";
    const remedy = "Use `tofu` or `terraform`, or ask the operator to add the path to `binaries` in `PLANLOCK_CONFIG`.";
    return { ok: false, problems: [{ summary, remedy }] };
  }
  const found = which(name, path);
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

/** The releases of each product that have the feature. A prerelease counts as its release. */
const FEATURES = {
  jsonInit: { tofu: ">=1.7", terraform: ">=1.9" },
  /** Variables in module sources, which each command that loads the modules must then be given. */
  earlyVariables: { tofu: ">=1.8", terraform: ">=1.15" },
  /** Variables in `backend` and `encryption`, which every command must then be given. */
  backendVariables: { tofu: ">=1.8" },
  /** It takes the `required_version` of a `.tf` file to be about Terraform, and does not hold itself to it. */
  ownConstraints: { tofu: ">=1.12" },
  /** It reads `.tofu` files, each in place of the `.tf` file of its name. */
  tofuFiles: { tofu: ">=1.8" },
  /** `method "external"` in an `encryption` block. */
  externalEncryption: { tofu: ">=1.10" },
  ephemeralVariables: { tofu: ">=1.11", terraform: ">=1.10" },
};

export function supports({ product, number }: Version, feature: keyof typeof FEATURES): boolean {
  const { [product]: range }: Partial<Record<Binary, string>> = FEATURES[feature];
  return range !== undefined && satisfies(coerce(number) ?? "", range);
}
