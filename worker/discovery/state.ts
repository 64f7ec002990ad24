import type { Settings } from "../../src/core/stack.ts";
import { type Attribute, localPath, locate, typeSuggestedBy } from "./backends.ts";
import { type RootValues, unlessTooComplex } from "./calls.ts";
import { fingerprint } from "./fingerprint.ts";
import { type Options, type Place, placesOf } from "./graph/places.ts";
import { fromJson, members } from "./hcl/expression.ts";
import type { Module } from "./module.ts";
import { Reads } from "./reads.ts";
import { Scope } from "./scope.ts";
import { at, fromData } from "./terragrunt/known.ts";
import type { UnitBackend, UnitDescription } from "./terragrunt/units.ts";
import { exactly, firstGap, plain, select, strings, UNKNOWN } from "./values.ts";

export interface StateIdentity {
  id: string;
  /** False when the state would be left in a run's directory. No apply is allowed there, so it holds nothing. */
  durable: boolean;
  /** False when broken files may hide where the state really is. */
  certain: boolean;
  /** Where it may be, for `terraform_remote_state` to be matched with. */
  places: Place[];
  /** What the id is made of, with UNKNOWN in the parts that cannot be known. */
  location: string[];
}

/** Whether two identities differ only in what one of them leaves unknown. */
export function mayBeSameState(a: StateIdentity, b: StateIdentity): boolean {
  const unknown = (index: number): boolean => [a, b].some(({ location }) => firstGap(location[index] ?? "") !== -1);
  const alike = a.location.every((part, index) => part === b.location[index] || unknown(index));
  return a.durable && b.durable && (unknown(0) || alike);
}

interface Backend {
  type: string;
  options: Options;
  names: string[];
  workspace: string;
}

export function identify(path: string, module: Module, values: RootValues, settings: Settings): StateIdentity {
  const workspace = settings.workspace ?? "default";
  const packaged = module.backend === null && settings.source !== null;
  const type = module.backend?.type ?? (packaged ? typeSuggestedBy(Object.keys(settings.backend)) : "local");
  // The binary gives backend settings only to a `backend` block.
  const overrides =
    (module.backend === null && !packaged) || type === "cloud" ? [] : members(fromJson(settings.backend));
  const body = new Map([...(module.backend?.body ?? []), ...overrides]);
  const scope = new Scope(module, values.given, workspace, new Reads(module.directory));
  const options: Options = (name) => {
    const [head = "", inner] = name.split(".");
    if (!body.has(head)) return [];
    const whole = unlessTooComplex(() => scope.attribute(body, head)) ?? [UNKNOWN];
    return inner === undefined ? whole : select(whole, [inner]);
  };

  const backend = { type, options, names: [...body.keys()].toSorted(), workspace };
  const { known, ...identity } = identityOf(path, backend, packaged && body.size > 0);
  const broken = module.problems.length + values.problems.length > 0;
  return { certain: !broken || (known && module.backend?.certain === true), ...identity };
}

export function identifyUnit(path: string, unit: UnitDescription, settings: Settings): StateIdentity {
  const backend = unit.backend ?? { type: "local", attributes: new Map(), workspace: settings.workspace ?? "default" };
  const overrides = unit.backend === null || backend.type === "cloud" ? {} : settings.backend;
  const { id, durable, places, location } = identityOf(path, overridden(backendOfUnit(backend), overrides), false);
  return { id, durable, places, location, certain: unit.certain };
}

/** Planlock's `-backend-config` comes last, and so wins over the unit's files. */
function overridden(backend: Backend, overrides: Settings["backend"]): Backend {
  const options: Options = (name) => {
    const [head = "", ...inner] = name.split(".");
    return Object.hasOwn(overrides, head) ? at(fromData(overrides[head]), ...inner) : backend.options(name);
  };
  return { ...backend, options, names: [...new Set([...backend.names, ...Object.keys(overrides)])].toSorted() };
}

export function backendOfUnit({ type, attributes, workspace }: UnitBackend): Backend {
  const options: Options = (name) => {
    const value = attributes.get(name) ?? (attributes.get(name.split(".")[0] ?? "") === UNKNOWN ? UNKNOWN : undefined);
    return value === undefined ? [] : [value];
  };
  return { type, options, names: [...attributes.keys()].toSorted(), workspace };
}

/** Where the location is not wholly known the path stands in, unless the settings are all that there is to go by. */
function identityOf(
  path: string,
  { type, options, names, workspace }: Backend,
  bySettings: boolean,
): Omit<StateIdentity, "certain"> & { known: boolean } {
  const get: Attribute = (name) => {
    const found = options(name);
    if (strings(found).length === 0) return undefined;
    return exactly(found) ?? strings(found).map(plain).toSorted().join(UNKNOWN).concat(UNKNOWN);
  };
  const location = locate(type, get, names, workspace);
  const local = type === "local" ? localPath(get, workspace) : null;
  const durable = local === null ? type !== "inmem" : local.startsWith("/") || firstGap(local) === 0;
  const known = durable && (bySettings || location.every((part) => firstGap(part) === -1));
  return {
    id: fingerprint("state", [location, known ? null : [path, workspace]]).slice(0, 16),
    durable,
    known,
    location,
    // A state of which nothing is known would match every reader.
    places: firstGap(type) === -1 ? placesOf(path, [type], options, names, [workspace]) : [],
  };
}
