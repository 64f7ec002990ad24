import { isDeepStrictEqual } from "node:util";
import { plural, shorten } from "../../src/domain/text/text.ts";
import { type AttributeDiff, DIFF_LIMITS, type DiffLine, SENSITIVE } from "../../src/protocol/artifacts/diff.ts";
import { canonicalJson } from "../drivers/plan/exact-json.ts";
import { isMarked } from "../drivers/plan/plan-json.ts";
import { align } from "./align.ts";
import { type Display, display, isHidden, type Line, quoted } from "./display.ts";
import type { Mask } from "./mask.ts";
import { inside, isAbsent, isMap, itemsOf, keysOf, NOTHING, type Side, type Step } from "./side.ts";

const CONTEXT_LINES = 4;
const MAX_KEY_LENGTH = 300;
/** Listed even when unchanged, since they say which object it is. */
const IDENTIFYING = new Set(["id", "name"]);

interface Place {
  path: string;
  before: Side;
  after: Side;
  /** What is left, from here, of each path that forces the replacement. */
  forcing: readonly (readonly unknown[])[];
}

function isUnchanged({ before, after }: Place): boolean {
  if (isAbsent(before) && isAbsent(after)) return true;
  const sameMarks = isMarked(before.sensitive) === isMarked(after.sensitive);
  return sameMarks && !isMarked(after.unknown) && isDeepStrictEqual(before.value, after.value);
}

function forcingInside({ forcing }: Place, step: Step): Place["forcing"] {
  return forcing.flatMap((path) => (path.length === 0 || path[0] === step ? [path.slice(1)] : []));
}

function compareLines(before: readonly Line[], after: readonly Line[]): DiffLine[] {
  const [old, fresh] = [before.map(({ real }) => real), after.map(({ real }) => real)];
  return align(old, fresh).flatMap((hunk): DiffLine[] =>
    hunk.same
      ? [[" ", after[hunk.after]?.shown ?? ""]]
      : [
          ...hunk.before.map((index): DiffLine => ["-", before[index]?.shown ?? ""]),
          ...hunk.after.map((index): DiffLine => ["+", after[index]?.shown ?? ""]),
        ],
  );
}

/** A short document stays whole: the statement around a changed line is what gives it its meaning. */
function folded(lines: readonly DiffLine[]): DiffLine[] {
  if (lines.length <= 60) return [...lines];
  const kept: DiffLine[] = [];
  let skipped = 0;
  for (const [index, line] of lines.entries()) {
    const near = lines.slice(Math.max(0, index - CONTEXT_LINES), index + CONTEXT_LINES + 1);
    const isShown = near.some(([mark]) => mark !== " ");
    if (!isShown) skipped += 1;
    if (skipped > 0 && (isShown || index === lines.length - 1)) kept.push(["…", plural(skipped, "unchanged line")]);
    if (!isShown) continue;
    kept.push(line);
    skipped = 0;
  }
  return kept;
}

function noteOn({ before, after }: Place, shown: readonly Display[], linesDiffer: boolean): string | undefined {
  const sameValue = !isMarked(after.unknown) && isDeepStrictEqual(before.value, after.value);
  if (sameValue && isMarked(before.sensitive) !== isMarked(after.sensitive))
    return isMarked(after.sensitive) ? "same value, now sensitive" : "same value, no longer sensitive";
  if (!shown.some(({ form }) => form === "json")) return undefined;
  return linesDiffer ? "JSON" : "JSON; only its spacing or key order changes";
}

/** Lists what differs between a resource's two sides, one attribute path at a time, up to a size. */
export class AttributeList {
  readonly attributes: AttributeDiff[] = [];
  unchanged = 0;
  bytes = 0;
  /** The list ended early. */
  full = false;
  readonly #mask: Mask;
  readonly #listsUnchanged: boolean;

  constructor(mask: Mask, listsUnchanged: boolean) {
    this.#mask = mask;
    this.#listsUnchanged = listsUnchanged;
  }

  /** A resource always opens into its attributes, even when it is sensitive as a whole. */
  addResource(before: Side, after: Side, forcing: Place["forcing"]): void {
    this.#members({ path: "", before, after, forcing }, (name) => this.#mask.name(name));
  }

  addOutput(before: Side, after: Side): void {
    this.#visit({ path: "value", before, after, forcing: [] }, true);
  }

  #visit(place: Place, identifies = false): void {
    const { before, after } = place;
    if (this.full || (isAbsent(before) && isAbsent(after))) return;
    const unchanged = isUnchanged(place);
    if (unchanged && !identifies && !this.#listsUnchanged) return void (this.unchanged += 1);
    const sides = [before, after].filter((side) => !isAbsent(side));
    const opens = sides.every((side) => side.unknown !== true && !isHidden(side, this.#mask));
    const opensAs = (isKind: (value: unknown) => boolean, partsOf: (side: Side) => unknown[]): boolean =>
      opens && sides.every(({ value }) => isKind(value)) && sides.some((side) => partsOf(side).length > 0);
    if (opensAs(isMap, keysOf)) this.#members(place, (key) => this.#mask.text(key));
    else if (opensAs(Array.isArray, itemsOf)) this.#items(place);
    else this.#add(this.#compare(place, unchanged));
  }

  #members(place: Place, show: (key: string) => string): void {
    for (const key of [...new Set([...keysOf(place.before), ...keysOf(place.after)])].sort()) {
      if (this.full) return;
      const name = shorten(show(key), MAX_KEY_LENGTH);
      const step = /^[A-Za-z_][\w-]*$/.test(name) ? `${place.path === "" ? "" : "."}${name}` : `[${quoted(name)}]`;
      const [before, after] = [inside(place.before, key), inside(place.after, key)];
      this.#visit({ path: place.path + step, before, after, forcing: forcingInside(place, key) }, IDENTIFYING.has(key));
    }
  }

  /** An item that is put in or taken out does not make changes of those after it. */
  #items(place: Place): void {
    const [before, after] = [itemsOf(place.before), itemsOf(place.after)];
    const identity = ({ value, unknown }: Side): string => canonicalJson(value) + (isMarked(unknown) ? "?" : "");
    const visit = (old: number | undefined, fresh: number | undefined): void => {
      const index = fresh ?? old ?? 0;
      const sides = { before: before[old ?? -1] ?? NOTHING, after: after[fresh ?? -1] ?? NOTHING };
      const item = { path: `${place.path}[${index}]`, ...sides, forcing: forcingInside(place, index) };
      // A null is an absent attribute, but it is an item like any other.
      const isLoneNull = (old === undefined || fresh === undefined) && isAbsent(sides.before) && isAbsent(sides.after);
      if (!isLoneNull) this.#visit(item);
      else if (old === undefined) this.#add({ path: item.path, change: "add", after: "null" });
      else this.#add({ path: item.path, change: "remove", before: "null" });
    };
    for (const hunk of align(before.map(identity), after.map(identity))) {
      if (hunk.same) visit(hunk.before, hunk.after);
      else
        for (let index = 0; index < Math.max(hunk.before.length, hunk.after.length); index += 1)
          visit(hunk.before[index], hunk.after[index]);
    }
  }

  #compare(place: Place, unchanged: boolean): AttributeDiff {
    // What becomes sensitive, or stops being so, is hidden on both sides.
    const marked = place.before.sensitive === true || place.after.sensitive === true;
    const [before, after] = [place.before, place.after].map((side) =>
      isAbsent(side) ? undefined : display(marked ? { ...side, sensitive: true } : side, this.#mask),
    );
    const shown = [before, after].filter((side) => side !== undefined);
    const change = unchanged ? "none" : before === undefined ? "add" : after === undefined ? "remove" : "update";
    const lines = shown.some((side) => side.lines.length > 1)
      ? compareLines(before?.lines ?? [], after?.lines ?? [])
      : undefined;
    const note = noteOn(place, shown, unchanged || (lines?.some(([mark]) => mark !== " ") ?? true));
    return {
      path: place.path,
      change,
      ...(lines !== undefined && { lines: unchanged ? lines : folded(lines) }),
      ...(lines === undefined && before !== undefined && !unchanged && { before: before.lines[0]?.shown ?? SENSITIVE }),
      ...(lines === undefined && after !== undefined && { after: after.lines[0]?.shown ?? SENSITIVE }),
      ...(!unchanged && place.forcing.length > 0 && { forcesReplacement: true }),
      ...(note !== undefined && { note }),
      ...(shown.some(({ cut }) => cut) && { cut: true }),
    };
  }

  /** One that does not fit is cut down to its start, so that it does not cost the attributes after it their place. */
  #add(whole: AttributeDiff): void {
    const size = (attribute: AttributeDiff): number => Buffer.byteLength(JSON.stringify(attribute));
    const room = DIFF_LIMITS.entryBytes - this.bytes;
    const attribute = size(whole) <= room ? whole : startOf(whole);
    const bytes = size(attribute);
    this.full ||= bytes > room;
    if (this.full) return;
    this.bytes += bytes;
    this.attributes.push(attribute);
  }
}

function startOf({ before, after, lines, ...rest }: AttributeDiff): AttributeDiff {
  return {
    ...rest,
    ...(before !== undefined && { before: shorten(before, 4096) }),
    ...(after !== undefined && { after: shorten(after, 4096) }),
    ...(lines && { lines: lines.slice(0, 200).map(([mark, text]): DiffLine => [mark, shorten(text, 400)]) }),
    cut: true,
  };
}
