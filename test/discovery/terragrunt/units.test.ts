import { describe, expect, test } from "vitest";
import { affected, backend, refused, resource } from "../change.ts";
import type { Files } from "../origin.ts";
import { block, component, described, unitsOf, INCLUDE, PINNED, ROOT_HCL, source } from "./units.ts";

const STACKS: Files = {
  "root.hcl": ROOT_HCL,
  "modules/app/main.tf": resource(),
  "catalog/app/terragrunt.hcl":
    INCLUDE +
    source("${get_repo_root()}/modules/${values.module}") +
    block('dependency "db"', "config_path = values.db"),
  "catalog/db/terragrunt.hcl": INCLUDE + PINNED,
  "catalog/unused/terragrunt.hcl": INCLUDE + source("${values.source}"),
  "catalog/pair/terragrunt.stack.hcl":
    component("unit", "db", "${get_repo_root()}/catalog//db") +
    component("unit", "app", "${get_repo_root()}/catalog/app", 'values = { db = "../db", module = values.module }'),
  "live/terragrunt.stack.hcl":
    component("stack", "pair", "../catalog/pair", 'values = { module = "app" }') +
    component("unit", "flat", "../catalog/db", "no_dot_terragrunt_stack = true") +
    component(
      "unit",
      "far",
      "github.com/acme/catalog//units/x?ref=v1",
      'values = { up = "../../flat", dir = "./src" }',
    ),
};
const [FAR, APP, DB] = ["far", "pair/.terragrunt-stack/app", "pair/.terragrunt-stack/db"].map(
  (path) => `live/.terragrunt-stack/${path}`,
) as [string, string, string];

describe("what is a unit", () => {
  test("not a parent, a cache or an ignored directory", async () => {
    const child = block("include", "path = find_in_parent_folders()");
    const { paths, used } = await unitsOf(
      {
        "terragrunt.hcl": ROOT_HCL + source("${get_repo_root()}/shared"),
        "shared/main.tf": backend("x"),
        "a/terragrunt.hcl": child,
        "a/nested/terragrunt.hcl": PINNED,
        "a/.terragrunt-cache/x/terragrunt.hcl": child,
        "old/terragrunt.hcl": child,
        "lonely/terragrunt.hcl": ROOT_HCL,
        "own/terragrunt.hcl": "",
        "own/main.tf": resource(),
      },
      ["old"],
    );
    expect(paths).toEqual(["a", "a/nested", "own"]);
    expect(used).toEqual(["shared"]);
  });

  test.each<[string, string, string[]]>([
    ["variables", 'variable "a" {}', []],
    ["a provider and a backend", `provider "null" {}\n${backend("x")}`, []],
    ["a resource", resource(), ["env"]],
  ])("a parent beside %s", async (_, text, expected) => {
    const path = 'find_in_parent_folders("terragrunt.hcl")';
    for (const child of [
      block("include", `path = ${path}`),
      block("locals", `env = read_terragrunt_config(${path})`),
    ]) {
      const files = {
        "env/terragrunt.hcl": ROOT_HCL,
        "env/variables.tf": text,
        "env/app/terragrunt.hcl": child + PINNED,
      };
      expect(await affected(files, { "env/terragrunt.hcl": `${ROOT_HCL}# note` })).toEqual([...expected, "env/app"]);
    }
  });

  test("stack files make units, and templates are none", async () => {
    const { units, describe: one } = await unitsOf({ ...STACKS, [`${DB}/terragrunt.hcl`]: PINNED });
    expect(units).toEqual(
      [FAR, APP, DB, "live/flat"].map((path) => ({ path, generatedBy: "live/terragrunt.stack.hcl" })),
    );
    const app = await one(APP);
    expect(app.backend?.attributes.get("key")).toBe(`${APP}/state`);
    expect(app.edges).toMatchObject([{ path: DB, kind: "outputs", certain: true }]);
    expect((await one(FAR)).edges).toMatchObject([{ path: "live/flat", kind: "outputs", outputs: null }]);
  });

  test.each<[Files, string[]]>([
    [{ "modules/app/main.tf": resource("2") }, [APP]],
    [{ "catalog/app/extra.tf": "" }, [APP]],
    [{ "catalog/unused/terragrunt.hcl": `${STACKS["catalog/unused/terragrunt.hcl"] as string}\n# note` }, []],
    [{ "live/env.yaml": "a: 1" }, [FAR]],
    [{ [`${APP}/.terraform.lock.hcl`]: "" }, [APP]],
  ])("%j", async (edits, expected) => {
    expect(await affected(STACKS, edits)).toEqual(expected);
  });
});

describe("edges", () => {
  const others: Files = Object.fromEntries(["a", "b"].map((name) => [`live/${name}/terragrunt.hcl`, PINNED]));
  const on = (path: string, ...more: string[]): string => block('dependency "d"', `config_path = ${path}`, ...more);
  const edges = async (config: string, more: Files = {}): Promise<string[]> => {
    const unit = await described({ ...others, "live/u/terragrunt.hcl": PINNED + config, ...more });
    return unit.edges.map(
      ({ path, kind, outputs, certain }) =>
        `${path}${certain ? "" : "?"} ${kind === "order" ? kind : (outputs?.join() ?? "*")}`,
    );
  };

  test.each<[string, string[]]>([
    [
      `${on('"../a"')}inputs = { x = dependency.d.outputs.id, y = "\${dependency.d.outputs["arn"][0]}" }`,
      ["live/a arn,id"],
    ],
    [`${on('"../a/"')}inputs = dependency.d.outputs`, ["live/a *"]],
    [`${on('"../a/terragrunt.hcl"')}inputs = { x = dependency.d.outputs[get_env("K")] }`, ["live/a *"]],
    [on('"../a"', "skip_outputs = true"), ["live/a order"]],
    [on('"../a"', 'enabled = basename(get_terragrunt_dir()) != "u"'), []],
    [on('"../a"', 'enabled = get_env("X", "") == ""'), ["live/a? "]],
    [on('get_env("X", "") == "" ? "../a" : "../none"'), ["live/a? "]],
    [on('"../${get_env("X")}"'), ["live/a? ", "live/b? "]],
    [on('"../none"'), ["live/none "]],
    [
      block("dependencies", 'paths = [for name in ["a", "b"] : "../${name}"]') + on('"../b"'),
      ["live/b ", "live/a order"],
    ],
  ])("%s", async (config, expected) => {
    expect(await edges(config)).toEqual(expected);
  });

  test("an include's path starts from the unit, and its references count", async () => {
    const root = `${on('"../a"')}${block("dependencies", 'paths = ["../b"]')}inputs = { x = dependency.d.outputs.id }`;
    const config = `${INCLUDE}inputs = { y = dependency.d.outputs.arn }`;
    expect(await edges(config, { "root.hcl": root })).toEqual(["live/a arn,id", "live/b order"]);
    expect(await edges(INCLUDE + on('"../b"'), { "root.hcl": root })).toEqual(["live/b id"]);
  });

  test("a config that is read has its dependencies read too", async () => {
    const config = block("locals", 'x = read_terragrunt_config("../deps.hcl")');
    expect(await edges(config, { "live/deps.hcl": on('"a"') })).toEqual(["live/a *"]);
  });

  test.each<[string, string[]]>([
    [block("exclude", "if = true", 'actions = ["all"]', "exclude_dependencies = true"), ["live/u"]],
    [block("exclude", 'if = get_env("X", "") == ""', 'actions = ["all"]', "exclude_dependencies = true"), ["live/u"]],
    [block("exclude", "if = false", 'actions = ["all"]', "exclude_dependencies = true"), []],
    [block("exclude", "if = true", 'actions = ["all"]'), []],
    [block("include", 'path = "../missing.hcl"'), []],
  ])("what may exclude a dependency: %j", async (config, expected) => {
    const unit = await described({ ...others, "live/u/terragrunt.hcl": PINNED + on('"../a"') + config }, "live/a");
    expect(unit.excludedBy.map(({ path }) => path)).toEqual(expected);
    expect(unit.everything).toBeNull();
  });

  test("a stack's directory stands for its units", async () => {
    const config = `${on('"../.terragrunt-stack/pair"')}inputs = { x = dependency.d.outputs.db.id }`;
    expect(await edges(config, STACKS)).toEqual([`${APP} *`, `${DB} *`]);
  });

  test("terraform_remote_state is evaluated with the unit's inputs", async () => {
    const data = block(
      'data "terraform_remote_state" "up"',
      'backend = "s3"',
      'config = { bucket = "b", key = var.key }',
    );
    const { remoteStates } = await described({
      "live/u/terragrunt.hcl": 'inputs = { key = "a/state" }',
      "live/u/main.tf": `variable "key" {}\n${data}${resource("data.terraform_remote_state.up.outputs.id")}`,
    });
    expect(remoteStates.map((read) => [read.backend.attributes.get("key"), read.outputs])).toEqual([
      ["a/state", ["id"]],
    ]);
  });
});

test("the binary and the engine", async () => {
  const engine = block("engine", 'source = "github.com/acme/engine"', 'version = get_env("V")');
  const unit = await described({
    "root.hcl": `terraform_binary = "terraform"\n${engine}`,
    "live/u/terragrunt.hcl": INCLUDE + PINNED,
  });
  expect(unit).toMatchObject({
    binary: "terraform",
    engine: { file: "root.hcl", line: 2, fault: "its `version` cannot be known without running Terragrunt" },
  });
});

test("a unit that was already broken fails only the changes that reach it", async () => {
  const files = {
    "root.hcl": ROOT_HCL,
    "good/terragrunt.hcl": INCLUDE + PINNED,
    "bad/terragrunt.hcl": block("include", 'path = find_in_parent_folders("none.hcl")'),
    "far/terragrunt.stack.hcl": component("stack", "a", "github.com/acme/stacks//a"),
  };
  expect(await affected(files, { "good/extra.tf": "" })).toEqual(["good"]);
  expect((await refused(files, { "root.hcl": `${ROOT_HCL}# note` })).join()).toContain("remote `source`");
  expect((await refused(files, { "bad/extra.tf": "" })).join()).toContain("finds no `none.hcl`");
});

describe("a fault fails the change, and destroys nothing", () => {
  const files: Files = { ...STACKS, "u/terragrunt.hcl": INCLUDE + PINNED };
  const stack = (text: string): Files => ({ "live/terragrunt.stack.hcl": text });
  test.each<[Files, string]>([
    [{ "u/terragrunt.hcl": `${INCLUDE}inputs = {\n  a = \n` }, "u/terragrunt.hcl:6: This is not valid HCL."],
    [{ "root.hcl": "\nremote_state {" }, "root.hcl:2: This is not valid HCL."],
    [{ "u/terragrunt.hcl": "" }, "`u` no longer has a `source`, an `include` or a module of its own."],
    [{ "root.hcl": null }, "u/terragrunt.hcl:2: `find_in_parent_folders()` finds no `root.hcl` above `u`."],
    [
      { "u/terragrunt.hcl": PINNED + block("include", 'path = "../x.hcl"') },
      "u/terragrunt.hcl:4: `x.hcl`, which an `include` block names, is not in",
    ],
    [
      { "root.hcl": ROOT_HCL + block("locals", 'x = read_terragrunt_config("terragrunt.hcl")') },
      "read each other in a circle",
    ],
    [{ "modules/app/main.tf": null }, `\`modules/app\`, which is the \`source\` of \`${APP}\`, is not in`],
    [
      { "u/terragrunt.hcl": `${INCLUDE + PINNED}inputs = { a = values.a }` },
      "`u/terragrunt.hcl` uses `values`, and nothing gives it any.",
    ],
    [stack(component("unit", "a", "${values.a}")), "`live/terragrunt.stack.hcl` uses `values`"],
    [stack('unit "a" {'), "live/terragrunt.stack.hcl:1: This is not valid HCL."],
    [
      stack(component("stack", "a", "github.com/acme/stacks//a")),
      "has a remote `source`, so its units cannot be known",
    ],
    [stack(component("stack", "a", "${get_repo_root()}/live")), "holds itself"],
    [
      stack(component("unit", "a", "../modules/app")),
      "`modules/app`, which is the source of `live/.terragrunt-stack/a`, has no terragrunt.hcl.",
    ],
    [stack(component("unit", "a", "../catalog/typo")), "`catalog/typo`, which is the `source` of `live`, is not in"],
    [stack(block('unit "a"', 'source = "../catalog/db"', 'path = get_env("P")')), "cannot be known without running it"],
  ])("%j", async (edits, message) => {
    expect((await refused(files, edits)).join("\n")).toContain(message);
  });
});

describe("what a unit reads", () => {
  const reading = (path: string, more = ""): Files => ({
    "u/terragrunt.hcl": PINNED + more + block("locals", `x = read_terragrunt_config(${path})`),
    "a.hcl": "",
    "b.hcl": "",
  });
  const reads = async (files: Files): Promise<string[]> => {
    const { files: inputs, everything } = await described(files, "u");
    return everything === null ? ["a.hcl", "b.hcl"].filter((file) => inputs.has(file)) : [everything];
  };

  test("a boolean is not its text", async () => {
    expect(await reads(reading('true == "true" ? "../a.hcl" : "../b.hcl"'))).toEqual(["b.hcl"]);
  });

  test("the outputs of an included dependency may be there", async () => {
    const path = 'can(include.root.dependency.d.outputs.id) ? "../a.hcl" : "../b.hcl"';
    const root = block('dependency "d"', 'config_path = "../d"');
    expect(await reads({ ...reading(path, INCLUDE), "root.hcl": root })).toEqual(["a.hcl", "b.hcl"]);
  });

  test("a stack file has `local`", async () => {
    const path = 'try(read_terragrunt_config("../terragrunt.stack.hcl").local.file, "../a.hcl")';
    const stack = block("locals", 'file = "../b.hcl"');
    expect(await reads({ ...reading(path), "terragrunt.stack.hcl": stack })).toEqual(["b.hcl"]);
  });

  test.each([
    [block("overlay", 'path = "x"'), "`u/terragrunt.hcl` has `overlay`, which Planlock does not know"],
    ['inputs = read_anything("x")\n', "`u/terragrunt.hcl` calls `read_anything()`, which Planlock does not know"],
  ])("anything, with %j", async (text, why) => {
    expect(await reads(reading('"../a.hcl"', text))).toEqual([why]);
  });
});
