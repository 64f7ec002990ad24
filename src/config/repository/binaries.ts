import { z } from "zod";
import { mirrorUrl } from "../yaml/fields.ts";
import { refuse } from "../yaml/schema-issues.ts";
import { meets, parseConstraint } from "./version-ranges.ts";

export type Binary = "tofu" | "terraform";
export type Product = Binary | "terragrunt";

export function isStandard(binary: string): binary is Binary {
  return binary === "tofu" || binary === "terraform";
}

export function otherThan(binary: Binary): Binary {
  return binary === "tofu" ? "terraform" : "tofu";
}

export const TITLES: Readonly<Record<Product, string>> = {
  tofu: "OpenTofu",
  terraform: "Terraform",
  terragrunt: "Terragrunt",
};

export const VERSION_FILES: Readonly<Record<Product, string>> = {
  tofu: ".opentofu-version",
  terraform: ".terraform-version",
  terragrunt: ".terragrunt-version",
};

/** OpenTofu's first release, Terraform's first with `plan -json`, and Terragrunt's first with a stable command line. */
export const OLDEST: Readonly<Record<Product, string>> = { tofu: "1.6.0", terraform: "0.15.3", terragrunt: "1.0.0" };

/** Each ends in a slash. */
export type BinaryMirrors = Readonly<Partial<Record<Product, string | undefined>>>;

/** The one spelling of an exact version, or undefined for anything else, such as `latest` or a range. */
export function exactVersion(text: string): string | undefined {
  return /^v?(\d{1,4}\.\d{1,4}\.\d{1,4}(?:-[A-Za-z\d][A-Za-z\d.-]{0,38})?)$/.exec(text.trim())?.[1];
}

/** A pull request writes the pattern, so it may not have enough ways to match that trying them all takes long. */
function releasePattern(source: string): RegExp | undefined {
  const choices = source.replace(/\\./g, "x").match(/[*+?|{]/g) ?? [];
  if (source.length > 100 || choices.length > 4 || /\)[*+{]|\\[1-9k]/.test(source)) return undefined;
  try {
    return new RegExp(source);
  } catch {
    return undefined;
  }
}

/** Two numbers alone are the first patch to Terraform and the newest to a version manager, so they are no pin. */
export function isPartial(text: string): boolean {
  return /^v?\d{1,4}(\.\d{1,4})?$/.test(text);
}

/** Discovery turns the words that refer to `required_version` into a version or a range. */
export function isPin(text: string): boolean {
  if (["latest", "latest-allowed", "min-required"].includes(text) || exactVersion(text) !== undefined) return true;
  if (text.startsWith("latest:")) return releasePattern(text.slice(7)) !== undefined;
  return !isPartial(text) && parseConstraint(text) !== undefined;
}

/** Whether a release fits a version, a range, `latest` or `latest:REGEX`. */
export function admits(pin: string, release: string): boolean {
  if (exactVersion(pin) !== undefined) return pin === release;
  if (pin === "latest") return meets(release, parseConstraint(">= 0") ?? []);
  if (pin.startsWith("latest:")) return releasePattern(pin.slice(7))?.test(release) ?? false;
  const constraint = parseConstraint(pin);
  return constraint !== undefined && meets(release, constraint);
}

const VERSION_REMEDY =
  'Give a version with three numbers, such as `1.11.5`, or a range in quotes, such as `"~> 1.11.0"`.';

export const version = z
  .string(VERSION_REMEDY)
  .refine((text) => isPin(text.trim()), VERSION_REMEDY)
  .transform((text) => exactVersion(text) ?? text.trim());

const MIRROR_REMEDY = "Give an `https://` address without credentials or a query. `http://` is for this machine only.";

/** Downloads are signed, but only TLS vouches for the list of releases. */
const mirror = z
  .string(MIRROR_REMEDY)
  .transform((value, context) => mirrorUrl(value) ?? refuse(context, MIRROR_REMEDY));

export const binaryMirrors = z.strictObject({ tofu: mirror, terraform: mirror, terragrunt: mirror }).partial();
