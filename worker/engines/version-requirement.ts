import { gte, major, minor, valid } from "semver";
import {
  admits,
  exactVersion,
  isStandard,
  OLDEST,
  type Product,
  TITLES,
  VERSION_FILES,
} from "../../src/config/repository/binaries.ts";
import { coreOf, lowestMeeting, meets, parseConstraint } from "../../src/config/repository/version-ranges.ts";
import { code, shorten } from "../../src/domain/text/text.ts";
import { DownloadRefused, DownloadUnreachable } from "../downloads/failures.ts";
import { supports } from "./binary.ts";
import type { Releases } from "./releases.ts";

/** What a stack asks of one program's release. */
export interface VersionRequirement {
  product: Product;
  pin: string | undefined;
  /** Each `required_version`. */
  required: readonly string[];
  /** The release that last wrote the state. */
  writer?: string | undefined;
}

export function isSupported(product: Product, release: string): boolean {
  return valid(release) !== null && gte(coreOf(release), OLDEST[product]);
}

/** A constraint that cannot be parsed is left to the binary, which says what is wrong with it. */
export function meetsRequired(
  { product, required }: VersionRequirement,
  release: string,
  { strictly = false } = {},
): boolean {
  if (!strictly && product === "tofu" && supports({ product, number: release }, "ownConstraints")) return true;
  return required.every((text) => meets(coreOf(release), parseConstraint(text) ?? []));
}

/** Whether `release` could drop from the state what `writer` put there. Only minor releases add to it, not patches. */
export function isBehind(release: string, writer: string): boolean {
  return !gte(coreOf(release), `${major(writer)}.${minor(writer)}.0`);
}

/** Without a pin, a release is only fetched for the sake of `required_version`, and so is held to it. */
export function fitsFor(requirement: VersionRequirement): (release: string) => boolean {
  const { product, pin, writer } = requirement;
  if (pin !== undefined && exactVersion(pin) !== undefined) return (release) => release === pin;
  const allowed = (release: string): boolean =>
    isSupported(product, release) &&
    admits(pin ?? "latest", release) &&
    meetsRequired(requirement, release, { strictly: pin === undefined });
  if (writer === undefined || !allowed(writer)) return allowed;
  return (release) => allowed(release) && !isBehind(release, writer);
}

export function pinRemedy(product: Product, example: string): string {
  const key = product === "terragrunt" ? "terragrunt_version" : "binary_version";
  const [setting, file] = [code(`${key}: "${example}"`), code(VERSION_FILES[product])];
  return `Pin a release with ${setting} in planlock.yml, or in a ${file} file, and Planlock downloads it.`;
}

export function tooOld(product: Product, what: string): DownloadRefused {
  const [title, oldest] = [TITLES[product], OLDEST[product]];
  const summary = `Planlock needs ${title} ${oldest} or later, and ${what}.`;
  return new DownloadRefused(summary, pinRemedy(product, product === "terraform" ? "~> 1.5" : `~> ${oldest}`));
}

function describe({ pin, required }: VersionRequirement): string {
  const parts = [
    ...(pin === undefined ? [] : [`its pin ${code(pin)}`]),
    ...(required.length === 0 ? [] : [`\`required_version\` ${code(shorten(required.join(", "), 200))}`]),
  ];
  return parts.join(" and ");
}

/** A release that is here already, if one will do. Without a number, it is whatever is on the `PATH`. */
export async function withoutDownload(
  requirement: VersionRequirement,
  releases: Releases,
): Promise<{ release?: string | undefined } | undefined> {
  const { product, pin, required } = requirement;
  if (pin === undefined && releases.file(product) !== undefined) {
    // A wrapper may choose a release by the stack's files.
    if (required.length === 0 || (isStandard(product) && (await releases.isWrapped(product)))) return {};
    const installed = await releases.installed(product);
    if (installed === undefined || meetsRequired(requirement, installed)) return { release: installed };
  }
  if (pin === undefined && required.length === 0) return undefined;
  const release = await releases.withoutDownload(product, fitsFor(requirement));
  return release === undefined ? undefined : { release };
}

/** The newest release that fits and can be downloaded. A refusal is given back when the list has none. */
export async function publishedFor(
  requirement: VersionRequirement,
  releases: Releases,
  signal: AbortSignal,
): Promise<string | DownloadRefused> {
  const { product, pin, required } = requirement;
  const clauses = (pin === undefined ? required : [pin]).flatMap((text) => parseConstraint(text) ?? []);
  const lowest = lowestMeeting(clauses, OLDEST[product]);
  if (lowest === undefined && lowestMeeting(clauses, "0.0.0") !== undefined) {
    return tooOld(product, `the stack asks for an earlier one, with ${describe(requirement)}`);
  }
  const installed = await releases.installed(product);
  const needs = `The stack needs a release of ${TITLES[product]} that fits ${describe(requirement)}`;
  const context = `${needs}, and ${installed === undefined ? "none" : code(installed)} is installed.`;
  const remedy = pinRemedy(product, lowest ?? OLDEST[product]);
  try {
    const found = await releases.published(product, fitsFor(requirement), signal);
    return found ?? new DownloadRefused(`${context} No published release fits.`, `Correct the constraint. ${remedy}`);
  } catch (error) {
    // Refused and not retried: a worker without network access would fail again, and an exact pin needs no list.
    if (!(error instanceof DownloadRefused || error instanceof DownloadUnreachable)) throw error;
    const { summary, remedy: first } = error.problem;
    throw new DownloadRefused(`${context} ${summary}`, `${first} Or install one. ${remedy}`);
  }
}
