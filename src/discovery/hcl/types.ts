import { constantsOf } from "./constants.ts";
import { type ConversionContext, kindOf, orConverted, toBool, toNumber, toText, unify } from "./conversions.ts";
import { type Expression, members } from "./expression.ts";
import { parseExpression } from "./parser.ts";
import { ANYTHING, type Collection, type Entry, FAILS, isAnything, isCollection, list, map } from "./values.ts";
import { markedText, object, select, set, tuple, union, UNKNOWN, type Value, type Values } from "./values.ts";

const ANY: Expression = { kind: "name", name: "any" };
const PRIMITIVES = new Map([
  ["string", toText],
  ["number", toNumber],
  ["bool", toBool],
]);

/** The JSON form, and Terraform 0.11, write a type as a string. */
function parsedType(type: Expression): Expression {
  return type.kind === "text" ? (parseExpression(type.value) ?? type) : type;
}

/** A value in `TF_VAR_name` or `-var` is a string, unless the variable's type asks for more: then it is HCL. */
export function fromCommandLine(text: string, written: Expression | undefined): Values {
  const type = written && parsedType(written);
  if (type === undefined || (type.kind === "name" && PRIMITIVES.has(type.name))) return [text];
  const expression = parseExpression(text);
  const values = expression === undefined ? ANYTHING : constantsOf(expression);
  return values === ANYTHING ? [text, UNKNOWN] : values;
}

/** Converts values to a variable's `type`, and fills in the defaults of its `optional` attributes. */
export function convert(values: Values, written: Expression, context: ConversionContext): Values {
  const type = parsedType(written);
  return union(values.map((value) => (value === null ? [null] : convertOne(value, type, context))));
}

function convertOne(value: Value, type: Expression, context: ConversionContext): Values {
  if (type.kind !== "name" && type.kind !== "call") return ANYTHING;
  const primitive = PRIMITIVES.get(type.name);
  if (primitive !== undefined) return primitive(value);
  if (type.name === "any" || isAnything(value)) return [value];
  if (!isCollection(value)) return FAILS;
  context.budget.allow(value.entries.length + 1);
  const [inner = ANY] = type.kind === "call" ? type.args : [];
  switch (type.name) {
    case "list":
    case "set":
    case "map":
      return toCollection(type.name, value, inner, context);
    case "object":
      return value.shape === "list" || value.shape === "set" ? FAILS : toObject(value, inner, context);
    case "tuple": {
      if (value.shape !== "list" || inner.kind !== "list") return ANYTHING;
      const items = inner.items.map((item, index) => convert(value.entries[index]?.[1] ?? FAILS, item, context));
      return items.length === value.entries.length && items.every(succeeds) ? tuple(items) : FAILS;
    }
    default:
      return ANYTHING;
  }
}

function succeeds(values: Values): boolean {
  return values.length > 0;
}

/** As `tolist`, `toset` and `tomap` do, which give no `element`. */
export function toCollection(
  shape: "list" | "set" | "map",
  value: Collection,
  element: Expression | null,
  context: ConversionContext,
): Values {
  if (value.shape !== undefined && (value.shape === "map") !== (shape === "map")) return FAILS;
  const converted = value.entries.map(([, item]) => convert(item, element ?? ANY, context));
  const open = element === null || mentionsAny(element);
  // Where the keys are not known, any item may be missing, and whatever else is there has a say in the type.
  const unified = (): readonly Values[] | undefined =>
    value.shape === undefined ? converted.map((item) => orConverted(item, context)) : unify(converted, context);
  const items = open ? unified() : converted;
  if (items === undefined || (value.shape !== undefined && !items.every(succeeds))) return FAILS;
  const entries = value.entries.map(([key], index): Entry => [shape === "map" ? key : UNKNOWN, items[index] ?? FAILS]);
  if (shape === "set") return toSet(entries, value.shape !== undefined);
  if (value.shape === undefined) return [shape === "map" ? { entries } : { entries, sequence: true }];
  return shape === "map" ? map(entries) : list(items);
}

/** Only a set of strings has an order that is known here. */
function toSet(entries: readonly Entry[], complete: boolean): Values {
  const isText = (item: Values): boolean => item.every((value) => kindOf(value) === "string");
  const texts = entries.map(([, item]) => (isText(item) ? markedText(item) : undefined));
  if (complete && texts.every((text) => text !== undefined)) return set(texts);
  const keyOf = (value: Value): string => (typeof value === "string" ? value : UNKNOWN);
  return [{ entries: union(entries.map(([, item]) => item)).map((value) => [keyOf(value), [value]]), sequence: true }];
}

function mentionsAny(type: Expression): boolean {
  if (type.kind === "name") return !PRIMITIVES.has(type.name);
  if (type.kind === "call") return type.args.slice(0, 1).some(mentionsAny);
  return type.kind === "list" ? type.items.some(mentionsAny) : members(type).some(([, item]) => mentionsAny(item));
}

function toObject(value: Collection, attributes: Expression, context: ConversionContext): Values {
  if (attributes.kind !== "object") return ANYTHING;
  context.budget.spend((attributes.entries.length * (value.entries.length + 16)) / 16);
  const entries = members(attributes).map(([name, type]): Entry => {
    const given = select([value], [name]);
    if (type.kind !== "call" || type.name !== "optional") return [name, convert(given, type, context)];
    const [inner = ANY, fallback] = type.args;
    const present = given.filter((item) => item !== null);
    const absent =
      value.shape === undefined || present.length === 0 || given.some((item) => item === null || isAnything(item));
    const filled = absent ? union([present, fallback === undefined ? [null] : constantsOf(fallback)]) : present;
    return [name, convert(filled, inner, context)];
  });
  return entries.every(([, item]) => succeeds(item)) ? object(entries) : FAILS;
}
