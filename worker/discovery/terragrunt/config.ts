import { posix } from "node:path";
import { code } from "../../../src/core/text.ts";
import type { Budget } from "../hcl/budget.ts";
import { Evaluator, type Host, type Step } from "../hcl/evaluator.ts";
import { type Expression, literal, members } from "../hcl/expression.ts";
import { merge } from "../hcl/functions/merge.ts";
import { ANYTHING, exactly, FAILS, map, object, union, type Values } from "../values.ts";
import { runCommand } from "./commands.ts";
import { readWith } from "./file-functions.ts";
import { type Include, includesOf, inherit, readConfigs } from "./includes.ts";
import { withBlocks } from "./json-form.ts";
import { locationOf } from "./locations.ts";
import type { Site } from "./site.ts";

export interface Config {
  /** As the tree has it. */
  file: string;
  /** What a relative `config_path` starts from. */
  directory: string;
  body: Expression;
  includes: readonly Include[];
  /** Its blocks and attributes by name, merged with those of its includes. */
  value: Values;
}

const MAX_CHAIN = 20;
/** Terragrunt's own functions that read no file, and whose values are not worked out. */
const NOT_WORKED_OUT =
  /^(get_(aws_\w+|platform|terraform_\w+|terragrunt_source_cli_flag|default_retryable_errors)|constraint_check|deep_merge)$/;
const REMEDY = "Check the braces, quotes and commas here and just above. `terragrunt hcl validate` gives the details.";

/** Evaluates `site.file`. Undefined when it cannot be, which the trail then says. */
export function loadConfig(site: Site, written?: Expression): Config | undefined {
  const { trail, world } = site;
  const file = world.disk.real(site.file);
  if (site.chain.includes(site.file) || site.chain.length >= MAX_CHAIN) {
    const chain = [...site.chain, site.file].map((path) => code(world.disk.real(path))).join(" → ");
    const summary = `Terragrunt files read each other in a circle, or more than ${MAX_CHAIN} deep: ${chain}.`;
    trail.problems.add({ summary, remedy: "Move what they share into a file that reads none of them.", file });
    trail.giveUp("its files read each other in a circle");
    return undefined;
  }
  const parsed = written === undefined ? world.contents.parsed(file) : { body: written, fault: null, path: file };
  if (parsed === undefined) {
    trail.giveUp("its configuration is too large to follow");
    return undefined;
  }
  if (parsed.fault !== null) {
    const remedy = parsed.fault.remedy.includes("tofu validate") ? REMEDY : parsed.fault.remedy;
    trail.problems.add({ ...parsed.fault, remedy, file: parsed.path });
    trail.failed = true;
  }
  return new Document(
    { ...site, chain: [...site.chain, site.file] },
    file.endsWith(".json") ? withBlocks(parsed.body) : parsed.body,
  ).evaluate();
}

/** One file, as evaluated for one unit. */
class Document implements Host {
  readonly budget: Budget;
  readonly checkout: string;
  readonly decoded: Map<string, Values>;
  readonly #body: Expression;
  readonly #evaluator: Evaluator;
  readonly #locals: Map<string, Expression>;
  /** Holds ANYTHING while a value is being worked out, which ends cycles. */
  readonly #known = new Map<string, Values>();
  #site: Site;
  #includes: Include[] = [];

  constructor(site: Site, body: Expression) {
    this.#site = site;
    this.#body = body;
    this.budget = site.trail.budget;
    this.checkout = site.world.checkout;
    this.decoded = site.world.decoded;
    this.#evaluator = new Evaluator(this);
    this.#locals = new Map(members(body).flatMap(([type, block]) => (type === "locals" ? members(block) : [])));
  }

  evaluate(): Config {
    const { file, directory, world } = this.#site;
    this.#includes = includesOf(this.#site, this.#body, this.#evaluator);
    if (this.#includes.length > 0) {
      const parents = new Map(this.#includes.map(({ label, directories }) => [label, directories]));
      this.#site = { ...this.#site, parents };
    }
    const locals = this.name("local");
    const entries = members(this.#body)
      .filter(([type]) => type !== "locals" && type !== "include")
      .map(([type, content]): [Expression, Expression] => [literal(type), content]);
    const own = this.#evaluator.attribute({ kind: "object", entries });
    const value = merge([inherit(this.#includes, own), map([["locals", locals]])]);
    return { file: world.disk.real(file), directory, body: this.#body, includes: this.#includes, value };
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
    const directory = posix.dirname(file);
    const generated = world.disk.mounts.get(directory)?.values ?? null;
    if (generated !== null) return generated;
    const path = posix.join(directory, "terragrunt.values.hcl");
    if (world.disk.kind(path) !== "file") return FAILS;
    trail.read(world.disk.real(path), "read");
    return loadConfig({ ...this.#site, file: path })?.value ?? ANYTHING;
  }
}
