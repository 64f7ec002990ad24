import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import type { Binary } from "../../../src/config/repository/binaries.ts";
import { yieldToEventLoop } from "../../../src/discovery/pacing.ts";
import { digitsOf, isObject } from "../plan/exact-json.ts";
import { type Difference, type PlanJson, type ResourceChange, unknownActions } from "../plan/plan-json.ts";
import { UNKNOWN, type Value } from "./msgpack.ts";
import type { SavedChange, SavedPlan, SavedResource } from "./saved-plan.ts";

/* `show` runs the providers, which the pull request chose. So what it printed is held to the plan file's own bytes. */

const [NO_OP, CREATE, DELETE] = [0, 1, 5];
const ACTIONS = new Map([
  [NO_OP, "no-op"],
  [CREATE, "create"],
  [2, "read"],
  [3, "update"],
  [DELETE, "delete"],
  [6, "delete,create"],
  [7, "create,delete"],
  [8, "forget"],
]);

const MODULE_PATH = /^(module\.[^.[]+(\[(\d+|"([^"\\]|\\.)*")\])?\.)*/;

/** Go and Node put different numbers of marks in place of bytes that are not UTF-8. */
function isSameText(stored: string, shown: string): boolean {
  return stored === shown || stored.replace(/\uFFFD+/g, "\uFFFD") === shown.replace(/\uFFFD+/g, "\uFFFD");
}

function memberOf(holder: unknown, key: string | number): unknown {
  return typeof holder === "object" && holder !== null && Object.hasOwn(holder, key)
    ? Reflect.get(holder, key)
    : undefined;
}

/** `unknown` is the mask that says which parts of `shown` are known only after the apply. */
export function isSameValue(stored: Value, shown: unknown, unknown?: unknown): boolean {
  if (stored === UNKNOWN || unknown === true) return stored === UNKNOWN && unknown === true && (shown ?? null) === null;
  if (stored instanceof Map) {
    if (!isObject(shown) || !Object.keys(shown).every((key) => stored.has(key))) return false;
    return [...stored].every(([key, member]) => isSameValue(member, memberOf(shown, key), memberOf(unknown, key)));
  }
  if (Array.isArray(stored)) {
    if (!Array.isArray(shown)) return false;
    // Early releases leave the unknown items out, where later ones put a null.
    const dropsUnknown = shown.length < stored.length;
    let next = 0;
    const isSameItem = (item: Value, index: number): boolean =>
      isSameValue(item, item === UNKNOWN && dropsUnknown ? null : shown[next++], memberOf(unknown, index));
    return stored.every(isSameItem) && next === shown.length;
  }
  if (typeof stored === "string" && typeof shown === "string") return isSameText(stored, shown);
  if (stored === null || typeof stored === "boolean") return stored === (shown ?? null);
  const digits = isObject(shown) ? digitsOf(shown) : undefined;
  return Number(stored) === (digits === undefined ? shown : Number(digits));
}

function holdsUnknown(value: Value): boolean {
  const parts = value instanceof Map ? [...value.values()] : Array.isArray(value) ? value : [];
  return value === UNKNOWN || parts.some(holdsUnknown);
}

/** The binaries number their later actions differently. Each counts as a loss, or blocks the plan as unknown. */
function isSameAction(action: number, shown: Difference): boolean {
  const words = ACTIONS.get(action);
  if (words !== undefined) return shown.actions.join() === words;
  return unknownActions(shown).length > 0 || shown.actions.toSorted().join() === "create,forget";
}

function isSameChange({ action, isImport, values }: SavedChange, shown: Difference, isOutput = false): boolean {
  if (!isSameAction(action, shown) || isImport !== (shown.importing !== undefined)) return false;
  const [first = null, second = null] = values();
  const before: Value = action === CREATE ? null : first;
  const after: Value = action === CREATE || action === NO_OP ? first : second;
  // Early releases call the whole of an output unknown when a part is.
  const isWhollyUnknown = isOutput && shown.after_unknown === true && holdsUnknown(after);
  return (
    isSameValue(before, shown.before) &&
    isSameValue(isWhollyUnknown ? UNKNOWN : after, shown.after, shown.after_unknown)
  );
}

const AddressParts = z.object({
  module_address: z.string().default(""),
  mode: z.enum(["managed", "data"]),
  type: z.string(),
  name: z.string(),
  index: z.union([z.string(), z.number()]).optional(),
});

/** Undefined unless they spell its address. Policies select resources by them. */
function partsOf(shown: ResourceChange): SavedResource["address"] | undefined {
  const parts = AddressParts.safeParse(shown).data;
  if (parts === undefined) return undefined;
  const { module_address: module, mode, type, name, index = null } = parts;
  const path = MODULE_PATH.exec(shown.address)?.[0] ?? "";
  const [own] = shown.address.slice(path.length).split("[", 1);
  const isSpelt = path === (module && `${module}.`) && own === `${mode === "data" ? "data." : ""}${type}.${name}`;
  return isSpelt ? [module, mode, type, name, index] : undefined;
}

function hasMode({ address }: Pick<SavedResource, "address">, mode: "data" | "ephemeral"): boolean {
  return typeof address === "string" ? address.replace(MODULE_PATH, "").startsWith(`${mode}.`) : address[1] === mode;
}

async function hasSameResources(saved: SavedPlan, shown: PlanJson): Promise<boolean> {
  // Neither changes anything, and the JSON form may leave them out.
  const stored = saved.resources.filter(
    (resource) => !hasMode(resource, "ephemeral") && !(hasMode(resource, "data") && resource.action === DELETE),
  );
  const keyOf = (address: unknown, deposed = ""): string => JSON.stringify([address, deposed]);
  const unmatched = new Map(stored.map((resource) => [keyOf(resource.address, resource.deposed), resource]));
  if (unmatched.size !== stored.length) return false;
  for (const resource of shown.resource_changes.filter((each) => !hasMode(each, "ephemeral"))) {
    await yieldToEventLoop();
    const { address, deposed, previous_address: previous = address, change } = resource;
    const parts = partsOf(resource);
    const key = [keyOf(address, deposed), keyOf(parts, deposed)].find((each) => unmatched.has(each)) ?? "";
    const match = unmatched.get(key);
    if (parts === undefined || match === undefined || (match.previousAddress ?? address) !== previous) return false;
    if (!isSameChange(match, change)) return false;
    unmatched.delete(key);
  }
  return unmatched.size === 0;
}

function hasSameOutputs({ outputs }: SavedPlan, { output_changes: shown }: PlanJson): boolean {
  const names = outputs.map(({ name }) => name);
  return (
    isDeepStrictEqual(names.toSorted(), Object.keys(shown).toSorted()) &&
    outputs.every((output) => {
      const change = shown[output.name];
      return change !== undefined && isSameChange(output, change, true);
    })
  );
}

/** Whether the JSON has the plan file's changes and no others, each with its address, its action and its values. */
export async function agrees(saved: SavedPlan, shown: PlanJson, product: Binary): Promise<boolean> {
  const invoked = product === "terraform" ? saved.invocations() : [];
  return (
    saved.errored === shown.errored &&
    isDeepStrictEqual(invoked.toSorted(), shown.action_invocations.map(({ address }) => address).toSorted()) &&
    hasSameOutputs(saved, shown) &&
    (await hasSameResources(saved, shown))
  );
}
