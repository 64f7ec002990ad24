import { exactVersion, isStandard, OLDEST, otherThan, TITLES } from "../../../src/config/repository/binaries.ts";
import { lowestMeeting, parseConstraint } from "../../../src/config/repository/version-ranges.ts";
import { code, shorten } from "../../../src/domain/text/text.ts";
import { versionLabel } from "../../engines/binary.ts";
import { pinRemedy } from "../../engines/version-requirement.ts";
import type { Commands } from "../commands/commands.ts";
import type { Refusal } from "../driver.ts";
import type { Diagnostic } from "../errors/diagnostics.ts";

/** Each round of planning again must add one, so this bounds the rounds. */
const MAX_CONSTRAINTS = 20;
const UNMET = /^Unsupported (Terraform|OpenTofu) Core version|^Incompatible module/;

/** Only text that parses as a constraint is taken, so that it can be published. */
function constraintIn({ snippet, rest }: Diagnostic): string[] {
  const [, text = ""] =
    /(?:required_version|opentofu)"? *[=:] *"([^"\n]{1,200})"/.exec(snippet?.code ?? rest ?? "") ?? [];
  return parseConstraint(text) === undefined ? [] : [text.trim()];
}

/**
 * Discovery knows only the root module's `required_version`, and `init` finds those of the others. Where the stack
 * leaves a choice, it is to be run again with a release that meets them too.
 */
export function withNeededRelease({ session, version }: Commands, refusal: Refusal): Refusal {
  const unmet = [...new Set(session.lastErrors.filter(({ summary }) => UNMET.test(summary)).flatMap(constraintIn))];
  if (unmet.length === 0) return refusal;
  const { wanted, downgrades } = session.site.tools.choice;
  const { binary, binaryVersion: pin, engine, requiredVersions: known = [] } = wanted;
  const requiredVersions = [...new Set([...known, ...unmet])];

  const { product } = version;
  const lowest = lowestMeeting(
    requiredVersions.flatMap((text) => parseConstraint(text) ?? []),
    OLDEST[product],
  );
  const needed = code(shorten(unmet.join(", "), 200));
  const summary = `The stack's code needs version ${needed} by \`required_version\`, and ran with ${code(versionLabel(version))}.`;
  const other = otherThan(product);
  const switching = `If the stack is ${TITLES[other]}'s, set ${code(`binary: ${other}`)}.`;
  const remedy =
    lowest === undefined
      ? `No release of ${TITLES[product]} can meet every module's constraint, so correct them. ${switching}`
      : `${pinRemedy(product, lowest)} ${switching}`;
  const { file, line } = refusal.problems.find((problem) => UNMET.test(problem.summary)) ?? {};
  const problems = [{ summary, remedy, ...(file !== undefined && { file, line }) }];

  // Where the code is the default branch's, so are its constraints, and the stack's own release may be another.
  const versionFloors = wanted.versionFloors?.map((floor) =>
    floor.sameCode ? { ...floor, required: [...new Set([...(floor.required ?? []), ...unmet])] } : floor,
  );
  const isPinned = exactVersion(pin ?? "") !== undefined && downgrades.length === 0;
  const hasChoice = isStandard(binary) && engine === undefined && !isPinned;
  const isNew = requiredVersions.length > new Set(known).size && requiredVersions.length <= MAX_CONSTRAINTS;
  return {
    ok: false,
    problems,
    ...(hasChoice && isNew && { replanWith: { ...wanted, requiredVersions, versionFloors } }),
  };
}
