import { groupBy } from "../../domain/collections/group-by.ts";
import { frozen, isSame } from "../../domain/collections/json.ts";
import { checkItemName, COLLECTIONS, type Layout } from "./record-layouts.ts";
import { parseStored } from "./stored.ts";

/** A part is what one row holds of a record: a field, or an item of one. Nothing here asks the database. */

export interface PartName {
  field: string;
  /** Empty for a field that is stored whole. */
  name: string;
}

export interface PartRow extends PartName {
  /** Orders the items of one field. */
  position: number;
  /** The record's stamp when this part was last written. */
  stamp: string;
  json: string;
}

export interface Part extends Omit<PartRow, "json"> {
  /** Frozen, since every reader gets the same object. */
  value: unknown;
  bytes: number;
}

/** By `partKey`. */
export type Parts = Map<string, Part>;

export function partKey({ field, name }: PartName): string {
  return `${field} ${name}`;
}

export function readPart({ fields }: Layout<unknown>, { field, name, position, stamp, json }: PartRow): Part {
  const [schema, collection] = [fields.get(field), COLLECTIONS.get(field)];
  if (schema === undefined) throw new Error(`A record has a field ${field}. If a newer release wrote it, upgrade.`);
  checkItemName(field, name);
  const value = frozen(parseStored(collection?.item ?? schema, json, `A record's ${field}`));
  return { field, name, position, stamp, value, bytes: json.length };
}

export function readParts(layout: Layout<unknown>, rows: readonly PartRow[]): Parts {
  return new Map(rows.map((row) => [partKey(row), readPart(layout, row)]));
}

function fieldOf(field: string, parts: readonly Part[]): unknown {
  const kind = COLLECTIONS.get(field)?.kind;
  if (kind === undefined) return parts[0]?.value;
  const items = parts.toSorted((a, b) => a.position - b.position);
  return kind === "list"
    ? items.map(({ value }) => value)
    : Object.fromEntries(items.map(({ name, value }) => [name, value]));
}

export function assemble<Value>({ empty }: Layout<Value>, parts: Parts): Value {
  const fields = [...groupBy(parts.values(), ({ field }) => field)];
  return frozen({ ...empty, ...Object.fromEntries(fields.map(([field, own]) => [field, fieldOf(field, own)])) });
}

function itemsOf(field: string, value: unknown): [name: string, value: unknown][] {
  if (!COLLECTIONS.has(field)) return [["", value]];
  return Array.isArray(value) ? value.map((item: { id: string }) => [item.id, item]) : Object.entries(value ?? {});
}

export interface PartChanges {
  written: { part: Part; json: string }[];
  removed: Part[];
}

/**
 * What turns `earlier` into `fields`. Each written part has just the value that reading its row would give, so nothing
 * is stored that could not be read again. An item keeps its position unless it has to move past another.
 */
export function partChanges(layout: Layout<unknown>, earlier: Parts, fields: object, stamp: string): PartChanges {
  const written: PartChanges["written"] = [];
  const kept = new Set<string>();
  for (const [field, whole] of Object.entries(fields)) {
    let last = 0;
    for (const [name, value] of itemsOf(field, whole)) {
      if (value === undefined) continue;
      const key = partKey({ field, name });
      if (kept.has(key)) throw new Error(`A record has two ${field} with the id ${name}.`);
      kept.add(key);
      const known = earlier.get(key);
      const inPlace = known !== undefined && known.position > last;
      last = inPlace ? known.position : last + 1;
      if (inPlace && isSame(known.value, value)) continue;
      const json = JSON.stringify(value);
      const part = readPart(layout, { field, name, position: last, stamp, json });
      if (!inPlace || !isSame(known.value, part.value)) written.push({ part, json });
    }
  }
  return { written, removed: [...earlier].flatMap(([key, part]) => (kept.has(key) ? [] : part)) };
}

export function changedParts({ written, removed }: PartChanges): Part[] {
  return [...written.map(({ part }) => part), ...removed];
}

/** Changes `parts` in place, and returns by how many bytes they grew. */
export function applyChanges(parts: Parts, changes: PartChanges): number {
  const sizeOf = (): number =>
    changedParts(changes).reduce((sum, part) => sum + (parts.get(partKey(part))?.bytes ?? 0), 0);
  const before = sizeOf();
  for (const part of changes.removed) parts.delete(partKey(part));
  for (const { part } of changes.written) parts.set(partKey(part), part);
  return sizeOf() - before;
}
