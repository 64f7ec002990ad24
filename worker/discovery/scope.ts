import { applyFunction } from "./functions.ts";
import { type Expression, OPAQUE } from "./hcl/expression.ts";
import type { Body, Module } from "./module.ts";
import { pathOfModule, type Reads, TooComplex } from "./reads.ts";
import {
  ANYTHING,
  blur,
  concatenate,
  elementsOf,
  isCollection,
  keysOf,
  LISTED,
  listOf,
  MAX_OPTIONS,
} from "./values.ts";
import { ROOT, select, strings, union, UNKNOWN, type Values } from "./values.ts";

type Bindings = ReadonlyMap<string, Values>;

const READS_A_FILE = /^(templatefile|file(exists|md5|(base64)?(sha\d+)?))$/;
const MAX_DEPTH = 400;
const MAX_ENTRIES = 50_000;

/** One use of a module, with the values that it is given. Evaluating anything in it records what that reads. */
export class Scope {
  readonly module: Module;
  readonly #given: Bindings;
  readonly #reads: Reads;
  readonly #workspace: string;
  /** Holds ANYTHING while a value is being worked out, which ends cycles. */
  readonly #known = new Map<Expression, Values>();
  #depth = 0;

  constructor(module: Module, given: Bindings, workspace: string, reads: Reads) {
    this.module = module;
    this.#given = given;
    this.#workspace = workspace;
    this.#reads = reads;
  }

  /** Evaluates all but the module calls. A local is not read for being a path, only where it is used as one. */
  explore(): void {
    for (const name of this.module.locals.keys()) this.attribute(this.module.locals, name);
    for (const body of this.module.variables.values()) {
      for (const name of ["type", "validation"]) this.attribute(body, name);
    }
    for (const body of this.module.resources.values()) {
      for (const name of body.keys()) this.#reads.mention(this.attribute(body, name));
    }
    for (const other of this.module.others) this.#reads.mention(this.evaluate(other));
  }

  attribute(body: Body, name: string): Values {
    const expression = body.get(name);
    if (expression === undefined) return ANYTHING;
    const known = this.#known.get(expression);
    if (known !== undefined) return known;
    this.#known.set(expression, ANYTHING);
    const bound = new Map<string, Values>();
    if (name !== "for_each" && body !== this.module.locals && body.has("for_each")) {
      const source = this.attribute(body, "for_each");
      const each = new Map([["key", keysOf(source)]]).set("value", elementsOf(source));
      bound.set("each", [{ entries: [...each] }]);
    }
    const values = this.evaluate(expression, bound);
    this.#known.set(expression, values);
    return values;
  }

  evaluate(expression: Expression, bound: Bindings = new Map()): Values {
    if (++this.#depth > MAX_DEPTH) throw new TooComplex();
    const values = this.#compute(expression, bound);
    this.#depth -= 1;
    const size = values.reduce((sum, value) => sum + (isCollection(value) ? value.entries.length : 1), 1);
    if (size > MAX_ENTRIES) throw new TooComplex();
    this.#reads.spend(size);
    if (values.length <= MAX_OPTIONS) return values;
    this.#reads.mention(values);
    return [blur(strings(values))];
  }

  #compute(expression: Expression, bound: Bindings): Values {
    const value = (inner: Expression): Values => this.evaluate(inner, bound);
    switch (expression.kind) {
      case "text":
        return [expression.value];
      case "null":
        return [null];
      case "template":
        return concatenate(expression.parts.map(value));
      case "list":
        return [listOf(expression.items.map(value))];
      case "object":
        return [{ entries: expression.entries.flatMap(([key, item]) => keyed(value(key), value(item))) }];
      case "name":
        return bound.get(expression.name) ?? this.#whole(expression.name);
      case "step":
        return this.#reference(expression, bound) ?? select(value(expression.target), value(expression.key));
      case "call":
        return this.#call(expression.name, expression.args.map(value));
      case "either":
        value(expression.condition);
        return union(expression.options.map(value));
      case "for": {
        const source = value(expression.source);
        const [last = "", first = ""] = expression.names.toReversed();
        const inner = new Map(bound).set(first, keysOf(source)).set(last, elementsOf(source));
        this.evaluate(expression.test, inner);
        return [
          { entries: keyed(this.evaluate(expression.key ?? OPAQUE, inner), this.evaluate(expression.value, inner)) },
        ];
      }
      case "operation":
      case "opaque":
        for (const part of expression.parts) this.#reads.mention(value(part));
        return ANYTHING;
    }
  }

  #whole(name: string): Values {
    if (name === "terraform" || name === "tofu")
      return [
        {
          entries: [
            ["workspace", [this.#workspace]],
            ["applying", ANYTHING],
          ],
        },
      ];
    if (name !== "path") return ANYTHING;
    const { stack } = this.#reads;
    const paths = {
      module: pathOfModule(stack, this.module.directory),
      root: pathOfModule(stack, stack),
      cwd: stack === "." ? ROOT : `${ROOT}/${stack}`,
    };
    return [{ entries: Object.entries(paths).map(([key, path]) => [key, [path]]) }];
  }

  /** A variable, a local, or an argument that a resource was given, such as an archive's `output_path`. */
  #reference(step: Expression & { kind: "step" }, bound: Bindings): Values | undefined {
    if (step.key.kind !== "text") return undefined;
    const { target } = step;
    const name = step.key.value;
    if (target.kind === "name" && !bound.has(target.name)) {
      if (target.name === "local") return this.attribute(this.module.locals, name);
      if (target.name === "var") return this.#variable(name);
    }
    const { resources } = this.module;
    const instance = target.kind === "step" ? resources.get(addressOf(target.target)) : undefined;
    const body =
      resources.get(addressOf(target)) ?? (instance?.has("count") || instance?.has("for_each") ? instance : undefined);
    return body?.has(name) ? this.attribute(body, name) : undefined;
  }

  #variable(name: string): Values {
    const declared = this.module.variables.get(name);
    const given = this.#given.get(name);
    const fallback = declared?.has("default") ? this.attribute(declared, "default") : ANYTHING;
    const values =
      given === undefined
        ? fallback
        : given.includes(null) && declared?.has("nullable")
          ? union([given, fallback])
          : given;
    return fillsDefaults(declared?.get("type")) ? union([values, ANYTHING]) : values;
  }

  #call(name: string, args: Values[]): Values {
    const [first = ANYTHING, second = ANYTHING] = args;
    if (name === "fileset") {
      this.#reads.fileset(first, second, this.module.directory);
      const found = strings(second).map((pattern) => pattern.replace(/[*?[{].*/s, LISTED));
      return [{ entries: found.map((path) => [path, [path]]) }];
    }
    if (READS_A_FILE.test(name)) {
      this.#reads.file(first, name, this.module.directory);
      this.#reads.mention(second);
      return ANYTHING;
    }
    const result = applyFunction(name, args, this.#reads.stack, this.module.checkout);
    if (result === undefined) this.#reads.mention(args.flat());
    return result ?? ANYTHING;
  }
}

function keyed(keys: Values, values: Values): [string, Values][] {
  return keys.map((key) => [typeof key === "string" ? key : UNKNOWN, values]);
}

function addressOf(expression: Expression): string {
  if (expression.kind === "name") return expression.name;
  return expression.kind === "step" && expression.key.kind === "text"
    ? `${addressOf(expression.target)}.${expression.key.value}`
    : UNKNOWN;
}

/** `optional(TYPE, DEFAULT)` adds attributes that the given value does not show. */
function fillsDefaults(type: Expression | undefined): boolean {
  if (type?.kind === "text") return type.value.includes("optional(");
  if (type?.kind === "object") return type.entries.some(([, attribute]) => fillsDefaults(attribute));
  if (type?.kind === "list") return type.items.some(fillsDefaults);
  return type?.kind === "call" && ((type.name === "optional" && type.args.length > 1) || type.args.some(fillsDefaults));
}
