import { isCollection, isExact, list, ROOT, type Segments, UNKNOWN, type Value, type Values } from "../values.ts";

/**
 * `split("/", get_terragrunt_dir())` is a list whose length differs between machines, and whose end does not. These
 * are the ways in which repositories take names from that end. Undefined for any other call.
 */
export function onSegments(name: string, args: Values, checkout: string): Values | undefined {
  const [first = null, second = null, third = null] = args;
  if (name === "split" && first === "/" && isExact(second) && /^\uE002(\/[^\uE002]*)?$/.test(second))
    return listOf({ known: [checkout, ...second.split("/").slice(1)], form: "split" });
  const joined = name === "join" && args.length === 2 && isCollection(second) ? second.segments : undefined;
  if (first === "/" && joined?.form === "split") return [[ROOT, ...joined.known.slice(1)].join("/")];
  const segments = isCollection(first) ? first.segments : undefined;
  if (segments === undefined) return undefined;
  const { known, form } = segments;
  const countTo = (position: number): Values => [{ plus: BigInt(position - (form === "compact" ? 1 : 0)) }];
  switch (name) {
    case "length":
      return countTo(known.length);
    case "element":
      return segmentAt(segments, second);
    case "reverse":
      return form === "reversed" ? undefined : listOf({ known: known.toReversed(), form: "reversed" });
    case "compact":
      if (form !== "split") return undefined;
      return listOf({ known: known.filter((segment) => segment !== ""), form: "compact" });
    case "contains":
      if (!isExact(second) || second === "") return undefined;
      return known.includes(second) || known.every(isExact) ? [known.includes(second)] : undefined;
    case "index":
      if (!isExact(second) || form === "reversed") return undefined;
      return known.includes(second) ? countTo(known.indexOf(second)) : undefined;
    case "slice": {
      const [from, to] = [positionOf(segments, second), positionOf(segments, third)];
      if (second === 0n && form === "split" && to !== undefined && to > 0)
        return listOf({ known: known.slice(0, to), form });
      if (from === undefined || to === undefined || from > to) return undefined;
      return list(known.slice(from, to).map((text) => [text]));
    }
    default:
      return undefined;
  }
}

export function segmentAt(segments: Segments, index: Value): Values | undefined {
  const segment = segments.known[positionOf(segments, index) ?? -1];
  return segment === undefined ? undefined : [segment];
}

/** Among the known segments, or just after them. */
function positionOf({ known, form }: Segments, index: Value): number | undefined {
  const counted = typeof index === "object" && index !== null && !isCollection(index) ? Number(index.plus) : NaN;
  const position =
    form !== "reversed" ? counted + (form === "compact" ? 1 : 0) : typeof index === "bigint" ? Number(index) : NaN;
  return position >= 0 && position <= known.length ? position : undefined;
}

function listOf(segments: Segments): Values {
  return [{ entries: [[UNKNOWN, [UNKNOWN]]], sequence: true, segments }];
}
