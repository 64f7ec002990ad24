import { ACTIONS, type Change, type ChangeList, MAX_LISTED_CHANGES } from "../../../src/domain/plans/changes.ts";
import { code, shorten } from "../../../src/domain/text/text.ts";
import type { Redactor } from "../../secrets/redactor.ts";
import { canonicalJson, isObject } from "./exact-json.ts";
import {
  changedOutputs,
  type Difference,
  isMarked,
  isMoved,
  type PlanJson,
  type ResourceChange,
  unknownActions,
} from "./plan-json.ts";

export const MAX_ADDRESS_LENGTH = 300;
export const MAX_LIST_BYTES = 512 * 1024;
const MAX_NAMES = 20;
const MAX_NAME_LENGTH = 64;

const REASONS = new Map([
  ["replace_because_tainted", "tainted"],
  ["replace_by_triggers", "by `replace_triggered_by`"],
]);

export const byAddress = new Intl.Collator("en", { numeric: true }).compare;

export function actionOf(resource: ResourceChange): Change["action"] | undefined {
  const { actions, importing } = resource.change;
  if (unknownActions(resource.change).length > 0) return "unknown";
  if (actions.includes("delete")) return actions.includes("create") ? "replace" : "destroy";
  if (actions.includes("forget")) return actions.includes("create") ? "replace" : "forget";
  if (actions.includes("update")) return "update";
  if (actions.includes("create")) return "create";
  if (importing !== undefined) return "import";
  return isMoved(resource) ? "move" : undefined;
}

function members(value: unknown): Record<string, unknown> {
  return isObject(value) ? value : {};
}

function changedAttributes(difference: Difference): string[] {
  const before = members(difference.before);
  const after = members(difference.after);
  const unknown = members(difference.after_unknown);
  const wasSensitive = members(difference.before_sensitive);
  const isSensitive = members(difference.after_sensitive);
  return Object.keys({ ...before, ...after, ...unknown }).filter(
    (name) =>
      isMarked(unknown[name]) ||
      isMarked(wasSensitive[name]) !== isMarked(isSensitive[name]) ||
      canonicalJson(before[name]) !== canonicalJson(after[name]),
  );
}

/** A secret that was cut in two would no longer be found, so what is long enough to be cut is redacted first. */
function cut(text: string, length: number, redactor: Redactor): string {
  return text.length <= length ? text : shorten(redactor.redact(text), length);
}

export function boundedNames(names: readonly string[], redactor: Redactor): string[] {
  const sorted = [...new Set(names)].sort().map((name) => cut(name, MAX_NAME_LENGTH, redactor));
  return sorted.length <= MAX_NAMES ? sorted : [...sorted.slice(0, MAX_NAMES - 1), "…"];
}

export function remarksOn(
  resource: ResourceChange,
  action: Change["action"],
  show: (address: string) => string,
): string[] {
  const { actions, importing } = resource.change;
  const remarks = [
    REASONS.get(resource.action_reason ?? ""),
    resource.deposed !== undefined && "deposed",
    action === "replace" && actions.join() === "create,delete" && "created first",
    action === "replace" && actions.includes("forget") && "the old object is forgotten",
    action !== "import" && importing !== undefined && "imported",
    isMoved(resource) && `moved from ${code(show(resource.previous_address ?? ""))}`,
  ];
  return remarks.filter((remark) => typeof remark === "string");
}

function bare(address: string, action: Change["action"], remarks: string[] = []): Change {
  return { address, action, attributes: [], forcedBy: [], remarks };
}

function resourceLines(resource: ResourceChange, redactor: Redactor): Change[] {
  const action = actionOf(resource);
  if (action === undefined) return [];
  const remarks = remarksOn(resource, action, (address) => cut(address, MAX_ADDRESS_LENGTH, redactor));
  const line = bare(resource.address, action, remarks);
  if (action !== "update" && action !== "replace") return [line];
  const names = (resource.change.replace_paths ?? []).map(([name]) => name).filter((name) => typeof name === "string");
  const attributes = boundedNames(changedAttributes(resource.change), redactor);
  return [{ ...line, attributes, forcedBy: boundedNames(names, redactor) }];
}

export function outputLine([name, difference]: [string, Difference]): Change {
  const { actions } = difference;
  if (unknownActions(difference).length > 0) return bare(`output.${name}`, "unknown");
  const remarks = actions.includes("create") ? ["new"] : actions.includes("delete") ? ["removed"] : [];
  return bare(`output.${name}`, "output", remarks);
}

/** Gravest first, so that what a limit leaves out is what matters least. */
export function listChanges(plan: PlanJson, redactor: Redactor): ChangeList {
  const all = [
    ...plan.resource_changes.flatMap((resource) => resourceLines(resource, redactor)),
    ...plan.action_invocations.map(({ address }) => bare(address, "invoke")),
    ...changedOutputs(plan).map(outputLine),
  ].sort((a, b) => ACTIONS.indexOf(a.action) - ACTIONS.indexOf(b.action) || byAddress(a.address, b.address));
  let bytes = 0;
  const listed = all
    .slice(0, MAX_LISTED_CHANGES)
    .map((change) => ({ ...change, address: cut(change.address, MAX_ADDRESS_LENGTH, redactor) }))
    .filter((change) => {
      bytes += Buffer.byteLength(JSON.stringify(change));
      return bytes <= MAX_LIST_BYTES;
    });
  return { listed, omitted: all.length - listed.length };
}
