import { type Budget, MAX_ENTRIES, TooComplex } from "./budget.ts";
import { constantOf } from "./constants.ts";
import { unify } from "./conversions.ts";
import { type Expression, isBlock, type Loop, SPLAT_ITEM } from "./expression.ts";
import type { FunctionContext } from "./functions/arguments.ts";
import { applyFunction } from "./functions/library.ts";
import { index, operate, outcomesOf } from "./operators.ts";
import { parseTemplate } from "./parser.ts";
import { ANYTHING, blur, concatenate, definite, elementsOf, type Entry, entriesOf, FAILS, inOrder } from "./values.ts";
import { isAnything, isCollection, isKnown, keysOf, list, markedText, MAX_LENGTH, MAX_OPTIONS } from "./values.ts";
import { itemsOf, object, strings, tuple, union, unordered, type Value, type Values } from "./values.ts";

export type Bindings = ReadonlyMap<string, Values>;
export type Step = Expression & { kind: "step" };

/** What differs between a module and a Terragrunt file: their names, their own functions, and what they note. */
export interface Host extends Omit<FunctionContext, "mayFail"> {
  name(name: string): Values;
  /** A member of a name, such as `local.a`, without working out the others. Undefined leaves it to `name`. */
  reference(step: Step): Values | undefined;
  /** The functions that read files or ask where they are. Undefined for any other. */
  call(name: string, args: readonly Values[], line: number | undefined): Values | undefined;
  /** A function that nothing here knows, which may read any file. */
  unknownFunction(name: string): void;
  /** The value of an expression whose failure nothing catches. */
  failure(): Values;
}

const NONE: Bindings = new Map();

/** Works out every value that an expression may have, by HCL's rules. */
export class Evaluator {
  readonly #host: Host;
  readonly #budget: Budget;
  readonly #context: FunctionContext;
  /** `untaken` is a branch that a condition has ruled out: its type counts, and what it would read does not. */
  #mode: "plain" | "guarded" | "untaken" = "plain";
  /** Grows with each value that is not wholly known, and so might be a failure. */
  #possibleFailures = 0;

  constructor(host: Host) {
    this.#host = host;
    this.#budget = host.budget;
    this.#context = {
      budget: host.budget,
      checkout: host.checkout,
      decoded: host.decoded,
      workingDirectory: () => host.workingDirectory(),
      mention: (values) => (this.#mode === "untaken" ? undefined : host.mention(values)),
      undecoded: (texts) => (this.#mode === "untaken" ? undefined : host.undecoded?.(texts)),
      mayFail: () => void (this.#possibleFailures += 1),
    };
  }

  /** Whether a failure here would be caught, or may never be reached. */
  get guarded(): boolean {
    return this.#mode !== "plain";
  }

  /** Evaluates a whole attribute or local. A `try` or a condition around its first use has no effect on it. */
  attribute(expression: Expression, bound = NONE): Values {
    const mode = this.#mode;
    const possibleFailures = this.#possibleFailures;
    this.#mode = "plain";
    const values = this.#part(expression, bound);
    this.#mode = mode;
    this.#possibleFailures = possibleFailures;
    return values;
  }

  /** A template sees only its variables. Where those are not all known, any name may be one of them. */
  template(template: Expression, variables: Values): Values {
    const known = definite(variables);
    if (known === undefined) this.#context.mention(variables);
    return this.#evaluate(template, new Map(known?.entries));
  }

  #evaluate(expression: Expression, bound: Bindings): Values {
    const budget = this.#budget;
    budget.enter();
    let values: Values;
    try {
      values = this.#compute(expression, bound);
    } finally {
      budget.leave();
    }
    let size = 0;
    for (const value of values) size += isCollection(value) ? value.entries.length : 1;
    if (size > MAX_ENTRIES) throw new TooComplex();
    budget.spend(1 + size / 16);
    for (const value of values) if (typeof value === "string") budget.spend(value.length / 64);
    if (values.length > 0 && !isKnown(values)) this.#possibleFailures += 1;
    if (values.length <= MAX_OPTIONS) return values;
    this.#context.mention(values);
    return [blur(strings(values))];
  }

  #part(expression: Expression, bound: Bindings): Values {
    const values = this.#evaluate(expression, bound);
    return values.length > 0 || this.guarded ? values : this.#host.failure();
  }

  /** An item of a list or an object that fails is unknown, so that it neither looks unset nor hides the other items. */
  #member(expression: Expression, bound: Bindings): Values {
    const values = this.#part(expression, bound);
    return values.length > 0 || this.guarded ? values : ANYTHING;
  }

  #attempt(expression: Expression, bound: Bindings, untaken = false): { values: Values; sure: boolean } {
    const [mode, possibleFailures] = [this.#mode, this.#possibleFailures];
    this.#mode = untaken || mode === "untaken" ? "untaken" : "guarded";
    const values = this.#evaluate(expression, bound);
    const sure = this.#possibleFailures === possibleFailures && values.length > 0;
    this.#mode = mode;
    if (values.length === 0 || untaken) this.#possibleFailures = possibleFailures;
    return { values, sure };
  }

  #compute(expression: Expression, bound: Bindings): Values {
    switch (expression.kind) {
      case "text":
        return [constantOf(expression)];
      case "null":
        return [null];
      case "template":
        return this.#join(expression.parts.map((part) => this.#part(part, bound)));
      case "list": {
        this.#budget.allow(expression.items.length);
        const items = expression.items.map((item) => this.#member(item, bound));
        return items.some(fails) ? FAILS : tuple(items);
      }
      case "object":
        return this.#object(expression.entries, bound);
      case "name":
        return bound.get(expression.name) ?? this.#host.name(expression.name);
      case "step":
        return (
          (isBound(expression, bound) ? undefined : this.#host.reference(expression)) ??
          index(this.#part(expression.target, bound), this.#part(expression.key, bound))
        );
      case "splat":
        return union(this.#part(expression.target, bound).map((target) => this.#splat(target, expression.each, bound)));
      case "call":
        return this.#call(expression, bound);
      case "conditional":
        return this.#conditional(expression, bound);
      case "operation": {
        const lazy = expression.operator === "&&" || expression.operator === "||";
        const operands = expression.parts.map((part) =>
          lazy ? this.#attempt(part, bound).values : this.#part(part, bound),
        );
        return operate(expression.operator, operands, this.#context);
      }
      case "for":
        return this.#loop(expression, bound);
      case "opaque":
        if (expression.unread) throw new TooComplex();
        return ANYTHING;
    }
  }

  #join(parts: readonly Values[]): Values {
    this.#budget.spend(parts.length / 4);
    const texts = concatenate(parts);
    this.#budget.spend((texts.length * parts.length) / 4);
    const cut = texts.some((text) => typeof text === "string" && text.length > MAX_LENGTH);
    if (cut) for (const part of parts) this.#context.mention(part);
    return texts;
  }

  #object(written: readonly [Expression, Expression][], bound: Bindings): Values {
    this.#budget.allow(written.length);
    const entries: Entry[] = [];
    const blocks = new Map<string, Values[]>();
    let [sure, failed] = [true, false];
    for (const [name, item] of written) {
      const keys = this.#member(name, bound).filter((key) => key !== null && !isCollection(key));
      const value = this.#member(item, bound);
      const key = markedText(keys);
      failed ||= fails(keys) || fails(value);
      sure &&= key !== undefined;
      if (key === undefined || !isBlock(item)) for (const text of strings(keys)) entries.push([text, value]);
      else if (blocks.get(key)?.push(value) === undefined) blocks.set(key, [value]);
    }
    if (failed) return FAILS;
    for (const [type, all] of blocks) entries.push([type, combineBlocks(all)]);
    return sure ? object(entries) : [{ entries }];
  }

  #splat(target: Value, each: Expression, bound: Bindings): Values {
    const of = (item: Values): Values => this.#member(each, this.#bind(bound, [SPLAT_ITEM], [item]));
    if (isAnything(target)) return union([ANYTHING, unordered(of(ANYTHING))]);
    // A null gives an empty list, unless its type is a list's.
    if (target === null) this.#possibleFailures += 1;
    if (target === null) return tuple([]);
    if (isCollection(target) && target.shape === undefined)
      return unordered(of(union([elementsOf([target]), target.sequence ? FAILS : [target]])));
    const items =
      isCollection(target) && target.shape !== "map" ? target.entries.map(([, item]) => of(item)) : [of([target])];
    // HCL checks the steps against the element type of an empty list.
    if (items.length === 0) this.#possibleFailures += 1;
    return items.some(fails) ? FAILS : list(items);
  }

  #call({ name, args: written, line, spread }: Expression & { kind: "call" }, bound: Bindings): Values {
    if (!spread && name === "try") return this.#try(written, bound);
    const [first] = written;
    if (!spread && name === "can" && first !== undefined && written.length === 1) {
      const { values, sure } = this.#attempt(first, bound);
      return fails(values) ? [false] : sure ? [true] : ANYTHING;
    }
    const given = written.map((argument) => this.#part(argument, bound));
    if (given.some(fails)) return FAILS;
    const args = spread ? spreadOut(given) : given;
    if (args === undefined) return this.#callSpread(name, given, line);
    return this.#apply(name, args, line);
  }

  /** How many arguments there are is not known, so each item may be any of them. */
  #callSpread(name: string, given: readonly Values[], line: number | undefined): Values {
    const fixed = given.slice(0, -1);
    const items = elementsOf(given.at(-1) ?? FAILS);
    if (name === "merge") return this.#apply(name, [...fixed, [{ entries: entriesOf(items) }]], line);
    if (name === "concat") return this.#apply(name, [...fixed, unordered(elementsOf(items))], line);
    this.#apply(name, [...fixed, ANYTHING], line);
    for (const values of given) this.#context.mention(values);
    return ANYTHING;
  }

  #apply(name: string, args: readonly Values[], line: number | undefined): Values {
    const untaken = this.#mode === "untaken";
    const result = applyFunction(name, args, this.#context) ?? (untaken ? ANYTHING : this.#host.call(name, args, line));
    if (result !== undefined) return result;
    for (const values of args) this.#context.mention(values);
    if (/^provider::.*(decode|parse)/.test(name)) this.#context.undecoded?.(args.flat());
    const text = name === "templatestring" ? markedText(args[0]) : undefined;
    const template = text === undefined ? undefined : parseTemplate(text);
    // It is evaluated for what it reads. Its value is unknown, because the tools differ on what they accept.
    if (template !== undefined) this.#context.mention(this.template(template, args[1] ?? ANYTHING));
    // A provider's function is given its arguments as a resource is.
    if (name !== "templatestring" && !name.startsWith("provider::")) this.#host.unknownFunction(name);
    return ANYTHING;
  }

  #try(options: readonly Expression[], bound: Bindings): Values {
    const found: Values[] = [];
    for (const option of options) {
      const { values, sure } = this.#attempt(option, bound);
      found.push(values);
      if (sure) break;
    }
    return union(found);
  }

  #conditional({ condition, options }: Expression & { kind: "conditional" }, bound: Bindings): Values {
    const written = outcomesOf(this.#part(condition, bound));
    const outcomes = written.size > 0 || this.guarded ? written : outcomesOf(this.#host.failure());
    if (outcomes.size === 0) return FAILS;
    const isTaken = (position: number): boolean => outcomes.has(position === 0);
    const branches = options.map((option, position) => {
      if (outcomes.size === 1 && isTaken(position)) return { values: this.#evaluate(option, bound), sure: true };
      return this.#attempt(option, bound, !isTaken(position));
    });
    const taken = (all: readonly Values[]): Values =>
      union(all.filter((_, position) => isTaken(position) && !fails(branches[position]?.values ?? FAILS)));
    const result = taken(branches.map(({ values }) => values));
    if (fails(result) || options.some(({ kind }) => kind === "null")) return result;
    // A reference that fails has no type. Anything else may still have one, such as a template.
    if (branches.some(({ values }, position) => fails(values) && isReference(options[position]))) return result;
    const types = branches.map(({ values, sure }, position) =>
      fails(values) || (!sure && !isTaken(position)) ? union([values, ANYTHING]) : values,
    );
    if (types.some((values) => values.some((value) => value === null || isAnything(value))))
      this.#possibleFailures += 1;
    const unified = unify(types, this.#context);
    if (unified !== undefined) return taken(unified);
    // A branch that fails has no type to differ by.
    if (outcomes.size === 1 || branches.every(({ sure }) => sure)) return FAILS;
    this.#possibleFailures += 1;
    return result;
  }

  #bind(bound: Bindings, names: readonly string[], values: readonly Values[]): Bindings {
    this.#budget.spend(bound.size / 4);
    const inner = new Map(bound);
    for (const [position, name] of names.entries()) inner.set(name, values.at(position - names.length) ?? ANYTHING);
    return inner;
  }

  #loop(loop: Loop, bound: Bindings): Values {
    const source = this.#part(loop.source, bound).filter((value) => isCollection(value) || isAnything(value));
    if (fails(source)) return FAILS;
    const known = definite(source);
    const rounds = roundsOf(source);
    // HCL checks the type of the test even when there is nothing to test.
    if (rounds.length === 0) {
      const test = this.#attempt(loop.test, this.#bind(bound, loop.names, []), true);
      if (outcomesOf(test.values).size === 0) return FAILS;
      if (!test.sure) this.#possibleFailures += 1;
    }

    const entries: Entry[] = [];
    let sure = known !== undefined;
    for (const round of rounds) {
      const inner = this.#bind(bound, loop.names, round);
      const kept = outcomesOf(
        known === undefined ? this.#attempt(loop.test, inner).values : this.#member(loop.test, inner),
      );
      if (kept.size === 0 && known !== undefined) return FAILS;
      if (!kept.has(true)) continue;
      // An item that may not be there, or may not be kept, may also fail without failing the loop.
      const certain = known !== undefined && kept.size === 1;
      const of = (part: Expression): Values =>
        certain ? this.#member(part, inner) : this.#attempt(part, inner).values;
      const keys = loop.key === null ? ANYTHING : of(loop.key).filter((key) => key !== null && !isCollection(key));
      const value = of(loop.value);
      if (certain && (fails(keys) || fails(value))) return FAILS;
      sure &&= certain && (loop.key === null || markedText(keys) !== undefined);
      if (!fails(value)) for (const key of strings(keys)) entries.push([key, value]);
    }
    this.#budget.allow(entries.length);
    return this.#collect(loop.result, entries, sure);
  }

  #collect(result: Loop["result"], entries: readonly Entry[], sure: boolean): Values {
    const items = entries.map(([, value]) => value);
    switch (result) {
      case "list":
        return sure ? tuple(items) : [{ entries, sequence: true }];
      case "text":
        if (!sure) for (const item of items) this.#context.mention(item);
        return sure ? this.#join(items) : ANYTHING;
      case "object":
        if (!sure) return [{ entries }];
        return new Map(entries).size === entries.length ? object(entries) : FAILS;
      case "groups": {
        if (!sure) return [{ entries: entries.map(([key, value]) => [key, unordered(value)]) }];
        const groups = new Map<string, Values[]>();
        for (const [key, value] of entries) if (groups.get(key)?.push(value) === undefined) groups.set(key, [value]);
        return object([...groups].map(([key, group]) => [key, tuple(group)]));
      }
    }
  }
}

function fails(values: Values): boolean {
  return values.length === 0;
}

function isReference(expression: Expression | undefined): boolean {
  return expression?.kind === "step" ? isReference(expression.target) : expression?.kind === "name";
}

/** Whether a chain of steps starts at anything but one of the host's names. */
function isBound(step: Step, bound: Bindings): boolean {
  let start: Expression = step;
  while (start.kind === "step") start = start.target;
  return start.kind !== "name" || bound.has(start.name);
}

/** Each key with its item. Where the keys are not known, one round stands for all. */
function roundsOf(source: Values): (readonly [key: Values, item: Values])[] {
  const known = definite(source);
  if (known === undefined) return entriesOf(source).length === 0 ? [] : [[keysOf(source), elementsOf(source)]];
  const entries = known.shape === "map" ? inOrder(known.entries, ([key]) => key) : known.entries;
  return entries.map(([key, item]) => [[known.shape === "list" ? BigInt(key) : key], item]);
}

function spreadOut(args: readonly Values[]): Values[] | undefined {
  const items = definite(args.at(-1))?.shape === "map" ? undefined : itemsOf(args.at(-1));
  return items && [...args.slice(0, -1), ...items];
}

/** Blocks of one type become one map, by label. Where they have a member in common, it may be any of them. */
function combineBlocks(blocks: readonly Values[]): Values {
  const [only = FAILS] = blocks;
  if (blocks.length === 1) return only;
  const entries = blocks.flatMap(entriesOf);
  return blocks.every(definite) && new Map(entries).size === entries.length ? object(entries) : union(blocks);
}
