import { describe, expect, test } from "vitest";
import { affected, answer, backend, calls, resource } from "../change.ts";
import type { Files } from "../origin.ts";

const DATA = ["data/a.txt", "data/b.json", "data/deep/c.txt", "other/d.txt"];
const [A, B, C, D] = DATA as [string, string, string, string];

/** Which of the candidates affect the stack `s` when each is changed alone. */
async function inputs(files: Files, candidates = DATA): Promise<string[]> {
  const before = { ...Object.fromEntries(candidates.map((path) => [path, ""])), "s/state.tf": backend("s"), ...files };
  const found: string[] = [];
  for (const path of candidates) {
    const edit = path.endsWith(".tf") ? `${before[path as never] as string}\n# edited` : "a = 1";
    if ((await affected(before, { [path]: edit })).includes("s")) found.push(path);
  }
  return found;
}

describe("files that an expression reads", () => {
  const prelude = `
variable "unset" {}
variable "name" { default = "a" }
locals {
  root = "\${path.module}/.."
  data = "\${local.root}/data"
  files = { one = { path = "../data/a.txt" }, two = { path = "../other/d.txt" } }
  loop = local.loop
}
data "archive_file" "z" { output_path = "\${path.module}/z.zip" }
`;
  test.each<[string, string[]]>([
    ["1", []],
    ['file("../data/a.txt")', [A]],
    ['filebase64sha256("${local.data}/${var.name}.txt")', [A]],
    ['fileexists("${path.root}/../data/b.json") ? 1 : 0', [B]],
    ['templatefile("${path.cwd}/../data/a.txt", { x = filemd5("../other/d.txt") })', [A, D]],
    ['file(format("%s/%s.txt", local.data, var.name))', [A]],
    ['file(join("/", [dirname(abspath(path.module)), "data", "a.txt"]))', [A]],
    ['file(var.unset ? "../data/a.txt" : "../data/b.json")', [A, B]],
    ['file(try(local.files.none.path, local.files["two"].path))', [D]],
    ["{ for name, item in local.files : name => file(item.path) }", [A, D]],
    ['"%{ for f in ["a"] }${file("../data/${f}.txt")}%{ endfor }"', [A]],
    ['<<-EOT\n  ${file("../data/a.txt")}\n  EOT', [A]],
    ['fileset(local.data, "*.txt")', [A]],
    ['fileset(local.data, "**/*.{txt,yml}")', [A, C]],
    ['[for f in fileset(local.data, "deep/*") : file("${local.data}/${f}")]', [C]],
    ['file("${local.data}/${var.unset}")', [A, B, C]],
    ['file("../data/deep/x-${var.unset}.txt")', [C]],
    ['"${local.data}/deep"', [C]],
    ['"../other"', [D]],
    ['"python ${local.data}/a.txt --out ${var.unset}"', [A]],
    ['jsonencode({ source = "${local.data}/b.json" })', [B]],
    ["filesha256(data.archive_file.z.output_path)", []],
    ['[file("/etc/hosts"), file(pathexpand("~/.ssh/key")), file("../../outside")]', []],
    ["file(var.unset)", DATA],
    ["file(local.loop)", DATA],
    ['file("../data/${var.unset}/../../x")', DATA],
    ['{\n a = var.name\n (var.name) = file("../data/a.txt")\n b = 1e3\n}', [A]],
  ])("%s", async (expression, expected) => {
    expect(await inputs({ "s/main.tf": prelude + resource(expression) })).toEqual(expected);
  });

  const reader = `variable "f" { default = "../data/a.txt" }\n${resource("file(var.f)")}`;
  test.each<[string, Files, string[]]>([
    ["tfvars beat a default", { "s/main.tf": reader, "s/terraform.tfvars": 'f = "../data/b.json"' }, [B]],
    [
      "vars beat var files",
      {
        "s/main.tf": reader,
        "s/x.tfvars": 'f = "x"',
        "planlock.yml": "var_files: x.tfvars\nvars: {f: ../other/d.txt}",
      },
      [D],
    ],
    [
      "an override file",
      { "s/main.tf": reader, "s/a_override.tf": 'variable "f" { default = "../other/d.txt" }' },
      [D],
    ],
    ["a module's argument", { "s/main.tf": calls("../m", 'f = "../data/b.json"'), "m/main.tf": reader }, [B]],
    [
      "for_each",
      { "s/main.tf": calls("../m", 'for_each = toset(["a"])\nf = "../data/${each.key}.txt"'), "m/main.tf": reader },
      [A],
    ],
    [
      "a module's own path",
      { "s/main.tf": calls("../data/m"), "data/m/a.tf": resource('file("${path.module}/../a.txt")') },
      [A],
    ],
    ["a remote module's argument", { "s/main.tf": calls("acme/lambda/aws", 'source_path = "../other"') }, [D]],
    [
      "the workspace",
      { "s/a.tf": resource('file("../data/${terraform.workspace}.txt")'), "planlock.yml": "workspace: a" },
      [A],
    ],
    [
      "defaults inside a type",
      {
        "s/a.tf": `variable "o" {\ntype = object({ f = optional(string, "../data/a.txt") })\ndefault = {}\n}\n${resource("file(var.o.f)")}`,
      },
      [A],
    ],
    ["a template that reads", { "s/a.tf": resource('templatefile("t", {})'), "s/t": '${file("../data/a.txt")}' }, DATA],
    [
      "JSON, with a repeated key",
      {
        "s/a.tf.json":
          '{"locals": {"a": "${file(\\"../data/a.txt\\")}"}, "locals": {"b": "${file(\\"../other/d.txt\\")}"}}',
      },
      [A, D],
    ],
    ["watch", { "planlock.yml": "watch: [data, '!data/*.json']" }, [A, C]],
    ["a var file", { "planlock.yml": "var_files: [../data/a.txt]" }, [A]],
    ["a chain of symlinks", { "s/x": { link: "../hop" }, hop: { link: "data/a.txt" } }, [A]],
    ["a linked directory", { "s/x": { link: "../data/deep" }, "data/deep/self": { link: "." } }, [C]],
    [
      "links that lead nowhere",
      { "s/a": { link: "b" }, "s/b": { link: "a" }, "s/c": { link: "../../data" }, "s/d": { link: "/data" } },
      [],
    ],
  ])("%s", async (_, files, expected) => {
    expect(await inputs(files)).toEqual(expected);
  });

  test("values that double at each step end in the whole tree, or in nothing", async () => {
    const doubling = (form: (n: number) => string) =>
      Array.from({ length: 60 }, (_, n) => `l${n + 1} = ${form(n)}`).join("\n");
    const lists = `locals {\nl0 = [1]\n${doubling((n) => `[for v in concat(local.l${n}, local.l${n}) : v]`)}\n}`;
    const maps = `locals {\nl0 = {a = 1}\n${doubling((n) => `merge(local.l${n}, local.l${n})`)}\n}`;
    const texts = `locals {\nl0 = "a"\n${doubling((n) => `"\${local.l${n}}\${local.l${n}}"`)}\n}`;
    expect(await inputs({ "s/a.tf": maps }, [A])).toEqual([]);
    expect(await inputs({ "s/a.tf": lists }, [A])).toEqual([A]);
    expect(await inputs({ "s/a.tf": texts }, [A])).toEqual([A]);
  });
});

describe("paths that a data file holds", () => {
  const YAML = 'yamldecode(file("c.yaml"))';
  const uses = (decoded: string, use: string) => `locals {\n c = ${decoded}\n}\n${resource(use)}`;
  const padding = (bytes: number) => `# ${"x".repeat(bytes)}\n`;
  const inModule = 'file("${path.module}/${local.c.p}")';

  describe.each(["local.c.p", "file(local.c.p)", inModule])("as %s", (use) => {
    test.each<[string, Files]>([
      [YAML, { "s/c.yaml": "p: ../data/a.txt\nunused: ../other\n" }],
      [YAML, { "s/c.yaml": "\uFEFFp: ../data/a.txt\r\nq: 1\r\n" }],
      [YAML, { "s/c.yaml": { link: "../c" }, c: "p: ../data/a.txt" }],
      ['jsondecode(file("${path.module}/c.json"))', { "s/c.json": '{"p": "../data/a.txt"}' }],
      ['yamldecode(templatefile("c.tpl", { n = "a" }))', { "s/c.tpl": "q: 1\np: ../data/${n}.txt" }],
      ['{ p = trimspace(file("path")) }', { "s/path": "../data/a.txt\n" }],
      ['{ p = split("\\n", file("list"))[1] }', { "s/list": "../other\n../data/a.txt\n" }],
      [`yamldecode(file(${YAML}.next))`, { "s/c.yaml": "next: ../d.yaml", "d.yaml": "p: ../data/a.txt" }],
      [
        'merge([for f in fileset(path.module, "conf/*.yaml") : yamldecode(file(f))]...)',
        { "s/conf/a.yaml": "q: 1", "s/conf/b.yaml": "p: ../data/a.txt", "s/conf/c.yml": "p: ../other" },
      ],
    ])("%s", async (decoded, files) => {
      expect(await inputs({ "s/main.tf": uses(decoded, use), ...files })).toEqual([A]);
    });
  });

  describe("where the data is not followed, any field may be one", () => {
    test.each<[string, string, Files]>([
      ["CSV", 'csvdecode(file("c.csv"))[0]', { "s/c.csv": "n,p\n1,../data/a.txt\n" }],
      ["tfvars", 'provider::terraform::decode_tfvars(file("c"))', { "s/c": 'n = 1\np = "../data/a.txt"' }],
      ["a large file", YAML, { "s/c.yaml": `${padding(300_000)}p: ../data/a.txt` }],
      [
        "a template with an unknown value",
        'yamldecode(templatefile("c.yaml", { id = a.b.id }))',
        { "s/c.yaml": "id: ${id}\np: ../data/a.txt" },
      ],
      [
        "more than the budget allows",
        `{ p = ${YAML}.p, all = flatten([for a in ${YAML}.l : ${YAML}.l]) }`,
        { "s/c.yaml": `p: ../data/a.txt\nl: [${"1,".repeat(1000)}1]` },
      ],
    ])("%s", async (_, decoded, files) => {
      expect(await inputs({ "s/main.tf": uses(decoded, "local.c.p"), ...files }, [A, D])).toEqual([A]);
      expect(await inputs({ "s/main.tf": uses(decoded, inModule), ...files }, [D])).toEqual([D]);
    });
  });

  const each = `data "archive_file" "z" {\n for_each = ${YAML}\n source_dir = each.value.src\n}`;
  const script = { "s/run.sh": "set -e\ncd ../data\n" };
  test.each<[string, Files, string[]]>([
    ["for_each", { "s/a.tf": each, "s/c.yaml": "a: {src: ../data/deep}\nb: {src: ../other}" }, [C, D]],
    [
      "a module's argument",
      {
        "s/a.tf": calls("../m", `c = ${YAML}`),
        "m/a.tf": `variable "c" {}\n${resource('file("${path.root}/${var.c.p}")')}`,
        "s/c.yaml": "p: ../data/a.txt",
      },
      [A],
    ],
    [
      "a file whose name is partly unknown",
      {
        "s/a.tf": uses('yamldecode(file("env/${var.env}.yaml"))', "local.c.p"),
        "s/env/a.yaml": "p: ../data/a.txt",
        "s/env/b.yaml": "p: ../other",
      },
      [A, D],
    ],
    [
      "a `local_file`",
      {
        "s/a.tf": `data "local_file" "c" { filename = "c.yaml" }\n${resource("yamldecode(data.local_file.c.content).p")}`,
        "s/c.yaml": "p: ../data/a.txt",
      },
      [A],
    ],
    ["an archive of an unknown directory", { "s/a.tf": 'data "archive_file" "z" { source_dir = a.b.c }' }, DATA],
    ["an unknown `local_file`", { "s/a.tf": 'data "local_file" "f" { filename = var.unset }' }, DATA],
    ["a `local_file` that is written", { "s/a.tf": 'resource "local_file" "f" { filename = var.unset }' }, []],
    ["a file too large to search", { "s/a.tf": uses(YAML, "local.c.p"), "s/c.yaml": padding(5_000_000) }, DATA],
    ["data with no path in it", { "s/a.tf": uses('csvdecode(file("c.csv"))[0]', inModule), "s/c.csv": "p\nx\n" }, []],
    [
      "a script that is only handed on",
      { "s/a.tf": resource('base64encode("#!/bin/sh\\n${file("run.sh")}")'), ...script },
      [],
    ],
    [
      "a script that is rendered",
      { "s/a.tf": resource('[templatefile("run.sh", {}), jsondecode(a.b.c)]'), ...script },
      [],
    ],
  ])("%s", async (_, files, expected) => {
    expect(await inputs(files)).toEqual(expected);
  });

  test("a unit's file takes the place of its module's", async () => {
    const before = {
      "u/terragrunt.hcl": 'terraform {\n source = "../m"\n}',
      "u/c.yaml": "p: ../data/a.txt\nnotes: notes.md",
      "u/notes.md": "",
      "u/README.md": "",
      "m/main.tf": backend("u") + uses(YAML, "[local.c.p, local.c.notes]"),
      [A]: "",
    };
    const found = [];
    for (const path of [A, "u/notes.md", "u/README.md"]) found.push(await affected(before, { [path]: "edited" }));
    expect(found).toEqual([["u"], ["u"], []]);
  });
});

describe("a bare relative path is an input if it names something", () => {
  const FILES = ["s/README.md", "s/run-a.md", "s/src/deep/prompt.md", "s/fn/index.js", "top.md"];
  const [, RUNBOOK, PROMPT, INDEX] = FILES as [string, string, string, string];
  test.each<[string, string[]]>([
    ['"src"', [PROMPT]],
    ['"src/deep/"', [PROMPT]],
    ['"run-a.md"', [RUNBOOK]],
    ['{ build = [{ context = "fn" }] }', [INDEX]],
    ['{ "run-a.md" = 1, src = 2 }', [RUNBOOK]],
    ['jsonencode({ file = "fn/index.js" })', [INDEX]],
    ['"node fn/index.js --notes=run-a.md"', [RUNBOOK, INDEX]],
    ['"src/${var.unset}"', [PROMPT]],
    ['"run-${var.unset}.md"', [RUNBOOK]],
    ['"src/../../top.md"', ["top.md"]],
    ['["${a.b.root}/top.md", "${a.b.url}/s"]', ["top.md"]],
    ['"."', FILES.slice(0, -1)],
    ['".."', FILES],
    ['["other", "the src of it", "s${var.unset}", "", "/", "*", split(".", var.unset)]', []],
  ])("%s", async (expression, expected) => {
    expect(await inputs({ "s/main.tf": resource(expression), "s/fn/main.tf": 'variable "x" {}' }, FILES)).toEqual(
      expected,
    );
  });

  test("in a module it starts from the root module's directory", async () => {
    const files = { "s/main.tf": calls("../m"), "m/main.tf": resource('"a.md"') };
    expect(await inputs(files, ["s/a.md", "m/a.md"])).toEqual(["s/a.md"]);
  });

  test("adding or deleting what it names affects the stack", async () => {
    const before = { "s/main.tf": backend("s") + resource('["a.md", "b.md"]'), "s/a.md": "" };
    expect(await affected(before, { "s/a.md": null })).toEqual(["s"]);
    expect(await affected(before, { "s/b.md": "" })).toEqual(["s"]);
  });

  test("a unit may give one to a remote module", async () => {
    const unit = 'terraform {\n source = "tfr:///a/b/c?version=1.0.0"\n}\ninputs = { f = "a.md" }';
    const before = { "u/terragrunt.hcl": unit, "u/a.md": "", "u/b.md": "" };
    expect(await affected(before, { "u/a.md": "edited" })).toEqual(["u"]);
    expect(await affected(before, { "u/b.md": "edited" })).toEqual([]);
  });
});

test("a stack owns what is below it, down to the next stack or module", async () => {
  const own = ["s/.terraform.lock.hcl", "s/x.auto.tfvars", "s/scripts/run.sh", "m/files/x", "m/deep/main.tf"];
  const others = [
    "s/README.md",
    "s/unused/main.tf",
    "s/inner/x",
    "s/logo.png",
    "m/README.md",
    "s2/x",
    "s/.terraform/x",
  ];
  const files = {
    "s/main.tf": calls("../link"),
    link: { link: "m" },
    "m/main.tf": calls("./deep"),
    "m/deep/main.tf": calls("../"),
    "s/inner/main.tf": backend("inner"),
    "planlock.yml": "ignore: ['**/*.png', '**/*.tfvars', m]",
  };
  expect(await inputs(files, [...own, ...others])).toEqual(own);
});

test.each<[Files, string]>([
  [{ "s/main.tf": calls("../m") + resource('file("../data/new")') + "#" }, "its file `s/main.tf` changed"],
  [{ "m/main.tf": resource("2"), "m/x": "" }, "its module `m/main.tf` changed, with 1 other input"],
  [{ "data/new": "" }, "its input file `data/new` was added"],
  [{ "s/run.sh": null }, "its file `s/run.sh` was deleted"],
  [{ "s/run.sh": { script: "true" } }, "its file `s/run.sh` changed"],
  [{ "planlock.yml": "vars: {a: 1}" }, "its `vars` setting changed"],
  [
    { "s/main.tf": calls("../m") + resource('file("../data/new")'), "planlock.yml": "watch: [t]" },
    "its `watch` setting changed",
  ],
])("the reason for %j", async (edits, reason) => {
  const before = {
    "s/state.tf": backend("s"),
    "s/main.tf": calls("../m") + resource('file("../data/new")'),
    "s/run.sh": "true",
    "m/main.tf": resource(),
    "planlock.yml": "",
    t: "",
  };
  expect((await answer(before, edits)).stacks).toMatchObject([{ id: "s", reason }]);
});

test("a digest of the whole tree says why, and still leaves the rules out", async () => {
  const before = { "main.tf": backend("s") + resource("file(var.x)"), "planlock.yml": "" };
  expect((await answer(before, { "README.md": "" })).stacks).toMatchObject([
    { id: ".", reason: expect.stringContaining("every file counts because `.` calls `file()`") },
  ]);
  expect(await affected(before, { "planlock.yml": "max_destroy: 9" })).toEqual([]);
});
