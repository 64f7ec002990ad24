import { posix } from "node:path";
import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { eachMember, type Expression, isBlock, members } from "../hcl/expression.ts";
import type { Parsed } from "../hcl/parser.ts";
import { UNKNOWN } from "../hcl/values.ts";

export type Dialect = "tofu" | "terraform";
export type Body = Map<string, Expression>;

/** One directory's configuration, with override files applied. */
export interface Module {
  directory: string;
  /** The last segment of the checkout's path. */
  checkout: string;
  /** `cloud` is a type here. `certain` is false when the block is in a broken file. */
  backend: { type: string; body: Body; file: string; certain: boolean } | null;
  providerFiles: string[];
  variables: Map<string, Body>;
  locals: Body;
  calls: Map<string, Body>;
  /** Resources as `type.name`, and data sources as `data.type.name`. */
  resources: Map<string, Body>;
  /** The bodies of every other block. */
  others: Expression[];
  /** Each literal `required_version`. */
  requiredVersions: string[];
  /** Why any file might be read, as a clause, when it has a block that is not known here. */
  unknown: string | null;
  problems: Problem[];
}

export interface SourceFile extends Parsed {
  /** As the directory lists it. */
  name: string;
  /** Where its content is, past any symlinks. */
  path: string;
}

/** Shared by all empty blocks and never written to: a `Map` takes 200 bytes, and an empty block only six in a file. */
const EMPTY: Body = new Map();

/** The blocks that hold nothing but expressions for `others`. */
const PLAIN_BLOCKS = new Set(["output", "moved", "removed", "import", "check", "ephemeral", "action", "language"]);
/** What a `terraform` block may hold that says nothing of where the state is. */
const PLAIN_SETTINGS = new Set([
  "required_version",
  "required_providers",
  "provider_meta",
  "experiments",
  "language",
  "encryption",
  "//",
]);

export function dialectOf(binary: string): Dialect {
  return posix.basename(binary).includes("terraform") ? "terraform" : "tofu";
}

export function isSource(path: string): boolean {
  return /(^|\/)[^./][^/]*\.(tf|tofu)(\.json)?$/.test(path);
}

/** The files that a binary loads, in its order. OpenTofu prefers `x.tofu` to `x.tf`; Terraform does not see it. */
export function loadedBy(dialect: Dialect, names: readonly string[]): string[] {
  const all = new Set(names);
  const loaded = names.toSorted().filter((name) => {
    if (/\.tofu(\.json)?$/.test(name)) return dialect === "tofu";
    return dialect === "terraform" || !all.has(name.replace(/\.tf(\.json)?$/, ".tofu$1"));
  });
  return [...loaded.filter((name) => !isOverride(name)), ...loaded.filter(isOverride)];
}

function isOverride(name: string): boolean {
  return /(^|[/_])override\.(tf|tofu)(\.json)?$/.test(name);
}

export function assemble(directory: string, files: readonly SourceFile[], checkout = UNKNOWN): Module {
  const module: Module = {
    directory,
    checkout,
    backend: null,
    providerFiles: [],
    variables: new Map(),
    locals: new Map(),
    calls: new Map(),
    resources: new Map(),
    others: [],
    requiredVersions: [],
    unknown: null,
    problems: files.flatMap(({ fault, path }) => (fault === null ? [] : [{ ...fault, file: path }])),
  };
  for (const file of files) {
    for (const [type, content] of eachMember(file.body)) add(module, type, content, file);
  }
  return module;
}

function add(module: Module, type: string, content: Expression, file: SourceFile): void {
  switch (type) {
    case "locals":
      for (const [name, value] of eachMember(content)) module.locals.set(name, value);
      return;
    case "variable":
    case "module":
      for (const [name, body] of eachMember(content))
        merge(type === "module" ? module.calls : module.variables, name, body);
      return;
    case "resource":
    case "data":
      for (const [kind, named] of members(content)) {
        const prefix = type === "data" ? `data.${kind}` : kind;
        for (const [name, body] of members(named)) merge(module.resources, `${prefix}.${name}`, body);
      }
      return;
    case "terraform":
      addSettings(module, content, file);
      break;
    case "provider":
      if (members(content).length > 0) module.providerFiles.push(file.path);
      break;
    case "//":
      return;
    default:
      if (PLAIN_BLOCKS.has(type)) break;
      module.unknown ??= `${code(file.path)} has ${code(type)}, which Planlock does not know`;
      if (members(content).some(([name]) => name === "backend" || name === "cloud")) hideBackend(module, file);
  }
  module.others.push(content);
}

function addSettings(module: Module, content: Expression, file: SourceFile): void {
  for (const [name, body] of eachMember(content)) {
    if (name === "required_version" && body.kind === "text") {
      if (isOverride(file.name)) module.requiredVersions = [];
      module.requiredVersions.push(body.value);
    }
    if (PLAIN_SETTINGS.has(name)) continue;
    const blocks: [string, Expression][] = name === "cloud" ? [[name, body]] : name === "backend" ? members(body) : [];
    for (const [kind, block] of blocks) {
      module.backend = { type: kind, body: new Map(members(block)), file: file.path, certain: file.fault === null };
    }
    if (blocks.length > 0) continue;
    module.unknown ??= `${code(file.path)} has ${code(name)} in its ${code("terraform")} block, which Planlock does not know`;
    if (isBlock(body) || file.name.endsWith(".json")) hideBackend(module, file);
  }
}

/** A block that is not known here, such as `state_store`, may keep the state. It must not look like no backend. */
function hideBackend(module: Module, file: SourceFile): void {
  module.backend ??= { type: UNKNOWN, body: new Map(), file: file.path, certain: false };
}

/** A later file overrides attribute by attribute. Nested blocks that repeat a name are kept as a list. */
function merge(bodies: Map<string, Body>, name: string, content: Expression): void {
  const grouped = new Map<string, Expression[]>();
  for (const [key, value] of eachMember(content)) {
    if (grouped.get(key)?.push(value) === undefined) grouped.set(key, [value]);
  }
  const earlier = bodies.get(name) ?? EMPTY;
  const body = earlier === EMPTY && grouped.size > 0 ? new Map<string, Expression>() : earlier;
  for (const [key, items] of grouped) {
    const [only] = items;
    body.set(key, items.length === 1 && only !== undefined ? only : { kind: "list", items });
  }
  bodies.set(name, body);
}

/** The addresses of its resources, and the names of its module calls. */
export function managedBlocks({ resources, calls }: Module): string[] {
  return [...resources.keys(), ...calls.keys()].filter((address) => !address.startsWith("data."));
}
