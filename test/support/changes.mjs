import { isDeepStrictEqual } from "node:util";

/** What an apply of the plan would do, by address. A `check` block reads its data in every plan, and changes nothing. */
export function changesOf({ resource_changes: resources = [], output_changes: outputs = {} }) {
  const all = [
    ...resources
      .filter(({ action_reason: reason }) => reason !== "read_because_check_nested")
      .map(({ address, deposed, previous_address: movedFrom, change }) => [
        deposed ? `${address} (deposed ${deposed})` : address,
        movedFrom ? { ...change, movedFrom } : change,
      ]),
    ...Object.entries(outputs).map(([name, change]) => [`output.${name}`, change]),
  ];
  return new Map(
    all.filter(([, { actions, movedFrom, importing }]) => actions[0] !== "no-op" || movedFrom || importing),
  );
}

/** Each place where two values differ, as `[path, left, right]`. */
export function unlike(left, right, path = "") {
  if (isDeepStrictEqual(left, right)) return [];
  const isRecord = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
  if (!isRecord(left) || !isRecord(right)) return [[path, left, right]];
  const keys = [...new Set([...Object.keys(left), ...Object.keys(right)])];
  return keys.flatMap((key) => unlike(left[key], right[key], path === "" ? key : `${path}.${key}`));
}

/** Such as `update (input.size: 1 -> 2)`. */
export function describeChange({ actions, before, after }) {
  const values = unlike(before ?? {}, after ?? {})
    .filter(([, , to]) => to !== undefined)
    .map(([path, from, to]) => `${path}: ${JSON.stringify(from)} -> ${JSON.stringify(to)}`);
  return actions.join(", ") + (values.length > 0 ? ` (${values.join("; ")})` : "");
}
