import { code } from "../../domain/text/text.ts";
import type { Budget } from "../hcl/budget.ts";
import { type Bindings, Evaluator, type Host, type Step } from "../hcl/evaluator.ts";
import { type Expression, isBlock } from "../hcl/expression.ts";
import { parseTemplate } from "../hcl/parser.ts";
import { convert } from "../hcl/types.ts";
import {
  ANYTHING,
  elementsOf,
  FAILS,
  HERE,
  isAnything,
  keysOf,
  LISTED,
  object,
  strings,
  union,
  UNKNOWN,
  type Values,
} from "../hcl/values.ts";
import { absolute, relative } from "../inputs/disk.ts";
import { READS_A_FILE, WILDCARD } from "../inputs/file-functions.ts";
import { Reads } from "../inputs/reads.ts";
import { memoize } from "../memoize.ts";
import type { Body, Module } from "./module.ts";
import type { ModuleContents } from "./module-contents.ts";

const LOCAL_FILE = /^data\.local_(sensitive_)?file\./;
const ARCHIVE = /^(data\.)?archive_file\./;
/** The arguments that are known to be paths which a plan reads. Any other is a path only if its value looks like one. */
const READ_ARGUMENTS = new Map([
  ["filename", LOCAL_FILE],
  ["source_dir", ARCHIVE],
  ["source_file", ARCHIVE],
]);

/** One use of a module, with the values that it is given. Evaluating anything in it records what that reads. */
export class Scope implements Host {
  readonly module: Module;
  readonly budget: Budget;
  readonly checkout: string;
  readonly decoded: Map<string, Values>;
  readonly #contents: ModuleContents | undefined;
  readonly #given: ReadonlyMap<string, Values>;
  readonly #reads: Reads;
  readonly #workspace: string;
  readonly #evaluator: Evaluator;
  /** Holds ANYTHING while a value is being worked out, which ends cycles. */
  readonly #known = new Map<Expression, Values>();
  readonly #variable = memoize((name: string): Values => this.#converted(name));
  /** Binds `each` in a block that has `for_each`. */
  readonly #each = memoize((body: Body): Bindings => {
    const source = this.argument(body, "for_each");
    return new Map([["each", object(Object.entries({ key: keysOf(source), value: elementsOf(source) }))]]);
  });
  #rendering = 0;

  /** Without `contents`, what a file holds is unknown. */
  constructor(
    module: Module,
    given: ReadonlyMap<string, Values>,
    workspace: string,
    reads: Reads,
    contents?: ModuleContents,
  ) {
    this.#contents = contents;
    this.decoded = contents?.decoded ?? new Map<string, Values>();
    this.module = module;
    this.budget = reads.budget;
    this.checkout = module.checkout;
    this.#given = given;
    this.#workspace = workspace;
    this.#reads = reads;
    this.#evaluator = new Evaluator(this);
  }

  /** For evaluating a module by itself, where it does not matter what that reads. */
  static standalone(module: Module, given: ReadonlyMap<string, Values> = new Map(), workspace = "default"): Scope {
    return new Scope(module, given, workspace, new Reads(module.directory));
  }

  /** Evaluates all but the module calls. A local is not read for being a path, only where it is used as one. */
  explore(): void {
    const { locals, variables, resources, others, unknown } = this.module;
    this.#reads.unknown ??= unknown;
    for (const name of locals.keys()) this.argument(locals, name);
    for (const body of variables.values()) this.argument(body, "validation");
    for (const [address, body] of resources) {
      for (const [name, expression] of body) {
        const wanted = this.#known.has(expression);
        const values = this.argument(body, name);
        this.#reads.mention(values, true);
        if (values.includes(UNKNOWN) && READ_ARGUMENTS.get(name)?.test(address)) {
          this.#reads.unknown ??= `${code(this.module.directory)} gives ${code(address)} a ${code(name)} that cannot be known`;
        }
        // Few arguments are ever referred to, and a large file has many.
        if (!wanted) this.#known.delete(expression);
      }
    }
    for (const other of others) this.mention(this.evaluate(other));
  }

  /** An attribute that fails to evaluate is unknown, so that it does not look unset. */
  attribute(body: Body, name: string): Values {
    const values = this.argument(body, name);
    return values.length === 0 ? ANYTHING : values;
  }

  /** An argument that fails to evaluate has no value, and so reads nothing: `count = 0` often guards a null path. */
  argument(body: Body, name: string): Values {
    const expression = body.get(name);
    if (expression === undefined) return ANYTHING;
    // The parser shares one node among all uses of a text or a name, so such a node cannot be a cache key.
    const word = expression.kind === "text" || expression.kind === "name";
    const known = word ? undefined : this.#known.get(expression);
    if (known !== undefined) return known;
    if (!word) this.#known.set(expression, ANYTHING);
    const repeats = name !== "for_each" && body !== this.module.locals && body.has("for_each");
    const values = this.#evaluator.attribute(expression, repeats ? this.#each(body) : undefined);
    if (!word) this.#known.set(expression, values);
    return values;
  }

  evaluate(expression: Expression): Values {
    const values = this.#evaluator.attribute(expression);
    return values.length === 0 ? ANYTHING : values;
  }

  name(name: string): Values {
    if (name === "terraform" || name === "tofu") {
      return object(Object.entries({ workspace: [this.#workspace], env: [this.#workspace], applying: ANYTHING }));
    }
    if (name !== "path") return ANYTHING;
    const { stack } = this.#reads;
    const module = HERE + relative(stack, this.module.directory);
    return object(Object.entries({ module: [module], root: [`${HERE}.`], cwd: [absolute(stack)] }));
  }

  /** A variable, a local, or an argument that a resource was given, such as an archive's `output_path`. */
  reference({ target, key }: Step): Values | undefined {
    if (key.kind !== "text") return undefined;
    const name = key.value;
    if (target.kind === "name" && target.name === "local") return this.argument(this.module.locals, name);
    if (target.kind === "name" && target.name === "var") return this.#variable(name);
    const { resources } = this.module;
    const [whole, indexed] = [addressOf(target), target.kind === "step" ? addressOf(target.target) : UNKNOWN];
    const repeats = resources.get(indexed)?.has("count") || resources.get(indexed)?.has("for_each");
    const address = repeats && !resources.has(whole) ? indexed : whole;
    const body = resources.get(address);
    if (body === undefined) return undefined;
    // A resource may write the file first.
    if (name === "content" && LOCAL_FILE.test(address))
      return union([this.#contents?.read(this.argument(body, "filename")) ?? FAILS, ANYTHING]);
    const written = body.get(name);
    if (written === undefined || isBlock(written)) return undefined;
    // A provider converts an argument to its own type, and fills in a null.
    const values = this.attribute(body, name);
    return values.every((value) => typeof value === "string" && !/^([-+.\d]+|true|false)$/.test(value))
      ? values
      : ANYTHING;
  }

  call(name: string, [first = ANYTHING, second = ANYTHING]: readonly Values[]): Values | undefined {
    if (name === "fileset") {
      this.#reads.fileset(first, second, this.module.directory);
      const listed = this.#contents?.list(first, second);
      if (listed !== undefined) return listed;
      const found = strings(second).map((pattern) =>
        WILDCARD.test(pattern)
          ? pattern.slice(0, pattern.search(WILDCARD)) + LISTED + (/\.\w+$/.exec(pattern)?.[0] ?? "")
          : pattern,
      );
      return [{ entries: found.map((path) => [path, [path]]), sequence: true }];
    }
    if (!READS_A_FILE.test(name)) return undefined;
    this.#reads.file(first, name, this.module.directory);
    this.mention(second);
    if (name === "templatefile") return this.#contents?.read(first, (text) => this.#render(text, second)) ?? ANYTHING;
    return (name === "file" ? this.#contents?.read(first) : undefined) ?? ANYTHING;
  }

  undecoded(texts: Values): void {
    this.#reads.undecoded(texts);
  }

  unknownFunction(name: string): void {
    this.#reads.unknown ??= `${code(this.module.directory)} calls ${code(`${name}()`)}, which Planlock does not know`;
  }

  failure(): Values {
    return FAILS;
  }

  mention(values: Values): void {
    // The variables of a template are mentioned before it is rendered, and its own text is a document.
    if (this.#rendering === 0) this.#reads.mention(values);
  }

  workingDirectory(): string {
    return this.#reads.stack;
  }

  #render(text: string, variables: Values): Values {
    this.budget.spend(text.length / 16);
    const template = parseTemplate(text);
    if (template === undefined) return ANYTHING;
    this.#rendering += 1;
    const values = this.#evaluator.template(template, variables);
    this.#rendering -= 1;
    return values.length === 0 ? ANYTHING : values;
  }

  #converted(name: string): Values {
    const declared = this.module.variables.get(name);
    const fallback = declared?.has("default") ? this.attribute(declared, "default") : ANYTHING;
    const given = this.#given.get(name) ?? fallback;
    const nullable = declared?.has("nullable") ? this.attribute(declared, "nullable") : [true];
    const kept = nullable.every((flag) => flag === false) ? given.filter((value) => value !== null) : given;
    const defaults =
      given.some((value) => value === null || isAnything(value)) && nullable.some((flag) => flag !== true);
    const values = defaults ? union([kept, fallback]) : given;
    const type = declared?.get("type");
    if (type === undefined || values.length === 0) return values;
    const converted = convert(values, type, { budget: this.budget, mayFail: () => undefined });
    return converted.length === 0 ? union([values, ANYTHING]) : converted;
  }
}

/** An address has at most three parts, as `data.type.name` has. */
function addressOf(expression: Expression, room = 3): string {
  if (expression.kind === "name") return expression.name;
  return room > 1 && expression.kind === "step" && expression.key.kind === "text"
    ? `${addressOf(expression.target, room - 1)}.${expression.key.value}`
    : UNKNOWN;
}
