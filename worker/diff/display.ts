import { z } from "zod";
import { printable } from "../../src/domain/text/text.ts";
import { DIFF_LIMITS, SENSITIVE, UNKNOWN } from "../../src/protocol/artifacts/diff.ts";
import { canonicalJson, exactNumber, parseExactAs } from "../drivers/plan/exact-json.ts";
import type { Mask } from "./mask.ts";
import { inside, isMap, keysOf, memberOf, type Side, type Step } from "./side.ts";

const MAX_DEPTH = 100;
const ANY = z.unknown();

/** Lines are compared by `real`, so one whose hidden part changes is shown as changed. Only `shown` is stored. */
export interface Line {
  shown: string;
  real: string;
}

export interface Display {
  lines: Line[];
  /** `json` is a string that holds a JSON document, and `text` any other string of several lines. */
  form: "value" | "text" | "json";
  cut: boolean;
}

export function quoted(text: string): string {
  return printable(JSON.stringify(text));
}

export function isHidden({ value, sensitive }: Side, mask: Mask): boolean {
  return sensitive === true || mask.covers(value);
}

function oneLine(side: Side, mask: Mask): string | undefined {
  const { value } = side;
  if (side.unknown === true) return UNKNOWN;
  if (isHidden(side, mask)) return SENSITIVE;
  if (typeof value === "string") return quoted(mask.text(value));
  if (Array.isArray(value)) return value.length === 0 ? "[]" : undefined;
  if (isMap(value)) return keysOf(side).length === 0 ? "{}" : undefined;
  return value === null || typeof value === "boolean" ? String(value) : mask.text(canonicalJson(value));
}

export function documentIn(text: string): unknown {
  return /^\s*[{[]/.test(text) ? parseExactAs(ANY, text, exactNumber) : undefined;
}

/** A number that was hidden leaves a mark where JSON allows none. */
function requoted(masked: string): string {
  return masked.replace(/"(?:[^"\\]|\\.)*"|(?:(?<![\d.-])[\d.-]+)?\[redacted\][\d.]*/g, (part) =>
    part.startsWith('"') ? part : `"${part}"`,
  );
}

function stepsOf(side: Side): Step[] {
  return Array.isArray(side.value) ? [...side.value.keys()] : keysOf(side);
}

/** As indented JSON with sorted keys, and without commas, which would make a changed line of an added item's neighbour. */
function layOut(root: Side, real: unknown, mask: Mask, form: Display["form"]): Display {
  const display: Display = { lines: [], form, cut: false };
  function put(side: Side, actual: unknown, label: string, depth: number): void {
    const indent = "  ".repeat(depth);
    const add = (shown: string, hidden = ""): void => void display.lines.push({ shown, real: shown + hidden });
    const line = oneLine(side, mask);
    const tooDeep = line === undefined && depth === MAX_DEPTH;
    display.cut ||= tooDeep || (typeof side.value === "string" && side.value.length > DIFF_LIMITS.characters);
    if (line !== undefined || tooDeep) return add(`${indent}${label}${line ?? "…"}`, canonicalJson(actual));
    const isList = Array.isArray(side.value);
    const actualSteps = stepsOf({ ...side, value: actual });
    const members = stepsOf(side).map((step, index) => ({
      step,
      actualStep: actualSteps[index] ?? step,
      name: typeof step === "number" ? "" : `${quoted(mask.text(step))}: `,
    }));
    add(`${indent}${label}${isList ? "[" : "{"}`);
    for (const { step, actualStep, name } of members.sort((a, b) => Number(a.name > b.name) - Number(a.name < b.name)))
      put(inside(side, step), memberOf(actual, actualStep), name, depth + 1);
    add(`${indent}${isList ? "]" : "}"}`);
  }
  put(root, real, "", 0);
  return display;
}

/** A document is masked as text before it is taken apart, since a secret may be more than one of its values. */
function displayString(text: string, mask: Mask): Display {
  const masked = mask.text(text);
  const cut = text.length > DIFF_LIMITS.characters;
  const document = documentIn(masked) ?? (masked === text || cut ? undefined : documentIn(requoted(masked)));
  if (document !== undefined) return layOut({ value: document }, documentIn(text), mask, "json");
  if (!masked.includes("\n")) return { lines: [{ shown: quoted(masked), real: text }], form: "value", cut };
  const real = text.split("\n", DIFF_LIMITS.characters);
  const lines = masked.split("\n").map((line, index) => ({
    shown: line.split("\t").map(printable).join("\t"),
    real: real[index] ?? "",
  }));
  return { lines, form: "text", cut };
}

export function display(side: Side, mask: Mask): Display {
  const { value } = side;
  const isOpen = typeof value === "string" && side.unknown !== true && !isHidden(side, mask);
  return isOpen ? displayString(value, mask) : layOut(side, value, mask, "value");
}
