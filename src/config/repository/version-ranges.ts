import { compare, parse, type SemVer } from "semver";

/* Terraform's version constraints. npm's ranges differ: there `~> 1.9` stops at 1.10, and `1.9` is every patch. */

interface Clause {
  operator: string;
  version: SemVer;
  /** How many numbers were written, which decides how far `~>` reaches. */
  written: number;
}

export type Constraint = readonly Clause[];

const MAX_LENGTH = 500;
const CLAUSE = /^(=|!=|>=|<=|>|<|~>)?\s*v?(\d{1,9}(?:\.\d{1,9}){0,2})(-[A-Za-z\d.-]+)?(?:\+[A-Za-z\d.-]+)?$/;

function parseClause(text: string): Clause | undefined {
  const [, operator = "=", numbers, prerelease = ""] = CLAUSE.exec(text.trim()) ?? [];
  const written = numbers?.split(".").map(Number);
  const version = written && parse(`${[...written, 0, 0].slice(0, 3).join(".")}${prerelease}`);
  return written && version ? { operator, version, written: written.length } : undefined;
}

export function parseConstraint(text: string): Constraint | undefined {
  const clauses = text.length > MAX_LENGTH ? [undefined] : text.split(",").map(parseClause);
  return clauses.every((clause) => clause !== undefined) ? clauses : undefined;
}

/** Without its prerelease, which is how a binary holds itself to `required_version`. */
export function coreOf(version: string): string {
  return version.replace(/[-+].*/s, "");
}

function holds(given: SemVer, { operator, version, written }: Clause): boolean {
  const order = compare(given, version);
  if (operator === "=") return order === 0;
  if (operator === "!=") return order !== 0;
  // A prerelease is only ever chosen by a clause that names one of the same release.
  if (given.prerelease.length > 0 && (version.prerelease.length === 0 || given.compareMain(version) !== 0))
    return false;
  if (operator !== "~>") return operator.includes(order < 0 ? "<" : order > 0 ? ">" : "=");
  return order >= 0 && (written < 2 || given.major === version.major) && (written < 3 || given.minor === version.minor);
}

export function meets(version: string, constraint: Constraint): boolean {
  const given = parse(version);
  return given !== null && constraint.every((clause) => holds(given, clause));
}

/** The lowest version from `oldest` on that meets the constraint, whether or not it was ever released. */
export function lowestMeeting(constraint: Constraint, oldest: string): string | undefined {
  const bounds = constraint.flatMap(({ version: { major, minor, patch } }) =>
    [patch, patch + 1].map((each) => `${major}.${minor}.${each}`),
  );
  return [oldest, ...bounds].toSorted(compare).find((each) => compare(each, oldest) >= 0 && meets(each, constraint));
}
