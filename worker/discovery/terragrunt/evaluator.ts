import { childrenOf, type Expression } from "../hcl/expression.ts";
import { TooComplex } from "../reads.ts";
import {
  ANYTHING,
  blur,
  concatenate,
  elementsOf,
  entriesOf,
  exactly,
  isCollection,
  isExact,
  keysOf,
} from "../values.ts";
import { MAX_OPTIONS, select, strings, union, UNKNOWN, type Values } from "../values.ts";
import { boolean, definite, FAILS, isSettled, list, map, merge, truth } from "./known.ts";
import { operate } from "./operators.ts";
import type { Trail } from "./trail.ts";

export type Bindings = ReadonlyMap<string, Values>;

/** What names and functions mean in one file. */
export interface Host {
  name(name: string): Values;
  local(name: string): Values;
  call(name: string, args: Values[], line: number | undefined): Values;
}

const MAX_ENTRIES = 50_000;
const NONE: Bindings = new Map();

/** Unlike a module's `Scope`, it decides what can be decided: nothing outside the files can set a local. */
export class Evaluator {
  readonly #host: Host;
  readonly #trail: Trail;
  #guarded = false;
  /** Grows with each value that is not wholly known, and so might be a failure. */
  #doubts = 0;

  constructor(host: Host, trail: Trail) {
    this.#host = host;
    this.#trail = trail;
  }

  /** Whether a failure here would be caught, or may never be reached. */
  get guarded(): boolean {
    return this.#guarded;
  }

  /** Evaluates what stands by itself, wherever it is first needed. */
  attribute(expression: Expression): Values {
    const [guarded, doubts] = [this.#guarded, this.#doubts];
    this.#guarded = false;
    const values = this.#part(expression, NONE);
    [this.#guarded, this.#doubts] = [guarded, doubts];
    return values;
  }

  evaluate(expression: Expression, bound: Bindings): Values {
    if (expression.kind === "text" && isExact(expression.value)) return [expression.value];
    this.#trail.budget.enter();
    const values = this.#compute(expression, bound);
    const size = values.reduce((sum, value) => sum + (isCollection(value) ? value.entries.length : 1), 0);
    if (size > MAX_ENTRIES) throw new TooComplex();
    this.#trail.budget.leave(size);
    if (!isSettled(values)) this.#doubts += 1;
    return values.length <= MAX_OPTIONS ? values : [blur(strings(values))];
  }

  /** A failure that nothing catches becomes unknown, so that a wrong guess of one plans more and not less. */
  #part(expression: Expression, bound: Bindings): Values {
    const values = this.evaluate(expression, bound);
    if (values.length > 0 || this.#guarded) return values;
    this.#trail.failed = true;
    return ANYTHING;
  }

  #attempt(expression: Expression, bound: Bindings): { values: Values; sure: boolean } {
    const [guarded, doubts] = [this.#guarded, this.#doubts];
    this.#guarded = true;
    const values = this.evaluate(expression, bound);
    const sure = this.#doubts === doubts;
    this.#guarded = guarded;
    if (values.length === 0) this.#doubts = doubts;
    return { values, sure };
  }

  #compute(expression: Expression, bound: Bindings): Values {
    const all = (parts: readonly Expression[], combine: (values: Values[]) => Values): Values => {
      const values = parts.map((part) => this.#part(part, bound));
      return values.some((value) => value.length === 0) ? FAILS : combine(values);
    };
    switch (expression.kind) {
      case "text":
        return [expression.value];
      case "null":
        return [null];
      case "template":
        return all(expression.parts, concatenate);
      case "list":
        return all(expression.items, list);
      case "object":
        return all(childrenOf(expression), (values) => objectOf(expression.entries, values));
      case "name":
        return bound.get(expression.name) ?? this.#host.name(expression.name);
      case "step": {
        const { target, key } = expression;
        if (target.kind === "name" && target.name === "local" && key.kind === "text" && !bound.has("local")) {
          return this.#host.local(key.value);
        }
        return all([target, key], ([from = FAILS, keys = FAILS]) => select(from, keys));
      }
      case "call":
        if (expression.name === "try") return this.#try(expression.args, bound);
        if (expression.name !== "can")
          return all(expression.args, (args) => this.#host.call(expression.name, args, expression.line));
        return expression.args.slice(0, 1).flatMap((argument) => {
          const { values, sure } = this.#attempt(argument, bound);
          return boolean(values.length === 0 ? false : sure || undefined);
        });
      case "either": {
        const decided = truth(this.#part(expression.condition, bound));
        const taken = decided === undefined ? undefined : expression.options[decided ? 0 : 1];
        if (taken !== undefined) return this.evaluate(taken, bound);
        return union(expression.options.map((option) => this.#attempt(option, bound).values));
      }
      case "operation":
        return operate(
          expression.operator,
          expression.parts.map((part) => this.#attempt(part, bound).values),
        );
      case "for":
        return all([expression.source], ([source = FAILS]) => this.#loop(expression, source, bound));
      case "opaque":
        for (const part of expression.parts) this.#trail.mention(this.#attempt(part, bound).values);
        return ANYTHING;
    }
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

  #loop(loop: Expression & { kind: "for" }, source: Values, bound: Bindings): Values {
    const known = definite(source);
    const [last = "", first = ""] = loop.names.toReversed();
    const ordered = known?.shape === "map" ? known.entries.toSorted(([a], [b]) => (a < b ? -1 : 1)) : known?.entries;
    const rounds = ordered?.map(([key, item]): Values[] => [[key], item]) ?? [[keysOf(source), elementsOf(source)]];
    const entries: [string, Values][] = [];
    let sure = known !== undefined;
    for (const [key = ANYTHING, item = ANYTHING] of entriesOf(source).length === 0 ? [] : rounds) {
      const inner = new Map(bound).set(first, key).set(last, item);
      const kept = truth(this.#attempt(loop.test, inner).values);
      if (kept === false) continue;
      const keys = loop.key === null ? [UNKNOWN] : this.#part(loop.key, inner);
      const value = this.#part(loop.value, inner);
      sure &&= kept === true && value.length > 0 && (loop.key === null || exactly(keys) !== undefined);
      for (const name of strings(keys)) entries.push([name, value]);
    }
    if (!sure) return [{ entries }];
    return loop.key === null ? list(entries.map(([, value]) => value)) : map(entries);
  }
}

/** `values` holds the keys, and then their values. Blocks of one type become one map, by label. */
function objectOf(written: readonly [Expression, Expression][], values: readonly Values[]): Values {
  const pairs = written.map(([, item], index) => ({
    keys: values[index] ?? ANYTHING,
    value: values[written.length + index] ?? ANYTHING,
    block: item.kind === "object" && item.line !== undefined,
  }));
  const entries = new Map<string, Values>();
  for (const { keys, value, block } of pairs) {
    const key = exactly(keys);
    if (key === undefined) {
      return [{ entries: pairs.flatMap((pair) => strings(pair.keys).map((name) => [name, pair.value] as const)) }];
    }
    const earlier = block ? entries.get(key) : undefined;
    entries.set(key, earlier === undefined ? value : merge([earlier, value]));
  }
  return map(entries);
}
