import { isAlias, isMap, isScalar, isSeq, parseDocument, type YAMLMap } from "yaml";
import { ANYTHING, definite, type Entry, markedText, numberOf, object, tuple, UNKNOWN } from "../values.ts";
import type { Value, Values } from "../values.ts";

const MAX_MERGED_ENTRIES = 100_000;

/** As `yamldecode`, whose booleans are YAML 1.1's. What parsers are known to differ on is unknown. */
export function decodeYaml(text: string): Values {
  const options = { schema: "failsafe", logLevel: "silent", uniqueKeys: false, prettyErrors: false } as const;
  const { errors, contents } = parseDocument(text, options);
  if (errors.length > 0 || contents === null || /^(---|\.\.\.)/m.test(text.slice(contents.range[1]))) return ANYTHING;
  const anchors = new Map<string, Values>();
  let merged = 0;

  function valuesOf(node: unknown): Values {
    if (node === null) return [null];
    if (isAlias(node)) return anchors.get(node.source) ?? ANYTHING;
    if (!isScalar(node) && !isSeq(node) && !isMap(node)) return ANYTHING;
    if (node.anchor !== undefined) anchors.delete(node.anchor);
    const written = isScalar(node) && typeof node.value === "string" ? node.value.normalize() : UNKNOWN;
    const values = isMap(node)
      ? mappingOf(node)
      : isSeq(node)
        ? tuple(node.items.map(valuesOf))
        : [node.type === "PLAIN" ? resolve(written) : written];
    if (node.tag !== undefined) return ANYTHING;
    if (node.anchor !== undefined) anchors.set(node.anchor, values);
    return values;
  }

  /** A `<<` is applied where it stands, so it also wins over the keys before it. */
  function mappingOf({ items }: YAMLMap): Values {
    const entries: Entry[] = [];
    for (const item of items) {
      const [key, value] = [markedText(valuesOf(item.key)), valuesOf(item.value)];
      const merges = key === "<<" && isScalar(item.key) && item.key.type === "PLAIN";
      const source = merges ? definite(value) : undefined;
      merged += source?.entries.length ?? 0;
      if (key === undefined || (merges && source?.shape !== "map") || merged > MAX_MERGED_ENTRIES) return ANYTHING;
      for (const entry of source?.entries ?? [[key, value] as const]) entries.push(entry);
    }
    return object(entries);
  }

  return valuesOf(contents);
}

function resolve(text: string): Value {
  if (/^(|~|null|Null|NULL)$/.test(text)) return null;
  if (/^([yY]|yes|Yes|YES|true|True|TRUE|on|On|ON)$/.test(text)) return true;
  if (/^([nN]|no|No|NO|false|False|FALSE|off|Off|OFF)$/.test(text)) return false;
  if (/^-?(0|[1-9]\d{0,17})(\.\d+)?$/.test(text)) return numberOf(text) ?? UNKNOWN;
  // Octal and other bases, exponents, infinities and dates.
  const special = /^[-+]?(0[xob][\da-f_]+|\.(inf|nan)|[\d_]*\.?[\d_]*(e[-+]?\d+)?)$|^\d{4}-\d\d?-\d\d?($|[t\s])/i;
  return /^[-+.\d]/.test(text) && (text.length > 100 ? /^[-+.\de_]+$/i : special).test(text) ? UNKNOWN : text;
}
