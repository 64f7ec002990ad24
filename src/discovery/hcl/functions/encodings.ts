import type { Budget } from "../budget.ts";
import { constantsOf } from "../constants.ts";
import { parseText } from "../parser.ts";
import { ANYTHING, definite, inOrder, isExact, isKnown, type Values } from "../values.ts";
import { allowLength, type Arguments, type Builtin, type Builtins, fail, undecided } from "./arguments.ts";
import { decodeYaml } from "./yaml.ts";

export const ENCODINGS: Builtins = {
  jsonencode: [1, 1, ({ values, context }) => [encodeJson(values, context.budget)]],
  jsondecode: decoder("json", decodeJson),
  yamldecode: decoder("yaml", decodeYaml),
};

/** Many units decode the same file, so each text is decoded once. */
function decoder(format: string, decode: (text: string) => Values): Builtin {
  const apply = (args: Arguments): Values => {
    const { decoded, budget } = args.context;
    const text = args.value(0);
    const key = `${format} ${isExact(text) ? text : args.text(0)}`;
    allowLength(key.length);
    if (!decoded.has(key)) budget.spend(key.length / 4);
    const values = decoded.get(key) ?? decode(key.slice(format.length + 1));
    decoded.set(key, values);
    return values === ANYTHING ? undecided() : values;
  };
  return [1, 1, apply];
}

function decodeJson(text: string): Values {
  const { body, fault } = parseText(text, "json-values");
  if (fault === null) return constantsOf(body);
  return /^\s*([-\d"[{]|true|false|null)/.test(text) ? ANYTHING : fail();
}

/** As Go's `json.Marshal`, whose escapes for other control characters differ between versions. */
export function quote(text: string): string {
  if (/[^\t\n\r -\uffff]/.test(text)) undecided();
  return JSON.stringify(text).replace(
    /[<>&\u2028\u2029]/g,
    (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

function encodeJson(values: Values, budget: Budget): string {
  const [value = null] = isKnown(values) ? values : undecided();
  const collection = definite(values);
  let text = typeof value === "string" ? quote(value) : typeof value === "object" ? "null" : String(value);
  if (collection?.shape === "map") {
    const entries = inOrder(collection.entries, ([key]) => key);
    text = `{${entries.map(([key, item]) => `${quote(key)}:${encodeJson(item, budget)}`).join(",")}}`;
  } else if (collection !== undefined) {
    text = `[${collection.entries.map(([, item]) => encodeJson(item, budget)).join(",")}]`;
  }
  budget.spend(1 + text.length / 64);
  allowLength(text.length);
  return text;
}
