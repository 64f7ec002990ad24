import { setImmediate } from "node:timers/promises";
import { code, printable, shorten } from "../../src/domain/text/text.ts";
import {
  DIFF_ACTIONS,
  DIFF_LIMITS,
  type DiffAction,
  type DiffEntry,
  type DiffHead,
} from "../../src/protocol/artifacts/diff.ts";
import { actionOf, byAddress, outputLine, remarksOn } from "../drivers/plan/change-list.ts";
import { exactNumber, isObject, parseExactJson } from "../drivers/plan/exact-json.ts";
import { changedOutputs, type Difference, PlanJson, type ResourceChange } from "../drivers/plan/plan-json.ts";
import { sensitiveParts } from "../drivers/plan/sensitive-values.ts";
import type { Redactor } from "../secrets/redactor.ts";
import { AttributeList } from "./attributes.ts";
import { formerSecrets } from "./former-secrets.ts";
import { Mask } from "./mask.ts";
import type { Side } from "./side.ts";

const MAX_ADDRESS_LENGTH = 2000;
/** The event loop gets a break after each batch, so that the worker's heartbeats go on. */
const ENTRIES_PER_BATCH = 500;

interface Pending extends Pick<DiffEntry, "action" | "address" | "remarks"> {
  list?: (mask: Mask) => AttributeList;
}

type Show = (address: string) => string;

function sidesOf(change: Difference): [before: Side, after: Side] {
  return [
    { value: change.before, sensitive: change.before_sensitive },
    { value: change.after, sensitive: change.after_sensitive, unknown: change.after_unknown },
  ];
}

/** `terraform_data` copies `input` to `output` without its marks. This hides even a copied `true`, which no search could. */
function withEchoMarked(side: Side): Side {
  const { sensitive } = side;
  if (!isObject(sensitive) || sensitive.input === undefined || sensitive.output === true) return side;
  return { ...side, sensitive: { ...sensitive, output: sensitive.input } };
}

function resourceEntries(resource: ResourceChange, show: Show): Pending[] {
  const { change } = resource;
  const action: DiffAction | undefined = actionOf(resource) ?? (change.actions.includes("read") ? "read" : undefined);
  if (action === undefined) return [];
  const forcing = change.replace_paths ?? [];
  const forcedBy = [...new Set(forcing.map(([name]) => name))].filter((name) => typeof name === "string");
  const remarks = [
    ...remarksOn(resource, action === "read" ? "create" : action, show),
    ...(forcedBy.length > 0 ? [`forced by ${forcedBy.map((name) => code(show(name))).join(", ")}`] : []),
    ...(action === "unknown" ? [`its actions are ${code(show(change.actions.join(", ")))}`] : []),
  ];
  function list(mask: Mask): AttributeList {
    const attributes = new AttributeList(mask, action === "import" || action === "forget");
    const [before, after] = sidesOf(change);
    const marked = resource.type === "terraform_data" ? withEchoMarked : (side: Side): Side => side;
    // A forgotten object stays as it is, and listing its attributes as removed would say otherwise.
    attributes.addResource(marked(before), marked(action === "forget" ? before : after), forcing);
    return attributes;
  }
  return [{ action, address: show(resource.address), remarks, list }];
}

function outputEntry(output: [string, Difference], show: Show): Pending {
  const { action, address, remarks } = outputLine(output);
  function list(mask: Mask): AttributeList {
    const attributes = new AttributeList(mask, false);
    attributes.addOutput(...sidesOf(output[1]));
    return attributes;
  }
  return { action, address: show(address), remarks, list };
}

function read(json: string, redactor: Redactor): { plan: PlanJson; mask: Mask | undefined } {
  const whole = parseExactJson(json, exactNumber);
  const [plan, parts] = [PlanJson.parse(whole), sensitiveParts(whole)];
  const mask = Mask.of(parts, redactor);
  if (mask === undefined || mask.isEmpty) return { plan, mask };
  const changes = [
    ...plan.resource_changes.map(({ change }) => change),
    ...changedOutputs(plan).map(([, change]) => change),
  ];
  const former = changes.flatMap(({ before, after }) => formerSecrets(before, after, mask));
  return { plan, mask: former.length === 0 ? mask : Mask.of([...parts, ...former], redactor) };
}

/** The masked diff of what `show -json` printed, in the form of `src/protocol/artifacts/diff.ts`. */
export async function diffOf(json: string, redactor: Redactor): Promise<Buffer> {
  const { plan, mask } = read(json, redactor);
  const masked = (address: string): string =>
    mask?.address(address) ?? redactor.redact(address.replace(/\[".*"\]/s, "[…]"));
  const show: Show = (address) => printable(shorten(masked(address), MAX_ADDRESS_LENGTH));
  const all: Pending[] = [
    ...plan.resource_changes.flatMap((resource) => resourceEntries(resource, show)),
    ...plan.action_invocations.map(({ address }): Pending => ({
      action: "invoke",
      address: show(address),
      remarks: [],
    })),
    ...changedOutputs(plan).map((output) => outputEntry(output, show)),
  ].sort((a, b) => DIFF_ACTIONS.indexOf(a.action) - DIFF_ACTIONS.indexOf(b.action) || byAddress(a.address, b.address));

  const unlisted = Math.max(0, all.length - DIFF_LIMITS.entries);
  const head: DiffHead = { v: 1, actions: {}, unlisted, bare: 0, partial: 0, withheld: mask === undefined };
  for (const { action } of all) head.actions[action] = (head.actions[action] ?? 0) + 1;
  const lines: string[] = [];
  let bytes = 0;
  for (const { list, ...named } of all.slice(0, DIFF_LIMITS.entries)) {
    const listed = mask !== undefined && bytes < DIFF_LIMITS.bytes ? list?.(mask) : undefined;
    const entry: DiffEntry = { ...named, attributes: listed?.attributes ?? [], unchanged: listed?.unchanged ?? 0 };
    if (listed?.full) entry.cut = "entry";
    if (listed === undefined && list !== undefined) entry.cut = "plan";
    if (entry.cut === "plan") head.bare += 1;
    else if (entry.cut === "entry" || entry.attributes.some(({ cut }) => cut)) head.partial += 1;
    bytes += listed?.bytes ?? 0;
    if (lines.push(JSON.stringify(entry)) % ENTRIES_PER_BATCH === 0) await setImmediate();
  }
  return Buffer.from(`${[JSON.stringify(head), ...lines].join("\n")}\n`);
}
