import { knownEnvironment } from "../../config/repository/resolve.ts";
import type { Settings } from "../../domain/stacks/stack.ts";
import { unlessTooComplex } from "../hcl/budget.ts";
import { fromJson, members } from "../hcl/expression.ts";
import { entriesOf, exactly, firstGap, fromData, plain, select, strings, UNKNOWN, type Values } from "../hcl/values.ts";
import { fingerprint } from "../inputs/fingerprint.ts";
import type { RootValues } from "../modules/calls.ts";
import type { Body, Module } from "../modules/module.ts";
import { Scope } from "../modules/scope.ts";
import type { UnitBackend, UnitDescription } from "../terragrunt/unit.ts";
import type { BackendFiles } from "./backend-files.ts";
import { type Attribute, localPath, locate, typeSuggestedBy } from "./backends.ts";
import { type Options, type StateLocation, locationsOf } from "./locations.ts";

export interface StateIdentity {
  id: string;
  /** False when the state would be left in a run's directory. No apply is allowed there, so it holds nothing. */
  durable: boolean;
  /** False when broken files may hide where the state really is. */
  certain: boolean;
  /** Where it may be, for `terraform_remote_state` to be matched with. */
  places: StateLocation[];
  /** What the id is made of, with UNKNOWN in the parts that cannot be known. */
  location: string[];
  /** The same with UNKNOWN also where a secret's variable may fill in a setting, if the stack has such secrets. */
  withSecrets?: string[] | undefined;
  /** Equal for the states that are workspaces of one backend, as one `workspace list` would show them. */
  backend: string;
  /** The id of a state that other stacks lead to as well. `id` is then a stand-in, and nothing is planned there. */
  shared?: string;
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

export function identify(
  path: string,
  module: Module,
  values: RootValues,
  settings: Settings,
  files: BackendFiles,
): StateIdentity {
  const workspace = settings.workspace ?? "default";
  const packaged = module.backend === null && settings.source !== null;
  const suggested = (): string => typeSuggestedBy([...files.settings.keys(), ...Object.keys(settings.backend)]);
  const type = module.backend?.type ?? (packaged ? suggested() : "local");
  const scope = Scope.standalone(module, values.given, workspace);
  const layer = (backend: Backend, body: Body): Backend =>
    overridden(backend, body.keys(), (name) => unlessTooComplex(() => scope.attribute(body, name)) ?? [UNKNOWN]);

  let backend = layer({ type, options: () => [], names: [], workspace }, module.backend?.body ?? new Map());
  // The binary gives backend settings only to a `backend` block.
  if ((module.backend !== null || packaged) && type !== "cloud") {
    backend = layer(withFiles(backend, files), new Map(members(fromJson(settings.backend))));
  }
  const { known, ...identity } = identityOf(path, backend, settings, files, packaged && backend.names.length > 0);
  const broken = module.problems.length + values.problems.length + files.problems.length > 0;
  return { certain: !broken || (known && module.backend?.certain === true), ...identity };
}

/** Planlock's `-backend-config` comes last, and so wins over the unit's files. */
export function identifyUnit(
  path: string,
  unit: UnitDescription,
  settings: Settings,
  files: BackendFiles,
): StateIdentity {
  const workspace = settings.workspace ?? "default";
  let backend = backendOfUnit(unit.backend ?? { type: "local", attributes: new Map(), workspace });
  if (unit.backend !== null && backend.type !== "cloud") {
    const given = settings.backend;
    backend = overridden(withFiles(backend, files), Object.keys(given), (name) => fromData(given[name]));
  }
  const { known: _, ...identity } = identityOf(path, backend, settings, files, false);
  return { certain: unit.certain && files.problems.length === 0, ...identity };
}

function withFiles(backend: Backend, { settings }: BackendFiles): Backend {
  return overridden(backend, settings.keys(), (name) => settings.get(name) ?? []);
}

/** A setting is replaced whole, also when it is a block. */
function overridden(backend: Backend, given: Iterable<string>, valueOf: (name: string) => Values): Backend {
  const names = new Set(given);
  if (names.size === 0) return backend;
  const options: Options = (name) => {
    const [head = "", inner] = name.split(".");
    if (!names.has(head)) return backend.options(name);
    return inner === undefined ? valueOf(head) : select(valueOf(head), [inner]);
  };
  return { ...backend, options, names: [...new Set([...backend.names, ...names])].toSorted() };
}

/** Adds the variables in `env_values`, which a backend reads for the settings that it lacks. */
export function withEnvironment(options: Options, settings: Settings): Options {
  const environment = settings.envValues && knownEnvironment(settings);
  return (name) => {
    if (!name.startsWith("$")) return options(name);
    const value = environment?.get(name.slice(1));
    return value ? [value] : [];
  };
}

export function backendOfUnit({ type, attributes, workspace }: UnitBackend): Backend {
  const options: Options = (name) => {
    const value = attributes.get(name) ?? (attributes.get(name.split(".")[0] ?? "") === UNKNOWN ? UNKNOWN : undefined);
    return value === undefined ? [] : [value];
  };
  return { type, options, names: [...attributes.keys()].toSorted(), workspace };
}

/**
 * Where part of the location is unknown, the stack's path goes into the id too. `bySettings` turns that off for a
 * package, whose backend only planlock.yml describes.
 */
function identityOf(
  path: string,
  { type, options: written, names, workspace }: Backend,
  settings: Settings,
  files: BackendFiles,
  bySettings: boolean,
): Omit<StateIdentity, "certain"> & { known: boolean } {
  const options = withEnvironment(written, settings);
  const get: Attribute = (name) => {
    const found = options(name);
    if (strings(found).length === 0) return undefined;
    return exactly(found) ?? strings(found).map(plain).toSorted().join(UNKNOWN).concat(UNKNOWN);
  };
  const location = locate(type, get, names, workspace);
  const secrets = new Set(
    Object.keys({ ...settings.env, ...settings.planEnv, ...settings.applyEnv }).map((name) => `$${name}`),
  );
  const orSecret: Attribute = (name) => get(name) ?? (secrets.has(name) ? UNKNOWN : undefined);
  const lasts = (name: string): boolean => {
    const local = type === "local" ? localPath(get, name) : null;
    return local === null ? type !== "inmem" : local.startsWith("/") || firstGap(local) === 0;
  };
  const durable = lasts(workspace);
  const isKnown = (parts: readonly string[]): boolean =>
    files.problems.length === 0 && (bySettings || parts.every((part) => firstGap(part) === -1));
  const known = durable && isKnown(location);
  const anyWorkspace = locate(type, get, names, "*");
  // Tags choose among an organization's workspaces as a prefix does among a bucket's.
  const tags = type === "cloud" ? entriesOf(options("workspaces.tags")).map(([key, tag]) => [key, strings(tag)]) : [];
  return {
    id: fingerprint("state", [location, known ? null : [path, workspace]]).slice(0, 16),
    durable,
    known,
    location,
    withSecrets: secrets.size > 0 ? locate(type, orSecret, names, workspace) : undefined,
    backend: JSON.stringify([anyWorkspace, tags, isKnown(anyWorkspace) && lasts("*") ? null : path]),
    // A state of which nothing is known would match every reader.
    places: firstGap(type) === -1 ? locationsOf(path, [type], options, names, [workspace]) : [],
  };
}
