import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { at, isAnything, isCollection, isKnown, plain, ROOT, type Values } from "../../../src/discovery/hcl/values.ts";
import { Reads } from "../../../src/discovery/inputs/reads.ts";
import { Scope } from "../../../src/discovery/modules/scope.ts";
import { buildUnitIndex } from "../../../src/discovery/terragrunt/unit-index.ts";
import { checkOut, codebaseOf } from "./checkout.ts";
import { randomExpressions } from "./random-expressions.ts";

/** For a longer run, or to repeat a failure: `SEED=2,3,4 npm test -- test/discovery/hcl/oracle.test.ts`. */
const SEEDS = (process.env.SEED ?? "1").split(",").map(Number);
/** What `render` prints where Terragrunt itself has no value, as for `toset(null)`. */
const NO_VALUE = "";
const COUNT = 2000;

/** A number keeps the digits that the tool printed. */
function parseResult(json: string): unknown {
  const tagged = json.replace(/"(?:[^"\\]|\\.)*"|-?\d[\d.e+-]*/g, (token) =>
    token[0] === '"' ? token : `{"#":"${token}"}`,
  );
  return JSON.parse(tagged, (_, value) => (value?.["#"] === undefined ? value : new Digits(value["#"])));
}

class Digits {
  text: string;
  constructor(text: string) {
    this.text = text;
  }
}

function fits(marked: string, text: string, root: string): boolean {
  const pieces = plain(marked)
    .replaceAll(ROOT, root)
    .split(/[\uE000\uE001]/);
  return new RegExp(
    `^${pieces.map((piece) => piece.replace(/[^\w]/gu, (c) => `\\u{${c.codePointAt(0)!.toString(16)}}`)).join(".*")}$`,
    "su",
  ).test(text);
}

/** Whether the tool's value is one of those that we say it may be. */
function covers(values: Values, real: unknown, root: string): boolean {
  return values.some((value) => {
    if (isAnything(value)) return true;
    if (typeof value === "string") return typeof real === "string" && fits(value, real, root);
    if (typeof value === "bigint" || typeof value === "number")
      return real instanceof Digits && real.text === String(value);
    if (value === null || typeof value === "boolean") return real === value;
    if (!isCollection(value)) return real instanceof Digits;
    if (typeof real !== "object" || real === null || real instanceof Digits) return false;
    const members = Object.entries(real);
    if (Array.isArray(real) ? value.shape === "map" : value.sequence || (value.shape ?? "map") !== "map") return false;
    if (value.shape !== undefined && members.length !== value.entries.length) return false;
    return members.every(([name, member], index) =>
      value.shape !== undefined && Array.isArray(real)
        ? covers(value.entries[index]![1], member, root)
        : value.entries.some(
            ([key, item]) => (Array.isArray(real) || fits(key, name, root)) && covers(item, member, root),
          ),
    );
  });
}

function isWhollyKnown(values: Values): boolean {
  return (
    isKnown(values) &&
    values.every((value) => !isCollection(value) || value.entries.every(([, item]) => isWhollyKnown(item)))
  );
}

/** Our value is that of `try([EXPRESSION], "fails")`, so a failure must be foreseen too. */
function judge(seed: number, expressions: string[], ours: Values[], theirs: string[], root: string): void {
  const real = theirs.map((json) => (json === "fails" || json === NO_VALUE ? json : parseResult(json)));
  const wrong = expressions.flatMap((expression, index) => {
    if (real[index] === NO_VALUE || covers(ours[index]!, real[index], root)) return [];
    const said = JSON.stringify(ours[index], (_, value) => (typeof value === "bigint" ? `${value}n` : value));
    return `${expression}\n  the tool: ${theirs[index]}\n  we: ${said.slice(0, 400)}`;
  });
  expect(
    wrong
      .toSorted((a, b) => a.length - b.length)
      .slice(0, 12)
      .join("\n"),
    `${wrong.length} differ with SEED=${seed}`,
  ).toBe("");
  const valid = ours.filter((_, index) => real[index] !== "fails" && real[index] !== NO_VALUE);
  const compared = real.filter((value) => value !== NO_VALUE).length;
  const unknown = valid.filter((values) => !isWhollyKnown(values)).length;
  console.info(`SEED=${seed}: ${compared} compared, ${valid.length} valid, ${unknown} of those not wholly known`);
  expect(valid.length / COUNT, `valid with SEED=${seed}`).toBeGreaterThan(0.5);
  expect(1 - unknown / valid.length, `known with SEED=${seed}`).toBeGreaterThan(0.7);
}

const listed = (expressions: string[], wrapper: string): string =>
  `[\n${expressions.map((expression) => `try(${wrapper}([${expression}]), "fails")`).join(",\n")}\n]`;

const VARIABLES = Object.entries({
  text: ["string", "12"],
  number: ["number", '"2.50"'],
  bool: ["bool", '"true"'],
  names: ["set(string)", '["b", 1, "a", "b"]'],
  numbers: ["list(number)", '["3", 1]'],
  mixed: ["list(any)", '[1, "a"]'],
  none: ["list(string)", "[]"],
  pair: ["tuple([string, number])", '[true, "1"]'],
  tags: ["map(string)", "{ a = 1, prod = true }"],
  sizes: ["map(number)", '{ a = "1" }'],
  nothing: ["string", "null"],
  site: [
    'object({ a = string, b = optional(number, "4"), prod = optional(object({ a = optional(string, 5) }), {}), c = optional(bool) })',
    "{ a = 1, b = null, extra = 2 }",
  ],
})
  .map(([name, [type, value]]) => `variable "${name}" {\n  type = ${type}\n  default = ${value}\n}\n`)
  .join("");

const CONSOLES = SEEDS.flatMap((seed) => [["tofu", seed] as const, ["terraform", seed] as const]);

test.each(CONSOLES)("random expressions are what `%s console` makes of them, seed %i", async (binary, seed) => {
  const expressions = randomExpressions(seed + (binary === "tofu" ? 0 : 1e6), COUNT, {
    text: [
      "var.text",
      "var.nothing",
      "path.module",
      "path.cwd",
      "abspath(path.root)",
      "dirname(dirname(path.cwd))",
      "terraform.workspace",
      "var.secret",
    ],
    number: ["var.number", "var.site.b", "length(var.secret)"],
    bool: ["var.bool", 'var.secret == "a"'],
    list: [
      "var.names",
      "var.numbers",
      "var.mixed",
      "var.none",
      "var.pair",
      'split("-", var.secret)',
      '[var.secret, "a"]',
    ],
    map: ["var.tags", "var.sizes", "var.site", "{ (var.secret) = 1, a = 2 }"],
  });
  // One of the two reads the file as a Windows editor saves it, which changes the value of a heredoc.
  const saved = (text: string): string => (binary === "tofu" ? text : `\uFEFF${text.replaceAll("\n", "\r\n")}`);
  const files = (wrapper: string) => ({
    "live/prod/main.tf": saved(
      `${VARIABLES}variable "secret" {}\nlocals {\nall = ${listed(expressions, wrapper)}\n}\n`,
    ),
  });
  const root = await checkOut(files("jsonencode"));
  const { stdout } = await execa(binary, ["console"], {
    cwd: join(root, "live/prod"),
    input: "base64encode(jsonencode(local.all))",
    env: { TF_VAR_secret: "a-b", PWD: join(root, "live/prod") },
  });
  const theirs = JSON.parse(Buffer.from(stdout.trim().split("\n").at(-1)!.slice(1, -1), "base64").toString());

  const module = await (await codebaseOf(files(""))).module("live/prod", "tofu");
  expect(module.problems).toEqual([]);
  const all = new Scope(module, new Map(), "default", new Reads("live/prod")).attribute(module.locals, "all");
  judge(
    seed,
    expressions,
    expressions.map((_, index) => at(all, String(index))),
    theirs,
    root,
  );
});

test.each(SEEDS)("random expressions are what `terragrunt render` makes of them, seed %i", async (seed) => {
  const expressions = randomExpressions(seed + 2e6, COUNT, {
    text: [
      "get_repo_root()",
      "get_terragrunt_dir()",
      "path_relative_to_include()",
      "get_path_to_repo_root()",
      'find_in_parent_folders("root.hcl")',
      "local.name",
      'get_env("HCL_SECRET")',
    ],
    number: ["include.root.locals.size"],
    bool: ['fileexists("terragrunt.hcl")', 'get_env("HCL_SECRET") == "a"'],
    list: ["local.names", 'fileset(get_repo_root(), "**/*.hcl")', 'split("/", get_terragrunt_dir())'],
    map: ["include.root.locals", '{ (get_env("HCL_SECRET")) = 1, a = 2 }'],
  });
  const files = (wrapper: string) => ({
    "live/root.hcl": 'locals {\nsize = 3\na = "x"\n}\n',
    "live/prod/app/terragrunt.hcl": `include "root" {\npath = "../../root.hcl"\nexpose = true\n}
      locals {\nname = basename(get_repo_root())\nnames = split("-", local.name)\n}
      inputs = { all = ${listed(expressions, wrapper)} }\n`,
  });
  const root = await checkOut(files("jsonencode"));
  const cwd = join(root, "live/prod/app");
  const { stdout } = await execa("terragrunt", ["render", "--json"], { cwd, env: { HCL_SECRET: "a-b", PWD: cwd } });

  const { context, value } = (await buildUnitIndex(await codebaseOf(files("")))).units.get("live/prod/app")!;
  expect([...context.findings.problems]).toEqual([]);
  judge(
    seed,
    expressions,
    expressions.map((_, index) => at(value, "inputs", "all", String(index))),
    JSON.parse(stdout).inputs.all,
    root,
  );
});

test.each(["tofu", "terraform"])("every function that %s lists is known", async (binary) => {
  const { stdout } = await execa(binary, ["metadata", "functions", "-json"]);
  const listedNames = Object.keys(JSON.parse(stdout.slice(stdout.indexOf("{"))).function_signatures);
  const names = [...listedNames, "from_the_future"];
  const files = Object.fromEntries(
    names.map((name, index) => [`d${index}/main.tf`, `locals {\na = ${name}("a", "b")\n}`]),
  );
  const codebase = await codebaseOf(files);
  const unknown: string[] = [];
  for (const [index, name] of names.entries()) {
    const reads = new Reads(`d${index}`);
    new Scope(await codebase.module(`d${index}`, "tofu"), new Map(), "default", reads).explore();
    if (reads.unknown !== null) unknown.push(name);
  }
  expect(listedNames.length).toBeGreaterThan(100);
  expect(unknown).toEqual(["from_the_future"]);
});
