import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { leavesRoot } from "../../../config/repository/patterns.ts";
import { firstGap, isCollection, plain, ROOT, UNKNOWN, type Value, type Values } from "../values.ts";
import { type Builtins, type FunctionContext, textOf } from "./arguments.ts";
import { cleanPath } from "./text.ts";

export const PATHS: Builtins = {
  abspath: [1, 1, (args) => [absolutePath(args.text(0), args.context)]],
  pathexpand: [1, 1, (args) => [textOf([args.value(0)]).replace(/^~/, `/${UNKNOWN}`)]],
};

/** Two parent directories for a checkout that have nothing in common, and that no repository would name. One has every letter. */
const PARENTS = ["/Zq9xk", "/wj0qz/v_k-q.z/xq7 j/z9y8x7w6v5u4t3s2r1q0ponmlkjihgfedcba"];

export function absolutePath(marked: string, { checkout, ...context }: FunctionContext): string {
  // In the middle of a path, the checkout's place is only more segments.
  const path = plain(marked).replace(/(?<=.)\uE002/gs, UNKNOWN);
  if (path.startsWith(UNKNOWN)) return path;
  if (path.startsWith("/")) return firstGap(path) === -1 ? cleanPath(path) : `/${UNKNOWN}`;
  const whole = path.startsWith(ROOT) ? `.${path.slice(1)}` : `${context.workingDirectory()}/${path}`;
  const cut = firstGap(whole) === -1 ? whole.length : whole.lastIndexOf("/", firstGap(whole));
  const root = `/${UNKNOWN.repeat(2)}/${checkout}`;
  const known = posix.relative(root, posix.resolve(root, whole.slice(0, cut)));
  if (leavesRoot(known))
    return `/${UNKNOWN}${known.replace(/^(\.\.(\/|$))+/, "/").replace(/\/$/, "")}${whole.slice(cut)}`;
  return `${ROOT}${known === "" ? "" : `/${known}`}${whole.slice(cut)}`;
}

/**
 * Where the checkout lies differs between machines, but its last segment does not. A function of its path is
 * worked out for two places, and is known where both give the same.
 */
export function atAnyCheckoutPath(
  args: Values,
  checkout: string,
  apply: (args: Values) => Values | undefined,
): Values | undefined {
  const texts = args.filter((value) => typeof value === "string");
  if (!texts.some((text) => text.includes(ROOT))) return apply(args);
  const [first, second] = PARENTS.map((parent, index) => {
    const root = `${parent}/${firstGap(checkout) === -1 ? checkout : `q${index}zj`}`;
    const result = apply(args.map((value) => rewrite(value, ROOT, root)));
    return result?.map((value) => rewrite(value, root, ROOT));
  });
  // `startswith(path, "/home")` is false in both places, and true in others.
  const asksForPlace = first?.[0] === false && texts.some((text) => /^\/[^/]*$|^\/(home|tmp|Users)\//.test(text));
  return isDeepStrictEqual(first, second) && !asksForPlace ? first : undefined;
}

function rewrite(value: Value, from: string, to: string): Value {
  if (typeof value === "string") return value.split(from).join(to);
  if (!isCollection(value)) return value;
  const rewritten = (item: Values): Values => item.map((inner) => rewrite(inner, from, to));
  return { ...value, entries: value.entries.map(([key, item]) => [key, rewritten(item)]) };
}
