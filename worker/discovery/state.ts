import type { Settings } from "../../src/core/stack.ts";
import { type Attribute, localPath, locate } from "./backends.ts";
import { type RootValues, unlessTooComplex } from "./calls.ts";
import { fingerprint } from "./fingerprint.ts";
import { fromJson, members } from "./hcl/expression.ts";
import type { Module } from "./module.ts";
import { Reads } from "./reads.ts";
import { Scope } from "./scope.ts";
import { exactly, firstGap, plain, select, strings, UNKNOWN } from "./values.ts";

export interface StateIdentity {
  id: string;
  /** False when the state would be left in a run's directory. No apply is allowed there, so it holds nothing. */
  durable: boolean;
  /** False when broken files may hide where the state really is. */
  certain: boolean;
}

export function identify(path: string, module: Module, values: RootValues, settings: Settings): StateIdentity {
  const workspace = settings.workspace ?? "default";
  const type = module.backend?.type ?? "local";
  // The binary gives backend settings only to a `backend` block.
  const overrides = module.backend === null || type === "cloud" ? [] : members(fromJson(settings.backend));
  const body = new Map([...(module.backend?.body ?? []), ...overrides]);
  const scope = new Scope(module, values.given, workspace, new Reads(module.directory));

  const get: Attribute = (name) => {
    const [head = "", inner] = name.split(".");
    if (!body.has(head)) return undefined;
    const whole = unlessTooComplex(() => scope.attribute(body, head)) ?? [UNKNOWN];
    const found = inner === undefined ? whole : select(whole, [inner]);
    if (strings(found).length === 0) return undefined;
    return exactly(found) ?? strings(found).map(plain).toSorted().join(UNKNOWN).concat(UNKNOWN);
  };

  const location = locate(type, get, [...body.keys()].toSorted(), workspace);
  const local = type === "local" ? localPath(get, workspace) : null;
  const durable = local === null ? type !== "inmem" : local.startsWith("/") || firstGap(local) === 0;
  const known = durable && location.every((part) => firstGap(part) === -1);
  const broken = module.problems.length + values.problems.length > 0;
  return {
    id: fingerprint("state", [location, known ? null : [path, workspace]]).slice(0, 16),
    durable,
    certain: !broken || (known && module.backend?.certain === true),
  };
}
