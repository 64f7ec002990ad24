import { posix } from "node:path";
import { type Binary, isStandard, OLDEST } from "../../config/repository/binaries.ts";
import { lowestMeeting, parseConstraint } from "../../config/repository/version-ranges.ts";
import type { Settings } from "../../domain/stacks/stack.ts";
import { members } from "../hcl/expression.ts";
import type { Codebase } from "../modules/codebase.ts";
import { dialectOf } from "../modules/module.ts";
import { LOCK_FILE } from "./lock-file.ts";
import type { VersionEntry } from "./version-files.ts";

interface Inferred {
  binary: Binary;
  binaryFrom: NonNullable<Settings["binaryFrom"]>;
}

interface Evidence {
  path: string;
  entries: readonly VersionEntry[];
  /** A unit's `terraform_binary`. */
  named: string | null;
  /** What `binary_version` and a unit's `terraform_version_constraint` ask for. */
  constraints: readonly string[];
}

function predatesTofu(constraints: readonly string[]): boolean {
  if (constraints.length === 0) return false;
  const clauses = constraints.flatMap((text) => parseConstraint(text) ?? []);
  return lowestMeeting(clauses, OLDEST.tofu) === undefined && lowestMeeting(clauses, "0.0.0") !== undefined;
}

function inferred(binary: Binary, source: Inferred["binaryFrom"]["source"], file?: string): Inferred {
  return { binary, binaryFrom: { source, ...(file !== undefined && { file }) } };
}

/**
 * Infers OpenTofu or Terraform from a stack's files, by the strongest sign. The worker later checks that against the
 * state.
 */
export async function inferBinary(codebase: Codebase, evidence: Evidence): Promise<Inferred> {
  const { path, entries, named, constraints } = evidence;
  const own = entries.find(({ product, isList }) => isStandard(product) && !isList);
  if (own && isStandard(own.product)) return inferred(own.product, "version-file", own.file);
  if (named !== null) return inferred(dialectOf(named), "unit");
  const directory = codebase.layout.resolve(path).path;
  if (codebase.sourcesIn(directory).some((file) => /\.tofu(\.json)?$/.test(file)))
    return inferred("tofu", "tofu-files");

  // A tool list that names both binaries does not choose between them.
  const [listed, next] = entries.filter(({ product }) => isStandard(product));
  if (listed && isStandard(listed.product) && listed.file !== next?.file) {
    return inferred(listed.product, "tool-versions", listed.file);
  }
  const lockFile = posix.join(directory, LOCK_FILE);
  const locked = await codebase.lockedBy(lockFile);
  if (locked) return inferred(locked, "lock-file", lockFile);

  const { requiredVersions, backend, variables } = await codebase.module(directory, "tofu");
  if (predatesTofu([...constraints, ...requiredVersions])) return inferred("terraform", "required-version");
  // OpenTofu has no default host.
  if (backend?.type === "cloud" && !backend.body.has("hostname")) return inferred("terraform", "backend");
  const files = await codebase.parse(codebase.sourcesIn(directory));
  const hasActions = files.some(({ body }) => members(body).some(([type]) => type === "action"));
  if (hasActions || [...variables.values()].some((body) => body.has("const"))) return inferred("terraform", "language");
  return inferred("tofu", "default");
}
