import { valid } from "semver";
import { type Binary, exactVersion, isStandard, otherThan, TITLES } from "../../src/config/repository/binaries.ts";
import { yieldsToState } from "../../src/discovery/settings/yields-to-state.ts";
import type { Settings } from "../../src/domain/stacks/stack.ts";
import type { LastApply } from "../../src/domain/states/lineage.ts";
import { code } from "../../src/domain/text/text.ts";
import { DownloadRefused } from "../downloads/failures.ts";
import { parseLabel } from "./binary.ts";
import type { Releases } from "./releases.ts";
import {
  type VersionRequirement,
  fitsFor,
  isSupported,
  pinRemedy,
  publishedFor,
  tooOld,
  withoutDownload,
} from "./version-requirement.ts";

export interface Choice {
  /** The stack's settings, with the binary that was chosen. */
  wanted: Settings;
  /** The same, with each range turned into one release. Without a version, the program on the `PATH` runs. */
  settings: Settings;
  lastApply: LastApply | undefined;
  /** The release of a binary that is on this machine's `PATH`. */
  installed: (binary: Binary) => Promise<string | undefined>;
}

type Source = NonNullable<Settings["binaryFrom"]>["source"];

const CAUSES: Readonly<Record<Source, string>> = {
  "version-file": "its version file",
  "tool-versions": "its list of tool versions",
  unit: "its `terraform_binary`",
  "tofu-files": "its `.tofu` files",
  "lock-file": "its lock file",
  "required-version": "the version that it asks for",
  backend: "its `cloud` block",
  language: "a `const` variable or an `action` block",
  state: "its state",
  default: "default",
};

/** Completes "The stack is Terraform's by". */
export function causeOf({ source, file }: NonNullable<Settings["binaryFrom"]>): string {
  return file === undefined ? CAUSES[source] : `${CAUSES[source]} ${code(file)}`;
}

export function switched(settings: Settings, binary: Binary, source: Source): Settings {
  const { binaryVersion, otherBinaryVersion } = settings;
  return {
    ...settings,
    binary,
    binaryFrom: { source },
    binaryVersion: otherBinaryVersion,
    otherBinaryVersion: binaryVersion,
  };
}

/** A release of Planlock that recorded no binary ran OpenTofu, unless `binary` or `.terraform-version` said otherwise. */
export function lastApplier(lastApply: LastApply | undefined): Binary | undefined {
  return lastApply && (parseLabel(lastApply.binaryVersion)?.product ?? "tofu");
}

function requirementOf(settings: Settings, product: Binary, lastApply: LastApply | undefined): VersionRequirement {
  const last = parseLabel(lastApply?.binaryVersion ?? "");
  return {
    product,
    pin: settings.binaryVersion,
    // An engine may run the binary elsewhere, in a release of its own choosing.
    required: settings.engine === undefined ? (settings.requiredVersions ?? []) : [],
    writer: last?.product === product ? last.number : undefined,
  };
}

function notInstalled({ binary, binaryFrom }: Settings, product: Binary): DownloadRefused {
  const missing = `${code(binary)} is not installed where this stack runs.`;
  const install = `${pinRemedy(product, "~> 1.11")} Or install it on the \`PATH\` there.`;
  if (binaryFrom === undefined || binaryFrom.source === "default") return new DownloadRefused(missing, install);
  const other = otherThan(product);
  const move = `To move the stack to ${TITLES[other]}, set ${code(`binary: ${other}`)} in planlock.yml on the default branch.`;
  const summary = `The stack is ${TITLES[product]}'s by ${causeOf(binaryFrom)}, and ${missing}`;
  return new DownloadRefused(summary, `${install} ${move}`);
}

/**
 * Chooses OpenTofu or Terraform, and its release. Where `binary` is not set, the plan later checks this choice against
 * the binary that wrote the state. Throws `DownloadRefused`.
 */
export async function chooseBinary(
  given: Settings,
  { lastApply, signal }: { lastApply?: LastApply | undefined; signal: AbortSignal },
  releases: Releases,
): Promise<Choice> {
  const applier = lastApplier(lastApply);
  const followsApply = applier !== undefined && applier !== given.binary && yieldsToState(given);
  const first = followsApply ? switched(given, applier, applier === "tofu" ? "default" : "state") : given;
  const chosen = (wanted: Settings, release: string | undefined): Choice => ({
    wanted,
    settings: { ...wanted, binaryVersion: release },
    lastApply,
    installed: (binary) => releases.installed(binary),
  });
  const { binary: product, binaryVersion: pin } = first;
  if (!isStandard(product)) return chosen(first, pin);
  const requirement = requirementOf(first, product, lastApply);
  const local = await withoutDownload(requirement, releases);
  const asksForNoVersion = pin === undefined && requirement.required.length === 0;
  if (local !== undefined || (asksForNoVersion && first.engine !== undefined)) return chosen(first, local?.release);

  // OpenTofu may be only the default. A stack that asks for a version that only Terraform has then gets Terraform.
  const maySwitch = first.binaryFrom?.source === "default" && applier === undefined && first.engine === undefined;
  const second = switched(first, "terraform", "required-version");
  const secondRequirement =
    maySwitch && second.binaryVersion === pin ? requirementOf(second, "terraform", lastApply) : undefined;
  const secondLocal = secondRequirement && (await withoutDownload(secondRequirement, releases));
  // A release in the cache does not count, or the choice would depend on what other stacks have run.
  if (secondLocal && (!secondLocal.release || secondLocal.release === (await releases.installed("terraform")))) {
    return chosen(second, secondLocal.release);
  }

  if (asksForNoVersion) throw notInstalled(first, product);
  if (pin !== undefined && exactVersion(pin) !== undefined) {
    if (!isSupported(product, pin)) throw tooOld(product, `the stack is pinned to ${code(pin)}`);
    return chosen(first, pin);
  }
  const published = await publishedFor(requirement, releases, signal);
  if (typeof published === "string") return chosen(first, published);
  const secondPublished =
    secondRequirement && (await publishedFor(secondRequirement, releases, signal).catch(() => undefined));
  if (typeof secondPublished === "string") return chosen(second, secondPublished);
  throw published;
}

/** One release, or undefined for the program on the `PATH`. Throws `DownloadRefused`. */
export async function chooseTerragrunt(
  { terragruntVersion: pin }: Settings,
  releases: Releases,
  signal: AbortSignal,
): Promise<string | undefined> {
  if (pin === undefined) {
    // Some builds have no number. The driver checks those by their flags.
    const installed = valid(await releases.installed("terragrunt"));
    if (installed === null || isSupported("terragrunt", installed)) return undefined;
    throw tooOld("terragrunt", `the one that is installed is ${code(installed)}`);
  }
  if (exactVersion(pin) !== undefined) {
    if (isSupported("terragrunt", pin)) return pin;
    throw tooOld("terragrunt", `the stack is pinned to ${code(pin)}`);
  }
  const requirement = { product: "terragrunt", pin, required: [] } as const;
  const found =
    (await releases.withoutDownload("terragrunt", fitsFor(requirement))) ??
    (await publishedFor(requirement, releases, signal));
  if (typeof found === "string") return found;
  throw found;
}
