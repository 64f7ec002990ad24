import { admits, type Binary, exactVersion, isStandard, TITLES } from "../../../src/config/repository/binaries.ts";
import { yieldsToState } from "../../../src/discovery/settings/yields-to-state.ts";
import { downgradeProblem } from "../../../src/domain/plans/downgrades.ts";
import type { Settings } from "../../../src/domain/stacks/stack.ts";
import { refusal } from "../../../src/domain/text/problem.ts";
import { code } from "../../../src/domain/text/text.ts";
import type { Version } from "../../engines/binary.ts";
import { causeOf, switched } from "../../engines/choose-binary.ts";
import { isBehind, meetsRequired, pinRemedy } from "../../engines/version-requirement.ts";
import type { Commands } from "../commands/commands.ts";
import type { Plan, Refusal } from "../driver.ts";
import { lastWriter } from "./last-writer.ts";
import { notePrograms } from "./programs-note.ts";
import { withNeededRelease } from "./required-version.ts";

const CHOICE =
  "Set `binary: terraform` or `binary: tofu` for the stack in planlock.yml on the default branch. " +
  "With `tofu`, its next apply moves a state of Terraform's to OpenTofu.";

const UNKNOWN_WRITER = refusal(
  "Planlock cannot tell whether Terraform or OpenTofu last wrote the stack's state, and `binary` does not say.",
  CHOICE,
);

/** Whether Planlock guessed the binary. `.terraform-version` counts as a choice, since it cannot move a state to OpenTofu. */
function isInDoubt({ binary, binaryFrom }: Settings): boolean {
  return binaryFrom !== undefined && !(binary === "terraform" && binaryFrom.source === "version-file");
}

function forWriter(writer: Binary, ran: Binary, wanted: Settings): Refusal {
  const cause = causeOf(wanted.binaryFrom ?? { source: "default" });
  const summary = `${TITLES[writer]} last wrote the stack's state, and ${TITLES[ran]} was chosen by ${cause}, which cannot move a state.`;
  const canSwitch = yieldsToState(wanted) && wanted.binary === ran;
  return { ...refusal(summary, CHOICE), ...(canSwitch && { replanWith: switched(wanted, writer, "state") }) };
}

/** Where a range allows the release that wrote the state, no earlier minor release is run. */
function forRelease(release: string, { product, number }: Version, wanted: Settings): Refusal | undefined {
  const { binaryVersion: pin = "", requiredVersions: required = [] } = wanted;
  const isAllowed = admits(pin, release) && meetsRequired({ product, pin, required }, release);
  if (!isAllowed || !isBehind(number, release)) return undefined;
  const summary = `${TITLES[product]} ${release} last wrote the stack's state, and ${code(number)} is older.`;
  return { ...refusal(summary, pinRemedy(product, release)), replanWith: { ...wanted, binaryVersion: release } };
}

/** Whether the pull request picks a release where the default branch leads to none, as it does for a new stack. */
async function hasNoReleaseYet({ session, version: { product } }: Commands): Promise<boolean> {
  const { wanted, installed } = session.site.tools.choice;
  const floors = wanted.versionFloors ?? [];
  if (floors.some(({ isNew }) => isNew)) return true;
  const isOpen = floors.some((floor) => floor.repinned && floor[product] === undefined && floor.required === undefined);
  return isOpen && (await installed(product)) === undefined;
}

/** A state that is there already then gives the stack its release. */
function forNewStack(release: string, { product, number }: Version): Refusal | undefined {
  if (!isBehind(number, release)) return undefined;
  const summary = `${TITLES[product]} ${release} last wrote the stack's state. A pull request cannot pick an older release, such as ${code(number)}.`;
  return refusal(summary, `${pinRemedy(product, release)} To go back, lower the pin after the merge.`);
}

/** Without a `plan`, planning failed. */
async function wrongBinary(commands: Commands, plan: Plan | undefined): Promise<Refusal | undefined> {
  const { version } = commands;
  const { wanted } = commands.session.site.tools.choice;
  const inDoubt = isInDoubt(wanted);
  const hasRange = isStandard(wanted.binary) && exactVersion(wanted.binaryVersion ?? "0.0.0") === undefined;
  const isNew = plan !== undefined && (await hasNoReleaseYet(commands));
  if (!inDoubt && !hasRange && !isNew) return undefined;
  const writer = await lastWriter(commands, plan !== undefined, { binary: inDoubt, release: hasRange || isNew });
  if (writer.kind === "none") return undefined;
  if (writer.kind === "unknown") {
    // Without changes there is no apply, and so no write.
    return inDoubt && version.product === "tofu" && plan?.hasChanges ? UNKNOWN_WRITER : undefined;
  }
  if (writer.binary !== version.product) return inDoubt ? forWriter(writer.binary, version.product, wanted) : undefined;
  if (writer.release === undefined) return undefined;
  const withinRange = hasRange ? forRelease(writer.release, version, wanted) : undefined;
  return withinRange ?? (isNew ? forNewStack(writer.release, version) : undefined);
}

/**
 * Refuses a plan whose binary or release does not fit the state's last writer, and otherwise notes them for the apply.
 * The check comes after the plan, which writes no state, because the plan file usually saves reading the state again.
 */
export async function checkBinary(commands: Commands, plan: Plan): Promise<Refusal | undefined> {
  const { paths, tools } = commands.session.site;
  const refused = await wrongBinary(commands, plan);
  if (refused === undefined) notePrograms(paths, tools.choice.settings);
  return refused;
}

/** When the wrong binary or release is why `init`, `plan` or `show` failed, says so in place of its errors. */
export async function explainFailure(commands: Commands, failure: Refusal): Promise<Refusal> {
  if (commands.session.site.signal.aborted) return failure;
  // First, since looking at the state may fail too, and replace the session's last errors.
  const explained = withNeededRelease(commands, failure);
  const refused = (await wrongBinary(commands, undefined)) ?? explained;
  const { downgrades } = commands.session.site.tools.choice;
  return { ...refused, problems: [...refused.problems, ...downgrades.map((each) => downgradeProblem(each))] };
}
