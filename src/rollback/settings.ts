import { isDeepStrictEqual } from "node:util";
import { Config } from "../config/repository/config.ts";
import { parseConfig, type RepositoryConfig } from "../config/repository/repository.ts";
import { stackGlob } from "../config/repository/stack-ids.ts";
import { settingKeys } from "../config/repository/stack-keys.ts";
import type { Root } from "../discovery/roots/root.ts";
import { withoutValue, withValue, type Path, type Spelling } from "./yaml-edit.ts";

/** A planlock.yml, with line feeds and no byte order mark. */
export interface SettingsFile {
  text: string;
  config: Config;
}

type Place = Pick<Root, "id" | "path" | "target">;

/** Merged name by name across entries, so only the names that differ for this stack are touched. */
const BY_NAME = ["vars", "inputs", "env", "plan_env", "apply_env", "secret_vars"];
/** These say where the state is, and it is the same state. Of `targets`, only the stack's own item is restored. */
const PLACING = ["backend", "workspace", "targets"];

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function at(value: unknown, [step, ...rest]: Path): unknown {
  if (step === undefined) return value;
  return typeof value === "object" && value !== null ? at(Reflect.get(value, step), rest) : undefined;
}

function namesIn(...values: unknown[]): string[] {
  return [...new Set(values.flatMap((value) => (isRecord(value) ? Object.keys(value) : [])))];
}

function effective({ config }: SettingsFile, { path, target }: Place, steps: Path): unknown {
  return at(config.keysFor(path, target?.name), steps);
}

/** Everything but the settings, for each entry that has any such thing. An anchor may tie a rule to a setting. */
function rulesIn({ stacks = [], ...top }: RepositoryConfig): unknown {
  const all = [top, ...stacks].map((entry) => Object.entries(entry).filter(([key]) => !(key in settingKeys)));
  return all.filter((pairs) => pairs.some(([key]) => key !== "path"));
}

function edited(file: SettingsFile, path: Path, value: unknown, former?: Spelling): SettingsFile | undefined {
  const texts = value === undefined ? withoutValue(file.text, path) : withValue(file.text, path, value, former);
  for (const text of texts) {
    const parsed = parseConfig(text, file.config.file);
    if (!parsed.ok || !isDeepStrictEqual(at(parsed.value, path), value)) continue;
    if (isDeepStrictEqual(rulesIn(parsed.value), rulesIn(file.config.raw)))
      return { text, config: new Config(parsed.value, file.config.file, text) };
  }
  return undefined;
}

/** Leaf by leaf where it can, which keeps the comments between them. */
function copied(file: SettingsFile, path: Path, value: unknown, former: Spelling): SettingsFile {
  const present = at(file.config.raw, path);
  if (isDeepStrictEqual(present, value)) return file;
  const byLeaf = (isRecord(present) && isRecord(value) ? namesIn(value, present) : []).reduce(
    (sum, name) => copied(sum, [...path, name], at(value, [name]), { ...former, path: [...former.path, name] }),
    file,
  );
  return isDeepStrictEqual(at(byLeaf.config.raw, path), value) ? byLeaf : (edited(file, path, value, former) ?? file);
}

/** The top of the file, and each entry that matches, known by its `path` and by how many like it come before. */
function scopesOf({ config }: SettingsFile, { path, target }: Place): Map<string, Path> {
  const scopes = new Map<string, Path>([["", []]]);
  const seen = new Map<string, number>();
  for (const [index, entry] of (config.raw.stacks ?? []).entries()) {
    if (!stackGlob(entry.path)(path, target?.name ?? null)) continue;
    seen.set(entry.path, (seen.get(entry.path) ?? 0) + 1);
    scopes.set(`${entry.path} ${seen.get(entry.path)}`, ["stacks", index]);
  }
  return scopes;
}

function nested([step, ...rest]: Path, value: unknown): unknown {
  return step === undefined ? value : { [step]: nested(rest, value) };
}

/** A map that is missing on one side is added or removed with its only name. */
function putBack(file: SettingsFile, scope: Path, steps: Path, value: unknown, former: Spelling): SettingsFile {
  const parent = [...scope, ...steps.slice(0, -1)];
  const others = namesIn(at(file.config.raw, parent)).filter((name) => name !== steps.at(-1));
  const differs = !isDeepStrictEqual(at(file.config.raw, [...scope, ...steps]), value);
  if (steps.length === 1 || others.length > 0 || !differs) return copied(file, [...scope, ...steps], value, former);
  const whole = value === undefined ? undefined : nested(steps.slice(-1), value);
  return copied(file, parent, whole, { ...former, path: former.path.slice(0, -1) });
}

/** For a value whose entry is gone, or that cannot be changed where it stands. Later entries win. */
function overridden(file: SettingsFile, id: string, steps: Path, value: unknown, former: Spelling): SettingsFile {
  const { stacks = [] } = file.config.raw;
  if (stacks.at(-1)?.path === id) return putBack(file, ["stacks", stacks.length - 1], steps, value, former);
  const entry = Object.assign({ path: id }, nested(steps, value));
  return (
    (stacks.length > 0 ? edited(file, ["stacks", stacks.length], entry) : edited(file, ["stacks"], [entry])) ?? file
  );
}

function restoreValue(start: SettingsFile, old: SettingsFile, place: Place, steps: Path): SettingsFile {
  const wanted = effective(old, place, steps);
  const done = (file: SettingsFile): boolean => isDeepStrictEqual(effective(file, place, steps), wanted);
  const formerScopes = scopesOf(old, place);
  let file = start;
  for (const [name, scope] of [...scopesOf(start, place)].toReversed()) {
    if (done(file)) break;
    const path = [...(formerScopes.get(name) ?? ["stacks", -1]), ...steps];
    file = putBack(file, scope, steps, at(old.config.raw, path), { text: old.text, path });
  }
  if (done(file)) return file;
  const last = wanted === undefined ? file : overridden(start, place.id, steps, wanted, { text: "", path: [] });
  return done(last) ? last : start;
}

/** Its labels, or its whole item if it has left the list. Its siblings stay, whenever they came. */
function restoreTarget(file: SettingsFile, old: SettingsFile, { path, target }: Place): SettingsFile {
  const directory = { id: path, path, target: null };
  const targets = file.config.keysFor(path).targets;
  const wanted = old.config.keysFor(path).targets?.find(({ name }) => name === target?.name);
  if (wanted === undefined) return file;
  if (targets === undefined) return restoreValue(file, old, directory, ["targets"]);
  const scope = [...scopesOf(file, directory).values()].findLast((each) => at(file.config.raw, [...each, "targets"]));
  const index = targets.findIndex(({ name }) => name === wanted.name);
  const item = [...(scope ?? []), "targets", index === -1 ? targets.length : index];
  return copied(file, item, wanted, { text: "", path: [] });
}

function differing(file: SettingsFile, old: SettingsFile, place: Place): Path[] {
  return Object.keys(settingKeys)
    .filter((key) => !PLACING.includes(key))
    .flatMap((key): Path[] =>
      BY_NAME.includes(key)
        ? namesIn(effective(file, place, [key]), effective(old, place, [key])).map((name) => [key, name])
        : [[key]],
    )
    .filter((steps) => !isDeepStrictEqual(effective(file, place, steps), effective(old, place, steps)));
}

/** The values that a text gives these stacks, for settings named as in `restored`. A broken text gives none. */
export function settingValues(
  text: string,
  file: string,
  places: readonly Place[],
  names: readonly string[],
): Map<string, string> {
  const parsed = parseConfig(text, file);
  const config = parsed.ok ? new Config(parsed.value, file, text) : undefined;
  const valueOf = (place: Place, name: string): unknown => {
    if (config === undefined) return undefined;
    if (name === "targets") return config.keysFor(place.path).targets?.find((each) => each.name === place.target?.name);
    return effective({ text, config }, place, name.split(/\.(.*)/s, 2));
  };
  return new Map(names.map((name) => [name, JSON.stringify(places.map((place) => valueOf(place, name)))]));
}

export interface RestoredSettings {
  file: SettingsFile;
  /** Such as `vars.size`. */
  restored: string[];
  /** Those that still differ. */
  left: string[];
}

/**
 * Each value is put back in the entry where it stands, so it also reaches the stacks that share the entry. Only the
 * keys in `settable` are: any other would take effect after the merge, without a plan. A stack that the default
 * branch has lost also gets back the place of its state.
 */
export function restoreSettings(
  start: SettingsFile,
  old: SettingsFile,
  places: readonly (Place & { lost: boolean })[],
  settable: readonly string[],
): RestoredSettings {
  const restored = new Set<string>();
  let file = start;
  const take = (name: string, next: SettingsFile): void => {
    if (next.text !== file.text) restored.add(name);
    file = next;
  };
  for (const place of places) {
    if (place.lost || settable.includes("targets")) take("targets", restoreTarget(file, old, place));
    const placing = place.lost ? [["workspace"], ["backend"]] : [];
    for (const steps of [...placing, ...differing(file, old, place)]) {
      if (place.lost || settable.includes(String(steps[0])))
        take(steps.join("."), restoreValue(file, old, place, steps));
    }
  }
  const left = places.flatMap((place) => differing(file, old, place).map((steps) => steps.join(".")));
  return { file, restored: [...restored], left: [...new Set(left)] };
}
