import { describe, expect, test } from "vitest";
import { affected, answer, calls, resource } from "../change.ts";
import type { Files } from "../origin.ts";
import { block, described, INCLUDE, PINNED, ROOT_HCL, source } from "./units.ts";

const TREE: Files = {
  "root.hcl": "",
  "data/a.txt": "b\n",
  "data/b.txt": "",
  "data/deep/c.txt": "",
  "data/pick.yaml": "base: &base {name: b}\nitem:\n  <<: *base\n",
  "data/pick.json": '{"names": ["a", "b"]}',
  "data/pick.tfvars": 'name = "b"',
  "data/page.tpl": '${file("../../data/${name}.txt")}',
  "data/run.sh": "",
  "live/env.hcl": 'locals {\nname = trimspace(file("../data/a.txt"))\n}',
  "modules/m/main.tf": `variable "file" { default = "" }\n${calls("../n")}${resource("file(var.file)")}`,
  "modules/n/main.tf": resource(),
  "modules/o/main.tf": resource(),
};
const MODULE = ["modules/m/main.tf", "modules/n/main.tf"];

/** The inputs of `live/u`, but for its own file. */
async function inputs(config: string, more: Files = {}): Promise<string[] | string> {
  const { files, everything, problems } = await described({ ...TREE, "live/u/terragrunt.hcl": config, ...more });
  expect(problems).toEqual([]);
  return everything ?? [...files.keys()].filter((path) => path !== "live/u/terragrunt.hcl").toSorted();
}

describe("what an expression reads", () => {
  const data = (name: string): string => `"\${get_repo_root()}/data/${name}"`;
  const text = (name: string): string => `file(${data(`\${${name}}.txt`)})`;
  test.each<[string, string[] | string]>([
    ['file("../../data/a.txt")', ["a.txt"]],
    [text(`trimspace(file(${data("a.txt")}))`), ["a.txt", "b.txt"]],
    [text(`yamldecode(file(${data("pick.yaml")})).item.name`), ["b.txt", "pick.yaml"]],
    [text(`jsondecode(file(${data("pick.json")})).names[0]`), ["a.txt", "pick.json"]],
    [text(`jsondecode(read_tfvars_file(${data("pick.tfvars")})).name`), ["b.txt", "pick.tfvars"]],
    [`templatefile(${data("page.tpl")}, { name = "b" })`, ["b.txt", "page.tpl"]],
    [`[for name in fileset(${data("")}, "*.txt") : name]`, ["a.txt", "b.txt"]],
    [`fileset(${data("")}, "**/c.*")`, ["deep/c.txt"]],
    [`fileexists(${data("none")}) ? file(${data("b.txt")}) : filemd5(${data("a.txt")})`, ["a.txt"]],
    [`try(file(${data("none")}), file(${data("a.txt")}), file(${data("b.txt")}))`, ["a.txt"]],
    [`get_env("X", "") == "" ? file(${data("a.txt")}) : sops_decrypt_file(${data("b.txt")})`, ["a.txt", "b.txt"]],
    [`mark_as_read(${data("b.txt")})`, ["b.txt"]],
    [text('get_env("X", "a")'), ["a.txt", "b.txt", "deep/c.txt"]],
    ['file("${run_cmd("git", "rev-parse", "--show-toplevel")}/data/b.txt")', ["b.txt"]],
    ['file("${run_cmd("top")}/deep/c.txt")', ["deep/c.txt"]],
    ['file("${get_env("HOME")}/.ssh/id.pub")', []],
    ['[get_env("X"), get_aws_account_id(), run_cmd("date", "+%s"), timestamp()]', []],
    [`run_cmd("--terragrunt-quiet", "sh", "-c", "../../data/run.sh < \${${data("a.txt")}}")`, ["a.txt", "run.sh"]],
    ['run_cmd("git", "-C", get_repo_root(), "describe")', []],
    ['file(get_env("X"))', "`live/u/terragrunt.hcl` calls `file()` on a path that cannot be known"],
  ])("%s", async (expression, expected) => {
    expect(await inputs(PINNED + block("locals", `x = ${expression}`))).toEqual(
      typeof expected === "string" ? expected : expected.map((name) => `data/${name}`),
    );
  });
});

describe("what a block brings in", () => {
  const extra = (line: string): string => PINNED.replace(/}\n$/, `${line}}\n`);
  test.each<[string, string, string[] | string]>([
    ["a local source and its calls", source("../../modules//m"), MODULE],
    ["a pinned local repository", source("git::${get_repo_root()}//modules/m?ref=v1"), []],
    ["a registry source", source("tfr:///acme/vpc/aws?version=1.0.0"), []],
    [
      "either source",
      source('${get_env("X", "") == "" ? "../../modules/o" : "github.com/a/b"}'),
      ["modules/o/main.tf"],
    ],
    ["an unknown ref", source('git::https://example.com/m.git?ref=${get_env("REF")}'), []],
    [
      "an unknown source",
      source('${get_env("X")}'),
      "`live/u/terragrunt.hcl` takes its `source` from a path that cannot be known",
    ],
    [
      "a file that the module is given",
      `${source("../../modules/m")}inputs = { file = "\${get_repo_root()}/data/b.txt" }`,
      ["data/b.txt", ...MODULE],
    ],
    [
      "a directory for a remote module",
      `${PINNED}inputs = { dir = "\${get_repo_root()}/data/deep" }`,
      ["data/deep/c.txt"],
    ],
    [
      "the root for a remote module",
      `${PINNED}inputs = { dir = get_repo_root() }`,
      "it gives the repository's root to a remote module",
    ],
    [
      "a config and what it reads",
      PINNED + block("locals", 'env = read_terragrunt_config(find_in_parent_folders("env.hcl"))'),
      ["data/a.txt", "live/env.hcl"],
    ],
    ["a config with a default", PINNED + block("locals", 'env = read_terragrunt_config("none.hcl", {})'), []],
    [
      "variable files",
      extra(block('extra_arguments "v"', 'optional_var_files = ["${get_repo_root()}/data/pick.tfvars", "none"]')),
      ["data/pick.tfvars"],
    ],
    [
      "an argument",
      extra(block('extra_arguments "v"', 'arguments = ["-var-file=${get_repo_root()}/data/pick.tfvars"]')),
      ["data/pick.tfvars"],
    ],
    [
      "a hook",
      extra(block('before_hook "h"', 'execute = ["bash", "${get_repo_root()}/data/run.sh"]')),
      ["data/run.sh"],
    ],
    [
      "extra_atlantis_dependencies",
      PINNED + block("locals", 'extra_atlantis_dependencies = ["../../data/*.txt", "../../modules/o"]'),
      ["data/a.txt", "data/b.txt", "modules/o/main.tf"],
    ],
    [
      "generated code",
      PINNED +
        block('generate "g"', 'path = "g.tf"', 'contents = "locals { x = file(\\"${get_repo_root()}/data/b.txt\\") }"'),
      ["data/b.txt"],
    ],
  ])("%s", async (_, config, expected) => {
    expect(await inputs(config)).toEqual(expected);
  });

  test("each link of a chain of conditions counts in a module", async () => {
    const chain = 'file(var.a ? "../../data/a.txt" : var.b ? "../../data/b.txt" : "none")';
    expect(await inputs("", { "live/u/main.tf": resource(chain) })).toEqual([
      "data/a.txt",
      "data/b.txt",
      "live/u/main.tf",
    ]);
  });

  test("a unit's own files are laid over its source, with the modules that they call", async () => {
    const own = { "live/u/more.tf": calls("./sub"), "live/u/sub/main.tf": resource() };
    expect(await inputs(source("../../modules/o"), own)).toEqual([...Object.keys(own), "modules/o/main.tf"]);
  });

  test("a unit without a source is its own module", async () => {
    expect(await inputs("", { "live/u/main.tf": calls("../../modules/o") })).toEqual([
      "live/u/main.tf",
      "modules/o/main.tf",
    ]);
  });

  test.each([
    ["", "modules/o/main.tf"],
    ['merge_strategy = "deep"', "modules/o/main.tf"],
    ['merge_strategy = "no_merge"', "live/u/main.tf"],
  ])("a source from an include with %j", async (strategy, expected) => {
    const config = block("include", 'path = find_in_parent_folders("root.hcl")', strategy);
    const own = strategy.includes("no_merge") ? { "live/u/main.tf": "" } : {};
    expect(await inputs(config, { "root.hcl": source("../../modules/o"), ...own })).toEqual([expected, "root.hcl"]);
  });

  test("the JSON form, with blocks in lists", async () => {
    const json = {
      include: [{ root: [{ path: '${find_in_parent_folders("root.hcl")}' }] }],
      terraform: [{ source: "../../modules/o" }],
    };
    const { files } = await described({ ...TREE, "live/u/terragrunt.hcl.json": JSON.stringify(json) });
    expect([...files.keys()].toSorted()).toEqual(["live/u/terragrunt.hcl.json", "modules/o/main.tf", "root.hcl"]);
  });
});

describe("promotion by env_version", () => {
  const unit = INCLUDE + source("${get_repo_root()}/modules/${include.root.locals.version}//app");
  const files: Files = {
    "root.hcl": ROOT_HCL + block("locals", 'version = trimspace(file(find_in_parent_folders("env_version")))'),
    "modules/v1/app/main.tf": resource(),
    "modules/v2/app/main.tf": resource(),
    "dev/env_version": "v2\r\n",
    "dev/a/terragrunt.hcl": unit,
    "dev/b/terragrunt.hcl": unit,
    "prod/env_version": "v1\n",
    "prod/a/terragrunt.hcl": unit,
  };

  test.each<[Files, string[]]>([
    [{ "dev/env_version": "v1" }, ["dev/a", "dev/b"]],
    [{ "prod/env_version": "v2" }, ["prod/a"]],
    [{ "modules/v1/app/main.tf": resource("2") }, ["prod/a"]],
    [{ "dev/b/README.md": "notes", "other.txt": "" }, []],
    [{ "dev/b/terragrunt.hcl": null }, ["-dev/b"]],
  ])("%j", async (edits, expected) => {
    expect(await affected(files, edits)).toEqual(expected);
  });

  test("a guess says why it is made", async () => {
    const guessing = { ...files, "prod/a/terragrunt.hcl": INCLUDE + source('../../modules/${get_env("V")}/app') };
    const { stacks } = await answer(guessing, { "modules/v2/app/main.tf": resource("2") });
    expect(stacks.find(({ id }) => id === "prod/a")?.reason).toContain(
      "`prod/a/terragrunt.hcl` takes its `source` from a path that is only partly known",
    );
  });
});

describe("limits", () => {
  const doubling = Array.from({ length: 40 }, (_, n) => `l${n + 1} = concat(local.l${n}, local.l${n})`);
  const chain = Array.from({ length: 400 }, (_, n) => `l${n} = local.l${n + 1}`);
  test.each([
    ["a list that doubles", block("locals", "l0 = [1]", ...doubling)],
    ["a long chain", block("locals", ...chain, "l400 = 1")],
    [
      "loops in loops",
      block(
        "locals",
        `n = split("", "${"x".repeat(200)}")`,
        "x = [for a in local.n : [for b in local.n : [for c in local.n : c]]]",
      ),
    ],
  ])("%s makes every file count", async (_, config) => {
    expect(await inputs(PINNED + config)).toBe("its configuration is too large to follow");
  });

  test("a pattern that would backtrack is matched", async () => {
    const name = `can(regex("^(a+)+$", "${"a".repeat(60)}!")) ? "a" : "b"`;
    expect(await inputs(PINNED + block("locals", `x = file("../../data/\${${name}}.txt")`))).toEqual(["data/b.txt"]);
  });
});
