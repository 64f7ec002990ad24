import { posix } from "node:path";
import { code } from "../../../domain/text/text.ts";
import type { Budget } from "../../hcl/budget.ts";
import { type Bindings, Evaluator, type Host, type Step } from "../../hcl/evaluator.ts";
import { type Expression, literal, members } from "../../hcl/expression.ts";
import { merge } from "../../hcl/functions/merge.ts";
import { ANYTHING, exactly, FAILS, map, object, union, type Values } from "../../hcl/values.ts";
import { AUTOINCLUDE_FILE, VALUES_FILE } from "../file-names.ts";
import { runCommand } from "./commands.ts";
import { type Config, configOf, type Include } from "./config.ts";
import type { FileContext } from "./context.ts";
import { readWith } from "./file-functions.ts";
import { includesOf, inherit, overlay, readConfigs } from "./includes.ts";
import { withBlocks } from "./json-form.ts";
import { locationOf } from "./locations.ts";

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

export function openDocument(context: FileContext, written?: Expression): Document | undefined {
  const { findings, tree } = context;
  const file = tree.disk.real(context.file);
  if (context.chain.includes(context.file) || context.chain.length >= MAX_CHAIN) {
    const chain = [...context.chain, context.file].map((path) => code(tree.disk.real(path))).join(" → ");
    const summary = `Terragrunt files read each other in a circle, or more than ${MAX_CHAIN} deep: ${chain}.`;
    findings.problems.add({ summary, remedy: "Move what they share into a file that reads none of them.", file });
    findings.giveUp("its files read each other in a circle");
    return undefined;
  }
  const body = written ?? parseConfig(context, file);
  return body && new Document({ ...context, chain: [...context.chain, context.file] }, body);
}

/** With a fault, whatever could be made out. `file` is a path of the tree. */
export function parseConfig({ findings, tree }: FileContext, file: string): Expression | undefined {
  const parsed = tree.contents.parsed(file);
  if (parsed === undefined) {
    findings.giveUp("its configuration is too large to follow");
    return undefined;
  }
  if (parsed.fault !== null) {
    const remedy = parsed.fault.remedy.includes("tofu validate") ? REMEDY : parsed.fault.remedy;
    findings.fail({ ...parsed.fault, remedy, file: parsed.path });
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
  #context: FileContext;
  #includes: Include[] = [];

  constructor(context: FileContext, body: Expression) {
    this.#context = context;
    this.body = body;
    this.budget = context.findings.budget;
    this.checkout = context.tree.checkout;
    this.decoded = context.tree.decoded;
    this.#evaluator = new Evaluator(this);
    this.#locals = new Map(members(body).flatMap(([type, block]) => (type === "locals" ? members(block) : [])));
  }

  config(): Config {
    const { file, directory, tree } = this.#context;
    this.#includes = includesOf(this.#context, this.body, this.#evaluator);
    if (this.#includes.length > 0) {
      const parents = new Map(this.#includes.map(({ label, directories }) => [label, directories]));
      this.#context = { ...this.#context, parents };
    }
    const locals = this.name("local");
    const own = this.sections(this.body);
    const autoinclude = this.#autoinclude();
    const patched = autoinclude === null ? own : overlay(own, autoinclude.value, false);
    const value = merge([inherit(this.#includes, patched), map([["locals", locals]])]);
    return { file: tree.disk.real(file), directory, body: this.body, includes: this.#includes, autoinclude, value };
  }

  evaluate(expression: Expression, bound?: Bindings): Values {
    return this.#evaluator.attribute(expression, bound);
  }

  /** The blocks and attributes of a unit's configuration, but for `locals` and `include`. */
  sections(body: Expression, bound?: Bindings): Values {
    const { findings, tree, file } = this.#context;
    const entries: [Expression, Expression][] = [];
    for (const [type, content] of members(body)) {
      if (type !== "locals" && type !== "include") entries.push([literal(type), content]);
      if (!SECTIONS.has(type) && !file.endsWith(VALUES_FILE))
        findings.giveUp(`${code(tree.disk.real(file))} has ${code(type)}, which Planlock does not know`);
    }
    return this.evaluate({ kind: "object", entries }, bound);
  }

  /** Terragrunt merges it into every file that it reads from that directory. */
  #autoinclude(): Config | null {
    const context = this.#context;
    const { disk } = context.tree;
    if (context.chain.some((file) => file.endsWith(AUTOINCLUDE_FILE) || file.endsWith(VALUES_FILE))) return null;
    const beside = posix.dirname(context.file);
    const mount = disk.mounts.get(beside);
    if (mount?.autoinclude) {
      context.findings.addAll(mount.findings);
      return configOf(mount.autoinclude.file, context.directory, mount.autoinclude.body, mount.autoinclude.value);
    }
    const file = beside === "." ? AUTOINCLUDE_FILE : `${beside}/${AUTOINCLUDE_FILE}`;
    if (disk.kind(file) !== "file") return null;
    context.findings.read(disk.real(file), "read");
    return context.tree.loadConfig({ ...context, file }) ?? null;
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
        this.#context.findings.lackedValues ||= values.length === 0 && !this.#evaluator.guarded;
        return values;
      }
      default:
        // Outputs, and feature flags, which the environment can set.
        return ANYTHING;
    }
  }

  call(name: string, args: readonly Values[], line: number | undefined): Values | undefined {
    const context = this.#context;
    const caller = { guarded: this.#evaluator.guarded, line };
    if (name === "get_env") return this.#environment(args);
    if (name === "run_cmd") return runCommand(context, args);
    if (name === "read_terragrunt_config") return readConfigs(context, args, caller);
    if (!NOT_WORKED_OUT.test(name))
      return locationOf(context, name, args, caller) ?? readWith(context, this.#evaluator, name, args);
    for (const values of args) this.mention(values);
    return ANYTHING;
  }

  unknownFunction(name: string): void {
    const { findings, tree, file } = this.#context;
    findings.giveUp(`${code(tree.disk.real(file))} calls ${code(`${name}()`)}, which Planlock does not know`);
  }

  /** Unknown, so that a wrong guess of a failure plans more and not less. */
  failure(): Values {
    this.#context.findings.failed = true;
    return ANYTHING;
  }

  mention(values: Values): void {
    this.#context.findings.mention(values);
  }

  workingDirectory(): string {
    this.#context.findings.usedUnit = true;
    return this.#context.unit;
  }

  #environment([names, fallback = FAILS]: readonly Values[]): Values {
    const name = exactly(names) ?? "";
    this.#context.findings.variables.add(name);
    const value = this.#context.tree.environment.get(name);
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
    const { tree, findings, file } = this.#context;
    const path = posix.join(posix.dirname(file), VALUES_FILE);
    if (tree.disk.kind(path) !== "file") return FAILS;
    findings.read(tree.disk.real(path), "read");
    return tree.loadConfig({ ...this.#context, file: path })?.value ?? ANYTHING;
  }
}
