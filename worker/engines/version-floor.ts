import { gt, lt, rcompare, valid } from "semver";
import { exactVersion, isStandard, OLDEST, type Product } from "../../src/config/repository/binaries.ts";
import { lowestMeeting, parseConstraint } from "../../src/config/repository/version-ranges.ts";
import { downgradeProblem, releasesIn } from "../../src/domain/plans/downgrades.ts";
import type { Settings } from "../../src/domain/stacks/stack.ts";
import type { RefusedDowngrade, VersionFloor } from "../../src/domain/stacks/version-floor.ts";
import type { Problem } from "../../src/domain/text/problem.ts";
import { code, shorten } from "../../src/domain/text/text.ts";
import { DownloadRefused } from "../downloads/failures.ts";
import type { Version } from "./binary.ts";
import type { Choice } from "./choose-binary.ts";
import type { Releases } from "./releases.ts";
import {
  fitsFor,
  meetsRequired,
  publishedFor,
  type VersionRequirement,
  withoutDownload,
} from "./version-requirement.ts";

/*
 * A pull request cannot pick an older release than its stack's. Whichever pin, range or constraint led to the choice,
 * it is the release itself that is compared. The run then gets the stack's release rather than a refusal, since a
 * deliberate downgrade could not be merged past a failed check.
 */

export interface CheckedChoice extends Choice {
  downgrades: RefusedDowngrade[];
  /** For the release that the binary turns out to be, as a wrapper or an engine may choose its own. */
  whyTooOld: (version: Version) => Promise<Problem | undefined>;
}

interface Search {
  choice: Choice;
  releases: Releases;
  signal: AbortSignal;
}

function requirementOf(product: Product, floor: VersionFloor, { wanted, lastApply }: Choice): VersionRequirement {
  const isHeldToCode = product !== "terragrunt" && wanted.engine === undefined;
  const writer = valid(releasesIn(lastApply?.binaryVersion ?? "").get(product)) ?? undefined;
  return { product, pin: floor[product], required: isHeldToCode ? (floor.required ?? []) : [], writer };
}

/** The release that the default branch would run on this machine. Undefined where Planlock does not choose it. */
async function usualRelease(
  requirement: VersionRequirement,
  { choice, releases, signal }: Search,
): Promise<string | undefined> {
  const { product, pin, required } = requirement;
  if (product !== "terragrunt" && !isStandard(choice.wanted.binary)) return undefined;
  if (pin === undefined && required.length === 0) return valid(await releases.installed(product)) ?? undefined;
  const local = await withoutDownload(requirement, releases);
  if (local !== undefined) return local.release;
  // Without a list of releases the default branch cannot run, and the exact pin that repairs it must be able to merge.
  const found = await publishedFor(requirement, releases, signal).catch((error: unknown) => {
    if (!(error instanceof DownloadRefused)) throw error;
  });
  return typeof found === "string" ? found : undefined;
}

/** The release that must run in place of `picked`, if that is older than the stack's or has no number. */
async function releaseInstead(
  product: Product,
  picked: string | undefined,
  floor: VersionFloor,
  search: Search,
): Promise<string | undefined> {
  const isBelow = (release: string): boolean => picked === undefined || lt(picked, release);
  const requirement = requirementOf(product, floor, search.choice);
  const { pin, required, writer } = requirement;
  const fixed = floor.isNew ? writer : exactVersion(pin ?? "");
  if (fixed !== undefined || floor.isNew) return fixed !== undefined && isBelow(fixed) ? fixed : undefined;

  // Under a range, the stack's release is that of its last apply. One that the range has since left out is history.
  const applied = writer !== undefined && fitsFor(requirement)(writer) ? writer : undefined;
  if (applied !== undefined && !isBelow(applied)) return undefined;
  const usual = await usualRelease(requirement, search);
  if (usual === picked && usual !== undefined) return undefined;
  if (applied !== undefined) return usual !== undefined && gt(usual, applied) ? usual : applied;
  if (usual !== undefined) return isBelow(usual) ? usual : undefined;

  if (picked === undefined || (pin === undefined && meetsRequired(requirement, picked))) return undefined;
  const clauses = [pin ?? "", ...required].flatMap((text) => parseConstraint(text) ?? []);
  const lowest = lowestMeeting(clauses, OLDEST[product]);
  return lowest !== undefined && isBelow(lowest) ? lowest : undefined;
}

async function newestInstead(
  product: Product,
  picked: string | undefined,
  floors: readonly VersionFloor[],
  search: Search,
): Promise<string | undefined> {
  const found = await Promise.all(floors.map((floor) => releaseInstead(product, picked, floor, search)));
  return found.filter((release) => release !== undefined).toSorted(rcompare)[0];
}

function downgradeOf(product: Product, picked: string | undefined, release: string): RefusedDowngrade {
  return {
    asked: picked === undefined ? `${product} as installed` : `${product} ${picked}`,
    ran: `${product} ${release}`,
  };
}

/** A constraint that `init` has found in a downloaded module can be the pull request's, although discovery saw none. */
function mayDiffer(floor: VersionFloor, { requiredVersions = [] }: Settings): boolean {
  return floor.repinned === true || requiredVersions.some((text) => !floor.required?.includes(text));
}

/** Replaces each release in `choice` that is older than the stack's. Throws `DownloadRefused`. */
export async function keepStacksReleases(
  choice: Choice,
  { isUnit, signal }: { isUnit: boolean; signal: AbortSignal },
  releases: Releases,
): Promise<CheckedChoice> {
  const { wanted } = choice;
  const search = { choice, releases, signal };
  const floors = (wanted.versionFloors ?? []).filter((floor) => mayDiffer(floor, wanted));
  const settings = { ...choice.settings };
  const downgrades: RefusedDowngrade[] = [];

  async function keep(product: Product, field: "binaryVersion" | "terragruntVersion"): Promise<void> {
    const picked = valid(settings[field] ?? (await releases.installed(product))) ?? undefined;
    // Without a number, the binary is an engine's or a wrapper's, which `whyTooOld` judges.
    if (picked === undefined && product !== "terragrunt") return;
    const release = await newestInstead(product, picked, floors, search);
    if (release === undefined) return;
    const downgrade = downgradeOf(product, picked, release);
    const { requiredVersions: required = [], engine } = wanted;
    if (
      product !== "terragrunt" &&
      engine === undefined &&
      !meetsRequired({ product, pin: undefined, required }, release)
    ) {
      const { summary, remedy } = downgradeProblem(downgrade);
      const constraints = code(shorten(required.join(", "), 200));
      throw new DownloadRefused(
        `${summary} Its \`required_version\` is ${constraints}, which leaves that out.`,
        remedy,
      );
    }
    settings[field] = release;
    downgrades.push(downgrade);
  }
  if (floors.length > 0 && isStandard(settings.binary)) await keep(settings.binary, "binaryVersion");
  if (floors.length > 0 && isUnit) await keep("terragrunt", "terragruntVersion");

  async function whyTooOld({ product, number }: Version): Promise<Problem | undefined> {
    const picked = valid(number) ?? undefined;
    const release = picked && (await newestInstead(product, picked, floors, search));
    if (!release) return undefined;
    return {
      summary: `A pull request cannot pick an older release than a stack's. The stack's is ${code(`${product} ${release}`)}, and its \`binary\` or \`engine\` ran ${code(number)}.`,
      remedy: "Undo the change to its version. To go back, have an admin merge the older pin to the default branch.",
    };
  }
  return { ...choice, settings, downgrades, whyTooOld };
}
