import { type ConversionContext, equal, toBool, toNumber } from "./conversions.ts";
import { segmentAt } from "./functions/segments.ts";
import { ANYTHING, boolean, FAILS, isCollection, isHeldExactly, isNumber, MAX_OPTIONS } from "./values.ts";
import { numberOf, type SegmentCount, select, union, UNKNOWN, type Value, type Values } from "./values.ts";
import { isAnything, isExact } from "./values.ts";

/** What a condition may come to. Empty when it is no boolean. */
export function outcomesOf(condition: Values): Set<boolean> {
  const flags = condition.flatMap(toBool).filter((value) => value !== null);
  return new Set(flags.flatMap((value) => (typeof value === "boolean" ? value : [true, false])));
}

export function operate(
  operator: string,
  [left = FAILS, right]: readonly Values[],
  context: ConversionContext,
): Values {
  if (operator === "!") {
    const outcomes = [...outcomesOf(left)];
    return outcomes.length > 1 ? ANYTHING : outcomes.map((outcome) => !outcome);
  }
  if (right === undefined) return union(left.flatMap(toNumber).map(negate));
  if (operator === "&&" || operator === "||") return connect(operator === "||", left, right, context);
  if (left.length === 0 || right.length === 0) return FAILS;
  if (operator === "==" || operator === "!=") {
    const same = equal(left, right, context.budget);
    return boolean(same === undefined ? undefined : same === (operator === "=="));
  }
  const [lefts = FAILS, rights = FAILS] = [left, right].map((values) => union(values.map(toNumber)));
  if (lefts.length * rights.length > MAX_OPTIONS) return ANYTHING;
  return union(lefts.flatMap((a) => rights.map((b) => calculate(operator, a, b))));
}

/** `decisive` is the operand that settles it. Recent tools then pass over a failure of the other, and older ones do not. */
function connect(decisive: boolean, left: Values, right: Values, context: ConversionContext): Values {
  const operands = [left, right].map(outcomesOf);
  const fails = operands.some((outcomes) => outcomes.size === 0);
  if (fails) context.mayFail();
  if (operands.some((outcomes) => outcomes.size === 1 && outcomes.has(decisive))) return [decisive];
  return fails || operands.some((outcomes) => outcomes.size > 1) ? ANYTHING : [!decisive];
}

function negate(value: Value): Values {
  if (value === null) return FAILS;
  return isNumber(value) && value !== 0n ? [-value] : ANYTHING;
}

function calculate(operator: string, a: Value, b: Value): Values {
  if (a === null || b === null) return FAILS;
  if (typeof a === "object" && !isCollection(a)) return fromCount(operator, a, b);
  if (!isNumber(a) || !isNumber(b)) return ANYTHING;
  const comparison = { "<": a < b, "<=": a <= b, ">": a > b, ">=": a >= b }[operator];
  if (comparison !== undefined) return [comparison];
  // HCL's fractions are binary ones of 512 bits, whose sums print with up to 150 digits.
  if (typeof a !== "bigint" || typeof b !== "bigint") return ANYTHING;
  if (operator === "+" || operator === "-") return wholeNumber(operator === "+" ? a + b : a - b);
  // A product or a quotient of zero keeps a sign.
  if (operator !== "%" && ((a === 0n && b < 0n) || (b === 0n && a < 0n))) return ANYTHING;
  if (operator === "*") return wholeNumber(a * b);
  if (b === 0n) return ANYTHING;
  if (operator === "%") return [a % b];
  return (a * 16n) % b === 0n ? [numberOf(`${(a * 10_000n) / b}e-4`) ?? UNKNOWN] : ANYTHING;
}

function wholeNumber(value: bigint): Values {
  return isHeldExactly(value) ? [value] : ANYTHING;
}

/** At least one segment comes before the checkout's name. */
function fromCount(operator: string, { plus }: SegmentCount, b: Value): Values {
  if (typeof b !== "bigint") return ANYTHING;
  if (operator === "+" || operator === "-") return [{ plus: operator === "+" ? plus + b : plus - b }];
  if (operator === ">" || operator === "<=") return boolean(plus >= b ? operator === ">" : undefined);
  if (operator === ">=" || operator === "<") return boolean(plus + 1n >= b ? operator === ">=" : undefined);
  return ANYTHING;
}

/** `target[key]` and `target.key`. */
export function index(targets: Values, keys: Values): Values {
  const from = (target: Value): Values => {
    if (!isCollection(target)) return isAnything(target) ? ANYTHING : FAILS;
    if (target.shape === "set") return FAILS;
    const usable = keys.filter((key) => key !== null && !isCollection(key));
    if (target.shape !== "list" && !target.sequence) return usable.length === 0 ? FAILS : select([target], usable);
    const positions = usable.flatMap(toNumber).filter((key) => typeof key !== "number" && !isExact(key));
    const { segments } = target;
    if (segments !== undefined)
      return union(positions.map((key) => segmentAt(segments, key) ?? select([target], ANYTHING)));
    return positions.length === 0 ? FAILS : select([target], positions);
  };
  const [only = null] = targets;
  return targets.length === 1 ? from(only) : union(targets.map(from));
}
