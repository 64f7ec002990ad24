import { execa } from "execa";
import { describe, expect, test } from "vitest";
import { parseFile } from "../../../src/discovery/hcl/parser.ts";
import { exactly } from "../../../src/discovery/hcl/values.ts";
import { Reads } from "../../../src/discovery/inputs/reads.ts";
import { Scope } from "../../../src/discovery/modules/scope.ts";
import { affected, answer, backend, refused, resource } from "../change.ts";
import { PINNED } from "../terragrunt/units.ts";
import { checkOut, codebaseOf } from "./checkout.ts";

const SYNTAX = [
  "",
  "a = 1",
  "\uFEFFa = 1\r\nb {\r\n  c = [\r\n 1, # x\r\n 2]\r\n}\r\n",
  "a = <<-EOT\r\n  x\r\n  EOT\r\nb = 1\r\n",
  "a = 1\rb = 2\r",
  "# a\rb = = 2\n",
  "a = 1 b = 2\n",
  "a = 1\na = 2\n",
  "b { a = 1 }\n",
  "b {}\nb {}\n",
  'b "x" y {\n}\n',
  'b "${x}" {\n}\n',
  "b\n{\n}\n",
  "a =\n1\n",
  "a = (\n1 +\n2\n)\n",
  "a = 1 +\n2\n",
  "a = { b = 1 c = 2 }\n",
  "a = { b : 1, c = 2, }\n",
  "a = [1 2]\n",
  "a = [1,,]\n",
  "a = f(x...)\n",
  "a = f(x..., y)\n",
  "a = provider::p::f(1)\n",
  "a = b.0.1\n",
  "a = b.*.c[0]\n",
  "a = [for k, v in b : v if k]\n",
  "a = { for k in b : k => k... }\n",
  "a = { for = 1 }\n",
  "a = 'x'\n",
  'a = "x\ny"\n',
  'a = "\\q"\n',
  'a = "\\u00e9\\U0001F600 $${x} %%{y} $ %"\n',
  'a = "${\n1\n}"\n',
  'a = "%{ if x }"\n',
  'a = "%{ else }"\n',
  "a = <<EOT\nx\n",
  "a = <<EOT\nEOT\n",
  "a = <<EOT\n${1}EOT\nEOT\n",
  "a = /* x\n */ 1 // y\n",
  "/* a = 1\n",
  "é-ü = 1\n",
  "a = 1;\n",
  "a = 1e3 - -1.5E-2\n",
  "a = 0x10\n",
  "a = !!b ? c : d ? e : f\n",
  "}\n",
];

test("a file is valid where `tofu fmt` says so", async () => {
  const cwd = await checkOut(Object.fromEntries(SYNTAX.map((text, index) => [`f${index}/main.tf`, text])));
  const { stderr } = await execa("tofu", ["fmt", "-recursive", "-write=false", "-no-color"], { cwd, reject: false });
  const ours = SYNTAX.filter((text) => parseFile(Buffer.from(text), "native").fault !== null);
  expect(ours).toEqual(SYNTAX.filter((_, index) => stderr.includes(`f${index}/main.tf`)));
  expect(ours.length).toBeGreaterThan(15);
});

test.each(["tofu", "terraform"] as const)("a directory's files are loaded as %s loads them", async (binary) => {
  const native = (name: string, value: string): string => `locals {\n  ${name} = "${value}"\n}\n`;
  const json = (name: string, value: string): string =>
    JSON.stringify({ "//": "x", locals: [{ [name]: value }] }, null, 2);
  const files = {
    "main.tf": native("all", "${local.a} ${local.b} ${local.c} ${local.d} ${local.e}"),
    "a.tf": native("a", "tf"),
    "a.tofu": native("a", "tofu"),
    "b.tf.json": json("b", '${upper("tf")}$${x}').replaceAll("\n", "\r\n"),
    "b.tofu.json": json("b", "%{ if true }tofu%{ endif }"),
    "c.tf": `\uFEFF${native("c", "first").replaceAll("\n", "\r\n")}`,
    "c.tofu.json": json("d2", "another file"),
    "d.tf": `${native("d", "first")}${native("e", "first")}`,
    "a_override.tf.json": json("d", "overridden"),
    "override.tofu": native("e", "overridden"),
    ".hidden.tf": native("a", "hidden"),
    "#emacs#.tf.bak": native("a", "backup"),
  };
  const { stdout } = await execa(binary, ["console"], { cwd: await checkOut(files), input: "base64encode(local.all)" });
  const module = await (await codebaseOf(files)).module(".", binary);
  const ours = new Scope(module, new Map(), "default", new Reads(".")).attribute(module.locals, "all");
  expect(module.problems).toEqual([]);
  expect(exactly(ours)).toBe(Buffer.from(JSON.parse(stdout), "base64").toString());
});

describe("a file past the limits is refused by name", () => {
  const STEPS = 200_000;
  const nested = (open: string, close: string): string => `${open.repeat(STEPS)}1${close.repeat(STEPS)}`;
  test.each([
    ["attributes", `local${".a".repeat(STEPS)}`],
    ["indexes", `local${"[0]".repeat(STEPS)}`],
    ["splats", `local${"[*]".repeat(STEPS)}`],
    ["sums", `1${" + 1".repeat(STEPS)}`],
    ["negations", nested("!", "")],
    ["conditions", nested("a ? b : ", "")],
    ["lists", nested("[", "]")],
    ["objects", nested("{a=", "}")],
    ["calls", nested("f(", ")")],
    ["templates", nested('"${', '}"')],
    ["directives", `"${nested("%{if a}", "%{endif}")}"`],
    ["chains in brackets", `${"(".repeat(400)}a${`${".a".repeat(400)})`.repeat(400)}`],
  ])("%s", async (_, expression) => {
    const before = { "a/main.tf": backend("a"), "u/terragrunt.hcl": PINNED };
    for (const [file, text] of Object.entries({
      "a/deep.tf": resource(expression),
      "a/deep.tf.json": JSON.stringify({ locals: { a: `\${${expression}}` } }),
      "a/terraform.tfvars": `a = ${expression}\n`,
      "u/terragrunt.hcl": `${PINNED}inputs = ${expression}\n`,
    })) {
      const [problem] = await refused(before, { [file]: text });
      expect(problem).toMatch(new RegExp(`^${file}:\\d: An expression here is nested too deeply`));
    }
  });

  test.each([
    ["a/deep.tf", nested("b {\n", "}\n")],
    ["a/deep.tf", `b ${"x ".repeat(STEPS)}{}\n`],
    ["a/deep.tf.json", nested('{"a":', "}")],
    ["a/deep.tf.json", nested("[", "]")],
  ])("blocks in %s", async (file, text) => {
    expect((await refused({ "a/main.tf": backend("a") }, { [file]: text })).join()).toMatch(
      /^a\/deep\S+ .* too deeply/,
    );
  });
});

test("so is a file with too many blocks", async () => {
  const [problem] = await refused({ "a/main.tf": backend("a") }, { "a/many.tf": "a b c d e {}\n".repeat(100_001) });
  expect(problem).toContain("a/many.tf:100001: The file has more than 500,000 blocks and labels.");
});

test("a value that is too large to keep may read any file", async () => {
  const files = { "a/main.tf": backend("a"), "a/big.tf": `locals {\n  a = [${"[a],".repeat(400_000)}]\n}\n` };
  expect(await affected(files, { "elsewhere.txt": "" })).toEqual(["a"]);
});

test("lines that end in CR alone are named as the cause", async () => {
  const [problem] = await refused({}, { "a/main.tf": `# a\n${backend("a")}`.replaceAll("\n", "\r") });
  expect(problem).toContain("a/main.tf:1: The file's lines end in CR alone.");
});

describe("an expression that would take too long is answered", () => {
  const NAME = "a".repeat(60);
  const chain = (count: number, next: (last: string) => string): string =>
    Array.from({ length: count }, (_, index) => `l${index + 1} = ${next(`local.l${index}`)}\n`).join("");
  const both = (locals: string) => ({
    "a/main.tf": `${backend("a")}locals {\n${locals}\n}\n`,
    "u/terragrunt.hcl": `${PINNED}locals {\n${locals}\n}\n`,
  });

  test("a pattern with 20 wildcards", async () => {
    const files = both(`a = fileset("../data", "${"*a".repeat(20)}b")`);
    expect(await affected(files, { [`data/${NAME}`]: "" })).toEqual([]);
    expect(await affected(files, { [`data/${NAME}b`]: "" })).toEqual(["a", "u"]);
  });

  test.each([
    `can(regex("^(a+)+$", "${NAME}!"))`,
    `length(regexall("${"a*".repeat(20)}b", "${NAME}")) > 0`,
    `replace("${NAME}", "/(a|aa)*b/", "") == ""`,
  ])("%s", async (condition) => {
    const files = both(`a = fileexists(${condition} ? "../yes" : "../no")`);
    expect(await affected(files, { yes: "" })).toEqual([]);
    expect(await affected(files, { no: "" })).toEqual(["a", "u"]);
  });

  test.each([
    ["text that doubles", `l0 = "ab"\n${chain(200, (last) => `"\${${last}}\${${last}}"`)}a = file(local.l200)`],
    ["a list that doubles", `l0 = [1]\n${chain(200, (last) => `concat(${last}, ${last})`)}`],
    ["a tree that doubles", `l0 = [1]\n${chain(200, (last) => `[${last}, ${last}]`)}a = jsonencode(local.l200)`],
    ["a tree that is compared", `l0 = [1]\n${chain(200, (last) => `[${last}, ${last}]`)}a = local.l200 == local.l200`],
    ["a tree that is flattened", `l0 = [1]\n${chain(200, (last) => `[${last}, ${last}]`)}a = flatten(local.l200)`],
    ["a number that squares", `l0 = 99\n${chain(200, (last) => `${last} * ${last}`)}`],
    ["loops in loops", `a = ${"[for x in range(1000) : ".repeat(6)}x${"]".repeat(6)}`],
    ["a product", `a = setproduct(${"range(1000), ".repeat(6)})`],
    ["padding", 'a = [format("%999999999s", "a"), indent(999999999, "a\\nb")]'],
    ["a long row of locals", `a = local.l20000\nl0 = 1\n${chain(20_000, (last) => `[${last}]`)}`],
  ])("%s", async (_, locals) => {
    const { stacks } = await answer(both(""), both(locals));
    expect(stacks.map(({ id }) => id)).toEqual(["a", "u"]);
  });
});
