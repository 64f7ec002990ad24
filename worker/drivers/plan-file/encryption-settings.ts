import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { type Expression, members } from "../../../src/discovery/hcl/expression.ts";
import { parseFile, parseText } from "../../../src/discovery/hcl/parser.ts";
import { hclLiteral } from "../../engines/hcl.ts";
import { readInside } from "../../run-directory/untrusted.ts";
import { isObject } from "../plan/exact-json.ts";

const MAX_FILE_BYTES = 2 ** 20;
const OWN_METHOD = "method.external.planlock";

const isJson = (settings: string): boolean => settings.trimStart().startsWith("{");

function below(bodies: readonly Expression[], ...names: string[]): Expression[] {
  return names.reduce(
    (found, name) => found.flatMap(members).flatMap(([key, value]) => (key === name ? [value] : [])),
    [...bodies],
  );
}

/** Such as `method.aes_gcm.main`, which the JSON form writes as a string. */
function referenceOf(expression: Expression | undefined): string {
  if (expression?.kind === "step") return `${referenceOf(expression.target)}.${referenceOf(expression.key)}`;
  if (expression?.kind === "template" && expression.parts.length === 1) return referenceOf(expression.parts[0]);
  return expression?.kind === "name" ? expression.name : expression?.kind === "text" ? expression.value : "";
}

/** In the order in which OpenTofu merges them, where the last wins. */
async function encryptionBlocks(tree: string, directory: string): Promise<Expression[]> {
  const names = (await readdir(directory)).filter((name) => /^[^.].*\.(tf|tofu)(\.json)?$/.test(name)).sort();
  const read = names.filter((name) => !/\.tf(\.json)?$/.test(name) || !names.includes(name.replace(/\.tf\b/, ".tofu")));
  const isOverride = (name: string): number => Number(/(^|_)override\./.test(name));
  const blocks: Expression[] = [];
  for (const name of read.toSorted((a, b) => isOverride(a) - isOverride(b))) {
    const text = await readInside(tree, join(directory, name), MAX_FILE_BYTES);
    if (!text?.includes("encryption")) continue;
    const { body } = parseFile(Buffer.from(text), name.endsWith(".json") ? "json" : "native");
    blocks.push(...below([body], "terraform", "encryption"));
  }
  return blocks;
}

/**
 * A `TF_ENCRYPTION` with which OpenTofu hands the plan's key to `command`. `given` is the stack's own value of that
 * variable. Undefined unless plans are encrypted with `aes_gcm`.
 */
export async function settingsForKey(
  place: { tree: string; directory: string },
  given: string,
  command: readonly string[],
): Promise<string | undefined> {
  const own = parseText(given, isJson(given) ? "json" : "native").body;
  const blocks = [...(await encryptionBlocks(place.tree, place.directory)), own];
  const method = referenceOf(below(blocks, "plan", "method").at(-1));
  const [, name] = /^method\.aes_gcm\.([\w-]+)$/.exec(method) ?? [];
  const keys = referenceOf(below(blocks, "method", "aes_gcm", name ?? "", "keys").at(-1));
  if (name === undefined || !/^key_provider\.[\w-]+\.[\w-]+$/.test(keys)) return undefined;

  if (isJson(given)) {
    const settings: unknown = JSON.parse(given);
    if (!isObject(settings)) return undefined;
    const planlock = { encrypt_command: command, decrypt_command: command, keys: `\${${keys}}` };
    const methods = [settings.method ?? [], { external: { planlock } }].flat();
    return JSON.stringify({ ...settings, method: methods, plan: { method: OWN_METHOD } });
  }
  const commands = ["encrypt", "decrypt"].map((verb) => `${verb}_command = ${hclLiteral(command)}`);
  const added = ['method "external" "planlock" {', ...commands, `keys = ${keys}`, "}"];
  // One file may have only one `plan` block.
  const chosen =
    below([own], "plan", "method").length > 0
      ? given.replace(new RegExp(`\\b${method.replaceAll(".", "\\.")}(?![\\w-])`, "g"), OWN_METHOD)
      : `${given}\nplan { method = ${OWN_METHOD} }`;
  return [chosen, ...added, ""].join("\n");
}
