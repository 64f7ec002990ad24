import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { type Document, isAlias, isCollection, isMap, isNode, isPair, isScalar, isSeq } from "yaml";
import { LineCounter, parseDocument, type YAMLError } from "yaml";
import type { z } from "zod";
import type { Checked, Problem } from "../../domain/text/problem.ts";
import { code, plural, shorten } from "../../domain/text/text.ts";
import { defaultRemedy, explainIssue } from "./schema-issues.ts";

export const MAX_YAML_BYTES = 512 * 1024;
const MAX_ALIASES = 5000;
const MAX_VALUES = 200_000;
const MAX_DEPTH = 64;

interface Fault {
  summary: string;
  remedy: string;
  offset: number;
}

const QUOTE_REMEDY = "Put quotes around a value that starts with `*`, `@`, `!` or `{`, or that holds `: `.";

const OPTIONS = { merge: true, prettyErrors: false, uniqueKeys: false };

export function yamlTooLarge(file: string): Problem {
  return { summary: `The file is larger than ${MAX_YAML_BYTES / 1024} KiB.`, remedy: "Shorten it.", file };
}

/**
 * Reads a YAML mapping and reports every problem with its line. An empty file is an empty mapping, and top-level
 * keys that start with `x-` are dropped, so that anchors have a place to stand. A schema's own messages are shown
 * as the remedy.
 */
export function parseYaml<T>(bytes: Buffer | string, file: string, schema: z.ZodType<T>): Checked<T> {
  if (Buffer.byteLength(bytes) > MAX_YAML_BYTES) return { ok: false, problems: [yamlTooLarge(file)] };
  const text = textOf(bytes);
  const lineCounter = new LineCounter();
  const refuse = (faults: Fault[]): Checked<T> => {
    const problems = faults
      .toSorted((a, b) => a.offset - b.offset)
      .map(({ offset, ...fault }) => ({ ...fault, file, line: Math.max(1, lineCounter.linePos(offset).line) }));
    const distinct = new Map(problems.map((problem) => [`${problem.line} ${problem.summary}`, problem]));
    return { ok: false, problems: [...distinct.values()] };
  };

  const document = parseDocument(text, { ...OPTIONS, lineCounter });
  if (text.includes("\0")) {
    const summary = "The file holds a NUL character, as one saved as UTF-16 without a byte order mark does.";
    return refuse([{ summary, remedy: "Save the file as UTF-8.", offset: text.indexOf("\0") }]);
  }
  const noBreakSpace = text.search(/^ *(?:- +)?(?:[\w-]+:|-)?\u00A0/m);
  if (noBreakSpace !== -1) {
    const summary = "This line has a no-break space, as text pasted from a web page often does.";
    return refuse([{ summary, remedy: "Replace it with a plain space.", offset: noBreakSpace }]);
  }
  const errors = [...document.errors, ...document.warnings.filter((warning) => warning.code === "TAG_RESOLVE_FAILED")];
  if (errors.length > 0) return refuse(errors.slice(0, 20).map(syntaxFault));
  const faults = inspect(document);
  if (faults.length > 0) return refuse(faults);

  let value: unknown;
  try {
    value = withoutAnchorKeys(document.toJS({ maxAliasCount: -1 }) ?? {});
  } catch {
    const remedy = "Give `<<` an alias of a mapping, or a list of them.";
    return refuse([{ summary: "A merge key cannot be resolved.", remedy, offset: text.indexOf("<<") }]);
  }
  const parsed = schema.safeParse(value, { error: defaultRemedy });
  if (parsed.success) return { ok: true, value: parsed.data };
  return refuse(
    parsed.error.issues
      .flatMap((issue) => explainIssue(issue, schema, value))
      .map(({ path, ...fault }) => ({ ...fault, offset: offsetOf(document, document.contents, path) ?? 0 })),
  );
}

function textOf(bytes: Buffer | string): string {
  return (typeof bytes === "string" ? bytes : legacyHookDecode(bytes)).replace(/^\uFEFF+/, "").replace(/\r\n?/g, "\n");
}

/** The line of a value, in a file that `parseYaml` took. The file is parsed again only if a line is asked for. */
export function lineFinder(bytes: Buffer | string): (path: readonly PropertyKey[]) => number | undefined {
  const lineCounter = new LineCounter();
  let document: Document | undefined;
  return (path) => {
    document ??= parseDocument(textOf(bytes), { ...OPTIONS, lineCounter });
    const offset = offsetOf(document, document.contents, path);
    return offset === undefined ? undefined : lineCounter.linePos(offset).line;
  };
}

/** The library's messages may end in a piece of the source, which could be a value. */
function syntaxFault(error: YAMLError): Fault {
  const offset = error.pos[0];
  if (error.code === "MULTIPLE_DOCS") {
    return { summary: "The file holds more than one YAML document.", remedy: "Remove the extra `---`.", offset };
  }
  const remedy =
    error.code === "TAB_AS_INDENT"
      ? "Indent with spaces."
      : `Check the indentation, brackets and quotes. ${QUOTE_REMEDY}`;
  return {
    summary: `This is not valid YAML: ${shorten(error.message.split(/: |["\\]/)[0] ?? "", 120).trim()}.`,
    remedy,
    offset,
  };
}

/**
 * Bounds what aliases expand to before anything expands them. It also keeps as text each number that would not
 * survive being one, such as `1.10` or an account id with a leading zero.
 */
function inspect(document: Document): Fault[] {
  const faults: Fault[] = [];
  const weights = new Map<string, number>();
  let aliases = 0;

  function weigh(node: unknown, depth: number): number {
    if (isPair(node)) return weigh(node.key, depth) + weigh(node.value, depth);
    if (!isNode(node)) return 0;
    const fault = (summary: string, remedy: string, at = node): number => {
      faults.push({ summary, remedy, offset: at.range?.[0] ?? 0 });
      return 1;
    };
    if (depth > MAX_DEPTH) return fault(`Values are nested more than ${MAX_DEPTH} deep.`, "Flatten them.");
    if (isAlias(node)) {
      aliases += 1;
      return weights.get(node.source) ?? fault("This alias has no complete anchor before it.", QUOTE_REMEDY);
    }
    if (node.anchor !== undefined) weights.delete(node.anchor);
    if (isScalar(node) && typeof node.value === "number" && String(node.value) !== node.source)
      node.value = node.source;
    if (isScalar(node) && typeof node.value === "string" && node.value.includes("\uFFFD")) {
      fault("This line is not valid UTF-8.", "Save the file as UTF-8.");
    }
    const seen = new Set<string>();
    for (const { key } of isMap(node) ? node.items : []) {
      if (isCollection(key)) fault("A key here is a list or a mapping.", QUOTE_REMEDY, key);
      if (!isScalar(key) || key.source === undefined || key.source === "<<") continue;
      if (seen.has(key.source)) fault(`${code(shorten(key.source, 80))} is set twice.`, "Remove one of them.", key);
      seen.add(key.source);
    }
    const children: unknown[] = isCollection(node) ? node.items : [];
    const own = isScalar(node) ? 1 + (node.source?.length ?? 0) / 100 : 1;
    const weight = children.reduce<number>((sum, child) => sum + weigh(child, depth + 1), own);
    if (node.anchor !== undefined) weights.set(node.anchor, weight);
    return weight;
  }

  if (weigh(document.contents, 0) > MAX_VALUES || aliases > MAX_ALIASES) {
    const summary = `The file has more than ${MAX_ALIASES} aliases, or expands to more than ${plural(MAX_VALUES, "value")}.`;
    faults.push({ summary, remedy: "Use fewer aliases.", offset: 0 });
  }
  return faults;
}

function withoutAnchorKeys(value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).filter(([key]) => !key.startsWith("x-")));
}

/** Where the deepest part of `path` that exists is written, through aliases and merge keys. */
function offsetOf(document: Document, start: unknown, path: readonly PropertyKey[]): number | undefined {
  const [step, ...rest] = path;
  const node = isAlias(start) ? start.resolve(document) : start;
  if (isSeq(node) && typeof step === "number") {
    const item = node.items[step];
    return offsetOf(document, item, rest) ?? (isNode(item) ? item.range?.[0] : undefined);
  }
  if (!isMap(node) || step === undefined) return undefined;
  const pair = node.items.find(({ key }) => isScalar(key) && key.source === String(step));
  if (isScalar(pair?.key)) return offsetOf(document, pair.value, rest) ?? pair.key.range?.[0];
  return node.items
    .filter(({ key }) => isScalar(key) && key.source === "<<")
    .flatMap(({ value }) => (isSeq(value) ? value.items : [value]))
    .map((merged) => offsetOf(document, merged, path))
    .find((offset) => offset !== undefined);
}
