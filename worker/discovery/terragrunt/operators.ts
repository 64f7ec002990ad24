import { ANYTHING, exactly, isExact, ROOT, type Value, type Values } from "../values.ts";
import { boolean, isSettled, truth } from "./known.ts";

const YAML_BOOLEAN = /^(y|n|yes|no|on|off|true|false)$/i;

export function operate(operator: string, operands: readonly Values[]): Values {
  const [left = ANYTHING, right = ANYTHING] = operands;
  const [a, b] = [truth(left), truth(right)];
  switch (operator) {
    case "!":
      return boolean(a === undefined ? undefined : !a);
    case "&&":
      return boolean(a === false || b === false ? false : a && b);
    case "||":
      return boolean(a === true || b === true ? true : a === false ? b : undefined);
    case "==":
    case "!=": {
      const same = equal(left, right);
      return boolean(same === undefined ? undefined : same === (operator === "=="));
    }
    default:
      return operands.length === 1 ? calculate(operator, ["0"], left) : calculate(operator, left, right);
  }
}

export function equal(left: Values, right: Values): boolean | undefined {
  const answers = new Set(left.flatMap((a) => right.map((b) => equalValues(a, b))));
  return answers.size === 1 ? [...answers][0] : undefined;
}

/** Numbers and booleans are text here, so two spellings of one may be equal or not. */
function equalValues(a: Value, b: Value): boolean | undefined {
  if (!isSettled([a]) || !isSettled([b])) return undefined;
  if (a === null || b === null) return a === b;
  if (!isExact(a) || !isExact(b)) return undefined;
  if (a === b) return true;
  const spellings =
    (a !== "" && b !== "" && Number(a) === Number(b)) || [a, b].every((text) => YAML_BOOLEAN.test(text));
  const opposites = [a, b].toSorted().join() === "false,true";
  const rooted = [a, b].some((text) => text.includes(ROOT)) && [a, b].some((text) => text.startsWith("/"));
  return (spellings && !opposites) || rooted ? undefined : false;
}

export function integer(values: Values | undefined): number | undefined {
  const text = exactly(values) ?? "";
  return /^-?\d{1,9}$/.test(text) ? Number(text) : undefined;
}

function calculate(operator: string, left: Values, right: Values): Values {
  const [a, b] = [integer(left), integer(right)];
  if (a === undefined || b === undefined) return ANYTHING;
  const result = { "+": a + b, "-": a - b, "<": a < b, "<=": a <= b, ">": a > b, ">=": a >= b }[operator];
  return result === undefined ? ANYTHING : [String(result)];
}
