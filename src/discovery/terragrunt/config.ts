import { posix } from "node:path";
import { code } from "../../domain/text/text.ts";
import type { Budget } from "../hcl/budget.ts";
import { type Bindings, Evaluator, type Host, type Step } from "../hcl/evaluator.ts";
import { type Expression, literal, members, NULL } from "../hcl/expression.ts";
import { merge } from "../hcl/functions/merge.ts";
import { ANYTHING, exactly, FAILS, map, object, union, type Values } from "../hcl/values.ts";
import { runCommand } from "./commands.ts";
import { VALUES_FILE } from "./disk.ts";
import { readWith } from "./file-functions.ts";
import { type Include, includesOf, inherit, overlay, readConfigs } from "./includes.ts";
import { withBlocks } from "./json-form.ts";
import { locationOf } from "./locations.ts";
import type { Site } from "./site.ts";
import { readStackFile, STACK_FILE } from "./stack-file.ts";

export interface Config {
  /** As the tree has it. */
  file: string;
  /** What a relative `config_path` starts from. */
  directory: string;
  body: Expression;
  includes: readonly Include[];
  /** The terragrunt.autoinclude.hcl beside it, which wins over it. */
  autoinclude: Config | null;
  /** Its blocks and attributes by name, merged with those of its includes. */
  value: Values;
}

const AUTOINCLUDE_FILE = "terragrunt.autoinclude.hcl";
const MAX_CHAIN = 20;
/** What a unit's file may hold, in Terragrunt 1.1 and before it. */
const SECTIONS = new Set(
  `catalog dependencies dependency download_dir engine errors exclude feature generate iam_assume_role_duration
  iam_assume_role_session_name iam_role iam_web_identity_token include inputs locals prevent_destroy remote_state
  retry_max_attempts retry_sleep_interval_sec retryable_errors skip terraform terraform_binary
  terraform_version_constraint terragrunt_version_constraint //`.split(/\s+/),
);
/** Terragrunt's own functions that read no file, and whose values are not worked out. */
const NOT_WORKED_OUT =
  /^(get_(aws_\w+|platform|terraform_\w+|terragrunt_source_cli_flag|default_retryable_errors)|constraint_check|deep_merge)$/;
const REMEDY = "Check the braces, quotes and commas here and just above. `terragrunt hcl validate` gives the details.";

/** Evaluates `site.file`. Undefined when it cannot be, which the trail then says. */
export function loadConfig(site: Site, written?: Expression): Config | undefined {
  const writer = site.world.disk.writerOf(site.file);
  if (writer?.values) {
    site.trail.absorb(writer.trail);
    return configOf(site.file, site.directory, NULL, writer.values);
  }
  if (posix.basename(site.file) !== STACK_FILE) return openDocument(site, written)?.config();
  const stack = readStackFile(site);
  if (stack === undefined) return undefined;
  const value = object(Object.entries({ local: stack.locals, unit: ANYTHING, stack: ANYTHING }));
  return configOf(site.world.disk.real(site.file), site.directory, NULL, value);
}

/** A configuration with the files that are merged into it, the one that wins first. */
export function layersOf(config: Config): Config[] {
  const above = config.autoinclude === null ? [] : layersOf(config.autoinclude);
  return [...above, config, ...config.includes.flatMap(({ configs }) => configs)];
}

function configOf(file: string, directory: string, body: Expression, value: Values): Config {
  return { file, directory, body, includes: [], autoinclude: null, value };
}

export function openDocument(site: Site, written?: Expression): Document | undefined {
  const { trail, world } = site;
  const file = world.disk.real(site.file);
  if (site.chain.includes(site.file) || site.chain.length >= MAX_CHAIN) {
    const chain = [...site.chain, site.file].map((path) => code(world.disk.real(path))).join(" → ");
    const summary = `Terragrunt files read each other in a circle, or more than ${MAX_CHAIN} deep: ${chain}.`;
    trail.problems.add({ summary, remedy: "Move what they share into a file that reads none of them.", file });
    trail.giveUp("its files read each other in a circle");
    return undefined;
  }
  const body = written ?? parseConfig(site, file);
  return body && new Document({ ...site, chain: [...site.chain, site.file] }, body);
}

/** With a fault, whatever could be made out. `file` is a path of the tree. */
export function parseConfig({ trail, world }: Site, file: string): Expression | undefined {
  const parsed = world.contents.parsed(file);
  if (parsed === undefined) {
    trail.giveUp("its configuration is too large to follow");
    return undefined;
  }
  if (parsed.fault !== null) {
    const remedy = parsed.fault.remedy.includes("tofu validate") ? REMEDY : parsed.fault.remedy;
    trail.problems.add({ ...parsed.fault, remedy, file: parsed.path });
    trail.failed = true;
  }
  return file.endsWith(".json") ? withBlocks(parsed.body) : parsed.body;
}

/** One file, as evaluated for one unit. */
export class Document implements Host {
  readonly budget: Budget;
  readonly checkout: string;
  readonly decoded: Map<string, Values>;
  readonly body: Expression;
  readonly #evaluator: Evaluator;
  readonly #locals: Map<string, Expression>;
  /** Holds ANYTHING while a value is being worked out, which ends cycles. */
  readonly #known = new Map<string, Values>();
  #site: Site;
  #includes: Include[] = [];

  constructor(site: Site, body: Expression) {
    this.#site = site;
    this.body = body;
    this.budget = site.trail.budget;
    this.checkout = site.world.checkout;
    this.decoded = site.world.decoded;
    this.#evaluator = new Evaluator(this);
    this.#locals = new Map(members(body).flatMap(([type, block]) => (type === "locals" ? members(block) : [])));
  }

  config(): Config {
    const { file, directory, world } = this.#site;
    this.#includes = includesOf(this.#site, this.body, this.#evaluator);
    if (this.#includes.length > 0) {
      const parents = new Map(this.#includes.map(({ label, directories }) => [label, directories]));
      this.#site = { ...this.#site, parents };
    }
    const locals = this.name("local");
    const own = this.sections(this.body);
    const autoinclude = this.#autoinclude();
    const patched = autoinclude === null ? own : overlay(own, autoinclude.value, false);
    const value = merge([inherit(this.#includes, patched), map([["locals", locals]])]);
    return { file: world.disk.real(file), directory, body: this.body, includes: this.#includes, autoinclude, value };
  }

  evaluate(expression: Expression, bound?: Bindings): Values {
    return this.#evaluator.attribute(expression, bound);
  }

  /** The blocks and attributes of a unit's configuration, but for `locals` and `include`. */
  sections(body: Expression, bound?: Bindings): Values {
    const { trail, world, file } = this.#site;
    const entries: [Expression, Expression][] = [];
    for (const [type, content] of members(body)) {
      if (type !== "locals" && type !== "include") entries.push([literal(type), content]);
      if (!SECTIONS.has(type) && !file.endsWith(VALUES_FILE))
        trail.giveUp(`${code(world.disk.real(file))} has ${code(type)}, which Planlock does not know`);
    }
    return this.evaluate({ kind: "object", entries }, bound);
  }

  /** Terragrunt merges it into every file that it reads from that directory. */
  #autoinclude(): Config | null {
    const site = this.#site;
    const { disk } = site.world;
    if (site.chain.some((file) => file.endsWith(AUTOINCLUDE_FILE) || file.endsWith(VALUES_FILE))) return null;
    const beside = posix.dirname(site.file);
    const mount = disk.mounts.get(beside);
    if (mount?.autoinclude) {
      site.trail.absorb(mount.trail);
      return configOf(mount.autoinclude.file, site.directory, mount.autoinclude.body, mount.autoinclude.value);
    }
    const file = beside === "." ? AUTOINCLUDE_FILE : `${beside}/${AUTOINCLUDE_FILE}`;
    if (disk.kind(file) !== "file") return null;
    site.trail.read(disk.real(file), "read");
    return loadConfig({ ...site, file }) ?? null;
  }

  reference({ target, key }: Step): Values | undefined {
    return target.kind === "name" && target.name === "local" && key.kind === "text"
      ? this.#local(key.value)
      : undefined;
  }

  #local(name: string): Values {
    const expression = this.#locals.get(name);
    return expression === undefined ? FAILS : this.#once(`local.${name}`, () => this.#evaluator.attribute(expression));
  }

  name(name: string): Values {
    switch (name) {
      case "local":
        this.budget.allow(this.#locals.size);
        return object([...this.#locals.keys()].map((key) => [key, this.#local(key)]));
      case "include": {
        const exposed = new Map(this.#includes.map(({ label, value }) => [label, value]));
        return (exposed.size === 1 ? exposed.get("") : undefined) ?? map(exposed);
      }
      case "values": {
        const values = this.#once(name, () => this.#values());
        this.#site.trail.lackedValues ||= values.length === 0 && !this.#evaluator.guarded;
        return values;
      }
      default:
        // Outputs, and feature flags, which the environment can set.
        return ANYTHING;
    }
  }

  call(name: string, args: readonly Values[], line: number | undefined): Values | undefined {
    const site = this.#site;
    const caller = { guarded: this.#evaluator.guarded, line };
    if (name === "get_env") return this.#environment(args);
    if (name === "run_cmd") return runCommand(site, args);
    if (name === "read_terragrunt_config") return readConfigs(site, args, caller);
    if (!NOT_WORKED_OUT.test(name))
      return locationOf(site, name, args, caller) ?? readWith(site, this.#evaluator, name, args);
    for (const values of args) this.mention(values);
    return ANYTHING;
  }

  unknownFunction(name: string): void {
    const { trail, world, file } = this.#site;
    trail.giveUp(`${code(world.disk.real(file))} calls ${code(`${name}()`)}, which Planlock does not know`);
  }

  /** Unknown, so that a wrong guess of a failure plans more and not less. */
  failure(): Values {
    this.#site.trail.failed = true;
    return ANYTHING;
  }

  mention(values: Values): void {
    this.#site.trail.mention(values);
  }

  workingDirectory(): string {
    this.#site.trail.usedUnit = true;
    return this.#site.unit;
  }

  #environment([names, fallback = FAILS]: readonly Values[]): Values {
    const name = exactly(names) ?? "";
    this.#site.trail.variables.add(name);
    const value = this.#site.world.environment.get(name);
    return value === undefined ? union([ANYTHING, fallback]) : [value];
  }

  #once(key: string, compute: () => Values): Values {
    const known = this.#known.get(key);
    if (known !== undefined) return known;
    this.#known.set(key, ANYTHING);
    const values = compute();
    this.#known.set(key, values);
    return values;
  }

  #values(): Values {
    const { world, trail, file } = this.#site;
    const path = posix.join(posix.dirname(file), VALUES_FILE);
    if (world.disk.kind(path) !== "file") return FAILS;
    trail.read(world.disk.real(path), "read");
    return loadConfig({ ...this.#site, file: path })?.value ?? ANYTHING;
  }
}
