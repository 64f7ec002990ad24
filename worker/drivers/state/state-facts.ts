import { hash } from "node:crypto";
import { text } from "node:stream/consumers";
import { z } from "zod";
import type { StateFacts } from "../../../src/domain/states/lineage.ts";
import { refusal } from "../../../src/domain/text/problem.ts";
import { parseJson } from "../../../src/protocol/json.ts";
import type { Driver } from "../driver.ts";

/** A plan file's packed size says nothing of what it unpacks to. */
const MAX_STATE_BYTES = 256 * 1024 * 1024;

const SAMPLED_RESOURCES = 8;

const Instance = z.object({
  index_key: z.unknown().optional(),
  attributes: z.object({ id: z.unknown().optional(), arn: z.unknown().optional() }).nullish(),
});

/** An encrypted state shows only its lineage and serial. */
const State = z.object({
  lineage: z.string().transform((lineage) => lineage.slice(0, 100)),
  serial: z.int(),
  outputs: z.record(z.string(), z.unknown()).nullish(),
  resources: z
    .array(
      z.object({
        module: z.string().optional(),
        mode: z.string(),
        type: z.string(),
        name: z.string(),
        instances: z.array(Instance),
      }),
    )
    .nullish(),
});

const NO_STATE: StateFacts = { lineage: "", serial: 0, size: 0, contents: null };

/** Undefined for anything but a whole state. Some backends print nothing where they have none. */
export function factsOf(json: string): StateFacts | undefined {
  if (json.trim() === "") return NO_STATE;
  const state = parseJson(State, json);
  if (state === undefined) return undefined;
  const instances = (state.resources ?? [])
    .filter(({ mode }) => mode === "managed")
    .flatMap(({ module, type, name, instances: all }) =>
      all.map(({ index_key: key, attributes }) => ({
        id: attributes?.id,
        rest: [module, type, name, key, attributes?.arn],
      })),
    );
  const listing = instances.map((instance) => JSON.stringify(instance)).toSorted();
  // Without the address, which `state mv` changes.
  const ids = instances.flatMap(({ id, rest: [, type] }) =>
    id ? hash("sha256", JSON.stringify([type, id])).slice(0, 8) : [],
  );
  return {
    lineage: state.lineage,
    serial: state.serial,
    size: instances.length + Object.keys(state.outputs ?? {}).length,
    contents: ids.length > 0 ? hash("sha256", listing.join("\n")).slice(0, 32) : null,
    ...(ids.length > 0 && { sample: [...new Set(ids)].toSorted().slice(0, SAMPLED_RESOURCES) }),
  };
}

/**
 * Of the state that a plan was made from, with no further command. Undefined for an encrypted plan. The file holds two
 * copies: the refreshed one has the lineage and the serial, and the other has the resources as the backend does.
 */
export async function factsInPlan(planFile: string): Promise<StateFacts | undefined> {
  const { openPromise } = await import("yauzl");
  const copies = new Map<string, StateFacts | undefined>();
  try {
    const zip = await openPromise(planFile);
    for await (const entry of zip.eachEntry()) {
      if (!["tfstate", "tfstate-prev"].includes(entry.fileName) || entry.uncompressedSize > MAX_STATE_BYTES) continue;
      copies.set(entry.fileName, factsOf(await text(await zip.openReadStreamPromise(entry))));
    }
  } catch {
    return undefined;
  }
  const [refreshed, stored] = [copies.get("tfstate"), copies.get("tfstate-prev")];
  return refreshed && stored && { ...stored, lineage: refreshed.lineage, serial: refreshed.serial };
}

/** Of the state as the backend has it now. */
export async function pulledFacts(driver: Driver, signal?: AbortSignal): Promise<StateFacts | undefined> {
  const json = await driver.commands.pullState(signal);
  return json === undefined ? undefined : factsOf(json);
}

export const STATE_UNREAD = refusal(
  "Planlock could not read the stack's state, so it cannot tell whether that is the state it has applied to.",
  "Check that `state pull` works in the stack with its plan credentials, then comment `/plan`.",
);
