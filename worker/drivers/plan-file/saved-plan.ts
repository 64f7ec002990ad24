import { hash } from "node:crypto";
import { z } from "zod";
import { LOCK_FILE } from "../../../src/discovery/settings/lock-file.ts";
import { decodeValue, type Value } from "./msgpack.ts";
import { Message } from "./protobuf.ts";
import { zipEntries } from "./zip.ts";

/* What Planlock reads of a plan file by itself. The field numbers are those of both binaries' planfile.proto. */

export const MAX_PLAN_BYTES = 256 * 1024 * 1024;

/** Strict, because Go would take `dir` for `Dir`. */
const Manifest = z.array(
  z.strictObject({ Key: z.string(), Source: z.string().default(""), Version: z.string().optional(), Dir: z.string() }),
);

export interface SavedModule {
  /** The names of the calls that lead to it, joined by dots. The root module's is empty. */
  key: string;
  source: string;
  /** From the root module's. */
  directory: string;
  files: Map<string, Buffer>;
}

export interface SavedChange {
  /** As the protobuf numbers it. */
  action: number;
  isImport: boolean;
  /** Decoded on demand, so that only one change's values are in memory at a time. */
  values: () => Value[];
}

export interface SavedResource extends SavedChange {
  /** Terraform before 1.1 stores only its parts: the module, the mode, the type, the name and the key. */
  address: string | (string | number | null)[];
  previousAddress: string | undefined;
  deposed: string | undefined;
}

export interface SavedPlan {
  /** The file, decrypted. */
  bytes: Buffer;
  sha256: string;
  errored: boolean;
  /** Whether it was made with `-target` or `-exclude`. */
  isPartial: boolean;
  resources: SavedResource[];
  outputs: (SavedChange & { name: string })[];
  /** The addresses of the actions that it invokes. Only Terraform has them. */
  invocations: () => string[];
  variables: Map<string, Value>;
  backend: { type: string; config: Value };
  modules: SavedModule[];
  lock: string | undefined;
}

function valueOf(dynamicValue: Message | undefined): Value {
  return decodeValue(dynamicValue?.bytes(1) ?? Buffer.alloc(0));
}

function changeOf(change: Message | undefined): SavedChange {
  if (change === undefined) throw new Error("A resource or an output has no change.");
  return {
    action: change.integer(1) ?? 0,
    isImport: change.message(5) !== undefined,
    values: () => change.messages(2).slice(0, 2).map(valueOf),
  };
}

function resourceOf(resource: Message): SavedResource {
  const address = resource.text(13) ?? [
    resource.text(1) ?? "",
    resource.integer(2) ? "data" : "managed",
    resource.text(3) ?? "",
    resource.text(4) ?? "",
    resource.text(5) ?? resource.integer(6) ?? null,
  ];
  return { ...changeOf(resource.message(9)), address, previousAddress: resource.text(14), deposed: resource.text(7) };
}

function modulesOf(entries: ReadonlyMap<string, () => Buffer>): SavedModule[] {
  const manifest = Manifest.parse(JSON.parse(entries.get("tfconfig/modules.json")?.().toString() ?? ""));
  const modules = new Map<string, SavedModule>(
    manifest.map(({ Key, Source, Dir }) => [Key, { key: Key, source: Source, directory: Dir, files: new Map() }]),
  );
  if (modules.size !== manifest.length || !modules.has("")) throw new Error("The list of modules is malformed.");
  for (const [name, read] of entries) {
    if (!name.startsWith("tfconfig/m-")) continue;
    const [, key, file = ""] = /^tfconfig\/m-([^/]*)\/([^/]+)$/.exec(name) ?? [];
    const module = key === undefined ? undefined : modules.get(key);
    if (module === undefined) throw new Error("A file belongs to no module.");
    module.files.set(file, read());
  }
  return [...modules.values()];
}

/** Throws for anything but a plan file. */
export function parseSavedPlan(bytes: Buffer): SavedPlan {
  const entries = zipEntries(bytes, MAX_PLAN_BYTES);
  const stored = entries.get("tfplan")?.();
  if (stored === undefined) throw new Error("The zip holds no plan.");
  const plan = new Message(stored);
  const backend = plan.message(13);
  return {
    bytes,
    sha256: hash("sha256", bytes),
    errored: Boolean(plan.integer(20)),
    isPartial: plan.bytes(5) !== undefined || plan.bytes(6) !== undefined,
    resources: plan.messages(3).map(resourceOf),
    outputs: plan.messages(4).map((output) => ({ ...changeOf(output.message(2)), name: output.text(1) ?? "" })),
    invocations: () => plan.messages(30).map((invocation) => invocation.text(1) ?? ""),
    variables: new Map(plan.messages(2).map((entry) => [entry.text(1) ?? "", valueOf(entry.message(2))])),
    backend: { type: backend?.text(1) ?? "", config: valueOf(backend?.message(2)) },
    modules: modulesOf(entries),
    lock: entries.get(LOCK_FILE)?.().toString(),
  };
}
