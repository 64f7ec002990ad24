import { isStandard, OLDEST, otherThan, type Product } from "../../config/repository/binaries.ts";
import { TOOL_KEYS } from "../../config/repository/resolve.ts";
import type { StackKeys } from "../../config/repository/stack-keys.ts";
import { lowestMeeting, parseConstraint } from "../../config/repository/version-ranges.ts";
import type { Settings } from "../../domain/stacks/stack.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import type { Codebase } from "../modules/codebase.ts";
import { dialectOf } from "../modules/module.ts";
import type { Root } from "../roots/root.ts";
import { unitTooling } from "../terragrunt/units.ts";
import { inferBinary } from "./binary-hints.ts";
import { type VersionEntry, versionEntries } from "./version-files.ts";

/** The constraints are stored with every record of the stack. `init` still checks any beyond this limit. */
const MAX_CONSTRAINTS = 10;

interface Versions {
  settings: Pick<
    Settings,
    "binary" | "binaryFrom" | "binaryVersion" | "otherBinaryVersion" | "requiredVersions" | "terragruntVersion"
  >;
  /** The version files that are among the stack's inputs. */
  files: string[];
  problems: Problem[];
}

/** Leaves out a constraint that cannot be parsed, so that the tool itself reports what is wrong with it. */
export function usableConstraints(constraints: readonly (string | null | undefined)[]): string[] {
  const parsed = constraints.flatMap((text) => (text && parseConstraint(text) !== undefined ? text.trim() : []));
  return [...new Set(parsed)].slice(0, MAX_CONSTRAINTS);
}

/** Turns the words of tfenv that refer to `required_version` into a version or a range. */
function spelledOut(pin: string | undefined, product: Product, required: readonly string[]): string | undefined {
  if (pin === "latest-allowed") return required.join(", ") || "latest";
  if (pin !== "min-required") return pin === "system" ? undefined : pin;
  const clauses = required.flatMap((text) => parseConstraint(text) ?? []);
  return required.length === 0 ? undefined : (lowestMeeting(clauses, OLDEST[product]) ?? required.join(", "));
}

function notUnderstood({ product, file }: VersionEntry): Problem {
  const key = code(product === "terragrunt" ? "terragrunt_version" : "binary_version");
  return {
    summary: `${code(file)} does not hold a version of ${code(product)} that Planlock understands.`,
    remedy: `Write a version such as \`1.11.5\` or a range such as \`~> 1.11.0\`, or set ${key} in planlock.yml, which wins over the file.`,
    file,
  };
}

/** The programs that run a stack: what its keys say, or else its files. */
export async function versionsFor(
  codebase: Codebase,
  { path, isUnit }: { path: string; isUnit: boolean },
  keys: Pick<StackKeys, "binary" | "binary_version" | "terragrunt_version">,
): Promise<Versions> {
  const entries = versionEntries(await codebase.versionFiles(), path);
  const unit = isUnit ? await unitTooling(codebase, path) : undefined;
  const constraints = usableConstraints([keys.binary_version, unit?.binaryConstraint]);
  const chosen =
    keys.binary === undefined
      ? await inferBinary(codebase, { path, entries, named: unit?.binary ?? null, constraints })
      : { binary: keys.binary };
  const { binary } = chosen;
  const module = await codebase.module(codebase.layout.resolve(path).path, dialectOf(binary));
  const required = usableConstraints([...module.requiredVersions, unit?.binaryConstraint]);
  const { settings, files, problems }: Versions = { settings: { ...chosen }, files: [], problems: [] };
  if (required.length > 0) settings.requiredVersions = required;

  function pinOf(product: Product, key: string | null | undefined, wanted: readonly string[]): string | undefined {
    const entry = key ? undefined : entries.find((each) => each.product === product);
    const isSpare = isStandard(product) && product !== binary;
    // A tool list changes whenever any tool does, so only its pin is an input. The digest lacks the other binary's pin,
    // so that pin's file is an input.
    if (entry && (!entry.isList || isSpare || entry.pin === undefined)) files.push(entry.file);
    if (entry && entry.pin === undefined && !isSpare) problems.push(notUnderstood(entry));
    return spelledOut(key || entry?.pin, product, wanted);
  }
  const own = isStandard(binary) ? pinOf(binary, keys.binary_version, required) : keys.binary_version;
  if (own) settings.binaryVersion = own;
  const other =
    keys.binary === undefined && isStandard(binary) && pinOf(otherThan(binary), keys.binary_version, required);
  if (other) settings.otherBinaryVersion = other;
  const allowed = usableConstraints([unit?.terragruntConstraint]);
  const terragrunt = isUnit && (pinOf("terragrunt", keys.terragrunt_version, allowed) ?? allowed[0]);
  if (terragrunt) settings.terragruntVersion = terragrunt;
  return { settings, files, problems };
}

/** `proposed` is the stack as its tree's own files would have it. */
export function withVersionNote(root: Root, proposed: Root): Root {
  const [key] = TOOL_KEYS.find(([, field]) => root.settings[field] !== proposed.settings[field]) ?? [];
  if (key === undefined) return root;
  const summary = `The change that the stack's files make to ${code(key)} takes effect after the merge.`;
  const remedy = "Plans made before then use the default branch's value.";
  const file = (key === "binary" ? proposed.settings.binaryFrom?.file : undefined) ?? proposed.tooling.files[0];
  const notes = [...root.tooling.notes, { summary, remedy, file }];
  return { ...root, tooling: { ...root.tooling, notes } };
}
