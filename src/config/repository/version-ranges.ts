import { compare, eq, parse, satisfies, valid, type SemVer } from "semver";

/* Terraform's version constraints, translated for semver. npm's own ranges differ: there `~> 1.9` stops at 1.10, and `1.9` is every patch. */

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

function holds(given: string, { operator, version, written }: Clause): boolean {
  if (operator === "!=") return !eq(given, version);
  if (operator !== "~>") return satisfies(given, `${operator}${version.version}`);
  const ceiling = ["", "", `${version.major}.x`, `${version.major}.${version.minor}.x`][written];
  return satisfies(given, `>=${version.version} ${ceiling && `<=${ceiling}`}`);
}

export function meets(version: string, constraint: Constraint): boolean {
  return valid(version) !== null && constraint.every((clause) => holds(version, clause));
}

/** The lowest version from `oldest` on that meets the constraint, whether or not it was ever released. */
export function lowestMeeting(constraint: Constraint, oldest: string): string | undefined {
  const bounds = constraint.flatMap(({ version: { major, minor, patch } }) =>
    [patch, patch + 1].map((each) => `${major}.${minor}.${each}`),
  );
  return [oldest, ...bounds].toSorted(compare).find((each) => compare(each, oldest) >= 0 && meets(each, constraint));
}
