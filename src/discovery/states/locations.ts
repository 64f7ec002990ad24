import { posix } from "node:path";
import { blur, firstGap, LISTED, plain, ROOT, strings, UNKNOWN, type Values } from "../hcl/values.ts";
import { hasPieces } from "../inputs/disk.ts";
import { locate } from "./backends.ts";

/** Where a state may be, as `locate` gives it. UNKNOWN in a part stands for any text. */
export type StateLocation = readonly string[];

/** What an attribute may be, by its dotted name. Empty when it is not set. */
export type Options = (name: string) => Values;

const MAX_LOCATIONS = 256;

/** One location for each way to choose among the values. A relative local path starts from `directory`. */
export function locationsOf(
  directory: string,
  types: readonly string[],
  options: Options,
  names: readonly string[],
  workspaces: readonly string[],
): StateLocation[] {
  const textsOf = (name: string): string[] =>
    strings(options(name)).map((text) => plain(text).replaceAll(LISTED, UNKNOWN));
  return types.flatMap((type) => {
    if (firstGap(type) !== -1) return [[UNKNOWN]];
    const asked = new Set<string>();
    const ask = (name: string): undefined => void asked.add(name);
    for (const workspace of ["default", "other"]) locate(type, ask, names, workspace);

    // The empty name holds the workspace.
    let choices = (workspaces.length > MAX_LOCATIONS ? [blur(workspaces)] : workspaces).map(
      (workspace) => new Map([["", plain(workspace).replaceAll(LISTED, UNKNOWN)]]),
    );
    for (const name of asked) {
      const texts = textsOf(name);
      const picks = choices.length * texts.length > MAX_LOCATIONS ? [blur(texts)] : texts;
      if (picks.length > 0) choices = choices.flatMap((choice) => picks.map((pick) => new Map(choice).set(name, pick)));
    }
    return choices.flatMap((choice) => {
      const workspace = choice.get("") ?? "default";
      // Most backends keep the default workspace in a place of its own.
      const possible = fits(workspace, "default") ? [...new Set([workspace, "default"])] : [workspace];
      const get = (name: string): string | undefined => choice.get(name);
      return possible.map((one) => comparable(directory, locate(type, get, names, one)));
    });
  });
}

/** `locate` cannot take apart an address with a gap in it, so such a part is brought as near as is safe. */
function comparable(directory: string, [type = "", ...parts]: StateLocation): StateLocation {
  const tidy = (part: string, index: number): string => {
    if (type === "local") {
      const absolute = part.startsWith("/") || part.startsWith(ROOT) || firstGap(part) === 0;
      return absolute ? part : posix.join(ROOT, directory, part);
    }
    if (firstGap(part) === -1) return part;
    if (type === "http" && index === 0) {
      return part.replace(/^\w+:\/\//, "").replace(/(\?.*)?$/s, (query) => (query === "" ? "?" : `?${UNKNOWN}`));
    }
    return part.includes("://") ? UNKNOWN : part;
  };
  return [type, ...parts.map(tidy)];
}

function isKnown(place: StateLocation): boolean {
  return place.every((part) => firstGap(part) === -1);
}

/** Whether some text matches both, where UNKNOWN stands for any text. */
function fits(a: string, b: string): boolean {
  const [left, right] = [a.split(UNKNOWN), b.split(UNKNOWN)];
  if (left.length === 1 && right.length > 1) return hasPieces(a, right);
  if (left.length > 1 && right.length === 1) return hasPieces(b, left);
  return mayBeEqual(left, right);
}

/** Each is the known texts between the gaps of a name. Where there is a gap, only the two ends are compared. */
export function mayBeEqual(first: readonly string[], second: readonly string[]): boolean {
  if (first.length === 1 && second.length === 1) return first[0] === second[0];
  const [head = "", start = "", tail = "", end = ""] = [first[0], second[0], first.at(-1), second.at(-1)];
  return (head.startsWith(start) || start.startsWith(head)) && (tail.endsWith(end) || end.endsWith(tail));
}

/** An index of state locations that may have unknown parts. */
export class LocationIndex<T> {
  readonly #all: { item: T; place: StateLocation }[] = [];
  /** By the position and text of each part. The parts with a gap are together under UNKNOWN. */
  readonly #byPart = new Map<string, { item: T; place: StateLocation }[]>();

  add(item: T, place: StateLocation): void {
    const entry = { item, place };
    this.#all.push(entry);
    for (const [index, part] of place.entries()) {
      const key = `${place[0]} ${index} ${firstGap(part) === -1 ? part : UNKNOWN}`;
      if (this.#byPart.get(key)?.push(entry) === undefined) this.#byPart.set(key, [entry]);
    }
  }

  /** If any location matches exactly, those that only might match are left out. */
  find(wanted: StateLocation): { items: T[]; certain: boolean } {
    if (wanted[0] === UNKNOWN) return { items: this.#all.map(({ item }) => item), certain: false };
    const buckets = wanted.flatMap((part, index) =>
      firstGap(part) === -1
        ? [[part, UNKNOWN].map((text) => this.#byPart.get(`${wanted[0]} ${index} ${text}`) ?? [])]
        : [],
    );
    const size = (bucket: readonly unknown[][]): number => bucket.reduce((sum, { length }) => sum + length, 0);
    const [narrowest = []] = buckets.toSorted((a, b) => size(a) - size(b));
    const found = narrowest
      .flat()
      .filter(({ place }) => place.every((part, index) => fits(part, wanted[index] ?? UNKNOWN)));
    const exact = isKnown(wanted) ? found.filter(({ place }) => isKnown(place)) : [];
    return { items: (exact.length > 0 ? exact : found).map(({ item }) => item), certain: exact.length > 0 };
  }
}
