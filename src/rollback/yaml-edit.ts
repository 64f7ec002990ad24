import { isAlias, isCollection, isMap, isNode, isScalar, isSeq, parseDocument, stringify } from "yaml";
import type { Document, Node, YAMLMap, YAMLSeq } from "yaml";

/**
 * Changes one value of a YAML text by splicing, since writing a document out again would reflow all of it. Each
 * function offers spellings, best first. The caller parses them and takes the first that means what it should.
 */

export type Path = readonly (string | number)[];

/** A value as another text spells it. */
export interface Spelling {
  text: string;
  path: Path;
}

interface Item {
  start: number;
  end: number;
  value: Node | undefined;
}

function parse(text: string): Document {
  return parseDocument(text, { merge: true, uniqueKeys: false });
}

/** A block collection's own range takes in the comments that follow it. */
function endOf(node: Node, text: string): number {
  const last = isCollection(node) && !node.flow ? itemsOf(node, text).at(-1) : undefined;
  return last?.end ?? text.slice(0, node.range?.[1]).trimEnd().length;
}

function itemsOf(collection: YAMLMap | YAMLSeq, text: string): Item[] {
  const pairs: [unknown, unknown][] = isMap(collection)
    ? collection.items.map(({ key, value }) => [key, value])
    : collection.items.map((item) => [item, item]);
  return pairs.flatMap(([first, second]) => {
    if (!isNode(first)) return [];
    const value = isNode(second) ? second : undefined;
    return { start: first.range?.[0] ?? 0, end: endOf(value ?? first, text), value };
  });
}

function indexIn(collection: YAMLMap | YAMLSeq, step: string | number | undefined): number {
  if (isSeq(collection)) return Number(step);
  return collection.items.findIndex(({ key }) => isScalar(key) && key.source === String(step));
}

/** The collection in which the last step is written, or else would be. Aliases and merge keys are followed. */
function holderOf(document: Document, start: unknown, [step, ...rest]: Path): YAMLMap | YAMLSeq | undefined {
  const node = isAlias(start) ? start.resolve(document) : start;
  if (isSeq(node)) return rest.length === 0 ? node : holderOf(document, node.items[Number(step)], rest);
  if (!isMap(node) || step === undefined) return undefined;
  const pair = node.items[indexIn(node, step)];
  if (pair !== undefined) return rest.length === 0 ? node : holderOf(document, pair.value, rest);
  const merged = node.items[indexIn(node, "<<")]?.value;
  const inherited = (isSeq(merged) ? merged.items : [merged])
    .map((each) => holderOf(document, each, [step, ...rest]))
    .find((holder) => holder !== undefined && (rest.length > 0 || indexIn(holder, step) !== -1));
  return inherited ?? (rest.length === 0 ? node : undefined);
}

function locate(text: string, path: Path): { holder: YAMLMap | YAMLSeq; items: Item[]; index: number } | undefined {
  const document = parse(text);
  const holder = holderOf(document, document.contents, path);
  return holder && { holder, items: itemsOf(holder, text), index: indexIn(holder, path.at(-1)) };
}

function lineStart(text: string, offset: number): number {
  return text.slice(0, offset).lastIndexOf("\n") + 1;
}

function lineEnd(text: string, offset: number): number {
  return `${text}\n`.indexOf("\n", offset);
}

function columnOf(text: string, offset: number): number {
  return offset - lineStart(text, offset);
}

function shifted(lines: string, from: number, to: number): string {
  return lines.replace(new RegExp(`\\n {0,${from}}(?=.)`, "g"), `\n${" ".repeat(to)}`);
}

function splice(text: string, start: number, end: number, insert: string): string {
  return text.slice(0, start) + insert + text.slice(end);
}

/** Ways to write a pair, or an item of a list, that starts at `column`. */
function spellings(path: Path, value: unknown, column: number, former: Spelling | undefined): string[] {
  const found = former && locate(former.text, former.path);
  const item = found?.items[found.index];
  const copied =
    former && item ? [[former.text.slice(item.start, item.end), columnOf(former.text, item.start)] as const] : [];
  const key = path.at(-1);
  const block = stringify(typeof key === "string" ? { [key]: value } : value, { lineWidth: 0 }).trimEnd();
  const flow = `${typeof key === "string" ? `${key}: ` : ""}${JSON.stringify(value)}`;
  return [...copied.map(([lines, from]) => shifted(lines, from, column)), shifted(block, 0, column), flow];
}

export function withValue(text: string, path: Path, value: unknown, former?: Spelling): string[] {
  const found = locate(text, path);
  if (found === undefined)
    return path.length > 1 ? [] : [`${text.trimEnd()}\n${spellings(path, value, 0, former)[0]}\n`.trimStart()];
  const { holder, items, index } = found;
  const [item, last] = [items[index], items.at(-1)];
  const start = holder.range?.[0] ?? 0;
  const all = spellings(path, value, columnOf(text, (item ?? last)?.start ?? start), former);
  if (item !== undefined) return all.map((each) => splice(text, item.start, item.end, each));
  if (last === undefined) return all.map((each) => splice(text, start + 1, start + 1, each));
  if (holder.flow === true) return all.map((each) => splice(text, last.end, last.end, `, ${each}`));
  const lead = text.slice(lineStart(text, last.start), last.start);
  const end = lineEnd(text, last.end);
  return all.map((each) => splice(text, end, end, `\n${isSeq(holder) ? lead : " ".repeat(lead.length)}${each}`));
}

export function withoutValue(text: string, path: Path): string[] {
  const found = locate(text, path);
  const item = found?.items[found.index];
  if (found === undefined || item === undefined) return [];
  const [before, after] = [found.items[found.index - 1], found.items[found.index + 1]];
  const start = lineStart(text, item.start);
  if (found.holder.flow !== true && text.slice(start, item.start).trim() === "")
    return [splice(text, start, lineEnd(text, item.end) + 1, "")];
  return [splice(text, after ? item.start : (before?.end ?? item.start), after?.start ?? item.end, "")];
}
