import { posix } from "node:path";
import { unlessTooComplex } from "../hcl/budget.ts";
import { ANYTHING, at, definite, elementsOf, entriesOf, exactly, isCollection, isExact } from "../hcl/values.ts";
import { itemsOf, plain, ROOT, strings, UNKNOWN, type Values } from "../hcl/values.ts";
import type { Body, Module } from "../modules/module.ts";
import type { Scope } from "../modules/scope.ts";
import type { EvaluatedUnit } from "./evaluate-unit.ts";
import type { Candidate } from "./module-candidates.ts";
import { outputsRead } from "./references.ts";
import type { UnitBackend, UnitDescription } from "./unit.ts";
import { workspaceOf } from "./workspace.ts";

type Attributes = Map<string, string>;
type Location = Omit<UnitBackend, "workspace">;

const NOWHERE_KNOWN: Location = { type: UNKNOWN, attributes: new Map() };

/** `scopes` has each module that the unit may run. Only what they all agree on is known. */
export function backendOf(
  evaluated: EvaluatedUnit,
  scopes: readonly (Candidate & { scope: Scope })[],
  configured: string | null,
): UnitBackend | null {
  const declared = at(evaluated.value, "remote_state").filter((block) => block !== null);
  const options = scopes.flatMap(({ scope, partial }): (Location | null)[] => {
    const written = fromModule(scope);
    if (declared.length === 0) return [written ?? (partial ? NOWHERE_KNOWN : null)];
    return declared.map((block) => {
      const generates = at([block], "generate").some((option) => option !== null);
      const config = at([block], "config");
      const sure = config.every((option) => definite([option]) !== undefined);
      const attributes = new Map([...(generates ? [] : (written?.attributes ?? [])), ...flatten(config)]);
      const type = exactly(at([block], "backend")) ?? UNKNOWN;
      return { type, attributes: sure ? attributes : allUnknown(attributes) };
    });
  });
  const [first] = options;
  if (options.length > 0 && options.every((option) => option === null)) return null;
  const alike = options.every((option) => option?.type === first?.type);
  const { type } = (alike ? first : null) ?? NOWHERE_KNOWN;
  const attributes =
    type === UNKNOWN ? new Map() : commonAttributes(options.map((option) => option?.attributes ?? new Map()));
  const workspace = workspaceOf(evaluated.value, configured);
  const backend = { type, attributes: withArguments(evaluated, attributes), workspace };
  return evaluated.home !== null || namesTheUnit(evaluated, backend) ? backend : { ...NOWHERE_KNOWN, workspace };
}

/** A backend that is only assumed is trusted when it differs for each unit, so that it cannot join two states. */
function namesTheUnit({ context, config }: EvaluatedUnit, { attributes }: Location): boolean {
  const parent = config?.includes[0]?.directories[0] ?? ".";
  return [...attributes.values()].some((text) => text.includes(posix.relative(`/${parent}`, `/${context.directory}`)));
}

function fromModule(scope: Scope): Location | null {
  const { backend } = scope.module;
  if (backend === null) return null;
  const attributes = flatten([
    { entries: [...backend.body.keys()].map((name) => [name, valueOf(scope, backend.body, name)]) },
  ]);
  return { type: backend.type, attributes: backend.certain ? attributes : allUnknown(attributes) };
}

function valueOf(scope: Scope, body: Body, name: string): Values {
  return unlessTooComplex(() => scope.attribute(body, name)) ?? ANYTHING;
}

function flatten(config: Values, prefix = ""): Attributes {
  return commonAttributes(
    config.map((option) => {
      const attributes: Attributes = new Map();
      for (const [name, values] of entriesOf([option])) {
        if (!isExact(name) || values.every((value) => value === null)) continue;
        const nested = prefix === "" && values.some(isCollection) ? flatten(values, `${name}.`) : [];
        for (const [key, text] of [[prefix + name, attributeText(name, values)] as const, ...nested]) {
          attributes.set(key, (attributes.get(key) ?? text) === text ? text : UNKNOWN);
        }
      }
      return attributes;
    }),
  );
}

/** A local state's path keeps its beginning, which says whether it is inside the checkout. */
function attributeText(name: string, values: Values): string {
  const texts = strings(values).map(plain);
  const exact = exactly(values);
  if (name === "path" && texts.every((text) => /^[.\uE002]/.test(text))) return exact ?? ROOT + UNKNOWN;
  return exact === undefined || exact.includes(ROOT) ? UNKNOWN : exact;
}

function commonAttributes(options: readonly ReadonlyMap<string, string>[]): Attributes {
  return new Map(
    options
      .flatMap((option) => [...option])
      .map(([name, text]) => [name, options.every((option) => option.get(name) === text) ? text : UNKNOWN]),
  );
}

function allUnknown(attributes: ReadonlyMap<string, string>): Attributes {
  return new Map([...attributes.keys()].map((name) => [name, UNKNOWN]));
}

/** `-backend-config` in `extra_arguments` wins over the rest. */
function withArguments({ value }: EvaluatedUnit, attributes: Attributes): Attributes {
  const extra = elementsOf(at(value, "terraform", "extra_arguments"));
  const hidden = strings(elementsOf(at(extra, "env_vars"))).some((text) => text.includes("-backend-config"));
  const given = at(extra, "arguments").flatMap((option) => {
    const words = itemsOf([option]) ?? [elementsOf([option])];
    return words.flatMap((word, index) => {
      const text =
        exactly(word) ??
        (strings(word).find((text) => text.includes("-backend-config")) ?? "").replace(/[\uE000\uE001].*|$/s, UNKNOWN);
      if (/^--?backend-config$/.test(text)) return [exactly(words[index + 1]) ?? UNKNOWN];
      return /^--?backend-config(?:=|(?=\uE000))(.*)/s.exec(text)?.[1] ?? [];
    });
  });
  const result = new Map(attributes);
  for (const argument of given) {
    const [, name, text = ""] = /^(\w+)=(.*)/s.exec(argument) ?? [];
    if (name !== undefined) result.set(name, attributeText(name, [text]));
  }
  const files = given.some((argument) => !/^\w+=/.test(argument));
  return hidden || files ? allUnknown(result) : result;
}

export function remoteStatesOf(scope: Scope): UnitDescription["remoteStates"] {
  const { module } = scope;
  return [...module.resources].flatMap(([address, body]) => {
    if (!address.startsWith("data.terraform_remote_state.")) return [];
    const type = exactly(valueOf(scope, body, "backend")) ?? UNKNOWN;
    const workspace = body.has("workspace") ? (exactly(valueOf(scope, body, "workspace")) ?? UNKNOWN) : "default";
    const outputs = outputsRead(expressionsOf(module), [...address.split("."), "outputs"]);
    return [{ backend: { type, attributes: flatten(valueOf(scope, body, "config")), workspace }, outputs }];
  });
}

function expressionsOf({ locals, calls, resources, others }: Module): Module["others"] {
  return [...others, ...[locals, ...calls.values(), ...resources.values()].flatMap((body) => [...body.values()])];
}
