import { toNumber, toText } from "../conversions.ts";
import { isHeldExactly, list, truth, type Values } from "../values.ts";
import { type Arguments, type Builtins, fail, undecided } from "./arguments.ts";

/** The tools' own limit. */
const MAX_RANGE = 1024;

export const NUMBERS: Builtins = {
  tostring: [1, 1, ({ values }) => values.flatMap(toText)],
  tonumber: [1, 1, ({ values }) => values.flatMap(toNumber)],
  tobool: [1, 1, toBool],
  abs: [1, 1, (args) => [args.number(0) < 0 ? -args.number(0) : args.number(0)]],
  floor: [1, 1, (args) => round(args.number(0), Math.floor)],
  ceil: [1, 1, (args) => round(args.number(0), Math.ceil)],
  min: [1, Infinity, (args) => [numbersOf(args).reduce((a, b) => (b < a ? b : a))]],
  max: [1, Infinity, (args) => [numbersOf(args).reduce((a, b) => (b > a ? b : a))]],
  sum: [1, 1, sum],
  range: [1, 3, range],
};

function numbersOf(args: Arguments): (bigint | number)[] {
  return args.each((position) => args.number(position));
}

function toBool(args: Arguments): Values {
  const [value] = args.values;
  if (value === null || typeof value === "boolean") return [value];
  const text = typeof args.value(0) === "string" ? args.text(0) : fail();
  return [truth([text]) ?? fail()];
}

function round(value: bigint | number, to: (value: number) => number): Values {
  return [typeof value === "bigint" ? value : BigInt(to(value))];
}

function sum(args: Arguments): Values {
  const terms = args.items(0).map((item) => (item.length === 1 && typeof item[0] === "bigint" ? item[0] : undecided()));
  const total = terms.length === 0 ? fail() : terms.reduce((a, b) => a + b);
  return isHeldExactly(total) ? [total] : undecided();
}

function range(args: Arguments): Values {
  const given = numbersOf(args).map((value) => (typeof value === "bigint" ? value : undecided()));
  const [start = 0n, end = 0n, step = end < start ? -1n : 1n] = given.length === 1 ? [0n, ...given] : given;
  if (step === 0n) undecided();
  if (step > 0n ? end < start : end > start) fail();
  const items: Values[] = [];
  for (let value = start; step > 0n ? value < end : value > end; value += step) {
    if (items.push([value]) > MAX_RANGE) fail();
  }
  args.context.budget.allow(items.length);
  return list(items);
}
