import { join } from "node:path";
import { execa } from "execa";
import { describe, expect, test } from "vitest";
import { affected, refused, resource } from "../change.ts";
import { checkOut } from "../hcl/checkout.ts";
import type { Files } from "../origin.ts";
import { block, component, unitsOf, INCLUDE, PINNED, ROOT_HCL, source, state } from "./units.ts";

const STACK = "live/terragrunt.stack.hcl";
const at = (name: string): string => `live/.terragrunt-stack/${name}`;
const unit = (name: string, ...more: string[]): string =>
  component("unit", name, "${get_repo_root()}/catalog/app", ...more);
const include = (path: string): string => block('include "shared"', `path = ${path}`);
const autoinclude = (...lines: string[]): string => block("autoinclude", ...lines);

const CATALOG = {
  "root.hcl": ROOT_HCL,
  "modules/app/main.tf": resource(),
  "modules/other/main.tf": resource(),
  "catalog/app/terragrunt.hcl": INCLUDE + source("${get_repo_root()}/modules/app"),
};

const WIRED = {
  ...CATALOG,
  "shared/units.hcl": block('unit "db"', 'source = "../catalog/app"', 'path = "db-${local.env}"'),
  "live/env.txt": "prod\n",
  [STACK]:
    block("locals", 'env = trimspace(file("env.txt"))') +
    include('"../shared/units.hcl"') +
    unit(
      "app",
      autoinclude(
        block(
          'dependency "db"',
          "config_path = unit.db.path",
          'mock_outputs = { id = "mock" }',
          "skip_outputs = false",
        ),
        "inputs = { db = dependency.db.outputs.id }",
      ),
    ) +
    unit("moved", autoinclude(state('{ bucket = "b", key = "${local.env}/moved" }'), source("../../../modules/other"))),
};

test("units, edges and states are those that Terragrunt generates", async () => {
  const cwd = await checkOut(WIRED);
  // Terragrunt 1.0 has as an experiment what 1.1 does by default.
  const terragrunt = async (directory: string, ...args: string[]): Promise<string> =>
    (await execa("terragrunt", args, { cwd: join(cwd, directory), env: { TG_EXPERIMENT: "stack-dependencies" } }))
      .stdout;
  await terragrunt("live", "stack", "generate");
  const found = JSON.parse(await terragrunt("live", "find", "--json", "--dependencies"));
  const theirs = found.filter(({ type }) => type === "unit");
  const { paths, describe: one } = await unitsOf(WIRED);
  expect(paths).toEqual(theirs.map(({ path }) => `live/${path}`).toSorted());
  expect(paths).toEqual([at("app"), at("db-prod"), at("moved")]);
  for (const { path, dependencies = [] } of theirs) {
    expect((await one(`live/${path}`)).edges.map((edge) => edge.path)).toEqual(dependencies.map((to) => `live/${to}`));
  }
  for (const path of [at("db-prod"), at("moved")]) {
    const { remote_state } = JSON.parse(await terragrunt(path, "render", "--json"));
    expect((await one(path)).backend?.attributes.get("key")).toBe(remote_state.config.key);
  }
  expect(await one(at("app"))).toMatchObject({ autoincluded: true, edges: [{ outputs: ["id"], file: STACK }] });
  expect((await one(at("db-prod"))).autoincluded).toBe(false);
});

describe("what a change affects", () => {
  const ALL = [at("app"), at("db-prod"), at("moved")];
  test.each<[Files, string[]]>([
    [{ "shared/units.hcl": `${WIRED["shared/units.hcl"]}# note` }, ALL],
    [{ "modules/other/main.tf": resource("2") }, [at("moved")]],
    [{ "notes.txt": "" }, []],
  ])("%j", async (edits, expected) => {
    expect((await affected(WIRED, edits)).toSorted()).toEqual(expected);
  });

  test.each(["shared/units.hcl", "shared/terragrunt.stack.hcl"])("a unit that moves into %s stays", async (file) => {
    const edits = { [STACK]: include(`"../${file}"`) + unit("a"), [file]: unit("b") };
    expect(await affected({ ...CATALOG, [STACK]: unit("a") + unit("b") + unit("c") }, edits)).toEqual(
      expect.arrayContaining([at("a"), at("b"), `-${at("c")}`]),
    );
    expect((await unitsOf({ ...CATALOG, ...edits })).paths).toEqual([at("a"), at("b")]);
  });

  test("a committed terragrunt.autoinclude.hcl wins over the unit", async () => {
    const files = { ...CATALOG, "u/terragrunt.hcl": INCLUDE + PINNED };
    const patch = { "u/terragrunt.autoinclude.hcl": source("../modules/other") };
    expect(await affected(files, { "modules/other/main.tf": resource("2") })).not.toContain("u");
    expect(await affected({ ...files, ...patch }, { "modules/other/main.tf": resource("2") })).toEqual(["u"]);
  });

  test("update_source_with_cas starts a source from the template", async () => {
    const template = INCLUDE + source("../..//modules/other", "update_source_with_cas = true");
    const files = { ...CATALOG, "catalog/app/terragrunt.hcl": template };
    expect(await affected({ ...files, [STACK]: unit("a") }, { "modules/other/main.tf": resource("2") })).toEqual([
      at("a"),
    ]);
  });
});

test("a stack's autoinclude adds blocks, and replaces those of the same name", async () => {
  const patch = unit("three") + block('unit "two"', 'source = "${get_repo_root()}/catalog/app"', 'path = "second"');
  const inner = ["one", "second", "three"].map((name) => at(`pair/.terragrunt-stack/${name}`));
  const pair = { "catalog/pair/terragrunt.stack.hcl": unit("one") + unit("two") };
  const generated = { [STACK]: component("stack", "pair", "../catalog/pair", autoinclude(patch)) };
  const committed = {
    [STACK]: component("stack", "pair", "../catalog/pair"),
    "catalog/pair/terragrunt.autoinclude.stack.hcl": patch,
  };
  for (const files of [generated, committed])
    expect((await unitsOf({ ...CATALOG, ...pair, ...files })).paths).toEqual(inner);
});

test("the values that Terragrunt writes can be read as a file, also from above", async () => {
  const own = 'read_terragrunt_config("terragrunt.values.hcl").own';
  const above = 'read_terragrunt_config(find_in_parent_folders("terragrunt.values.hcl")).above';
  const { describe: one } = await unitsOf({
    "catalog/app/terragrunt.hcl":
      PINNED + state(`{ bucket = ${above}, key = ${own}, x = file("terragrunt.values.hcl") }`),
    "catalog/one/terragrunt.stack.hcl": unit("a", 'values = { own = "k" }'),
    [STACK]: component("stack", "one", "../catalog/one", 'values = { above = "b" }'),
  });
  const { backend, problems } = await one(at("one/.terragrunt-stack/a"));
  expect(problems).toEqual([]);
  expect(Object.fromEntries(backend!.attributes)).toMatchObject({ bucket: "b", key: "k" });
});

test("a remote unit has the dependencies of its autoinclude, and may read any output", async () => {
  const wiring = autoinclude(block('dependency "a"', "config_path = unit.a.path"));
  const remote = (name: string, ...more: string[]): string => component("unit", name, "github.com/acme/x//u", ...more);
  const { describe: one } = await unitsOf({ [STACK]: remote("a") + remote("b", wiring) });
  expect((await one(at("b"))).edges).toMatchObject([{ path: at("a"), outputs: null, certain: true }]);
});

describe("what is not understood is refused, and destroys nothing", () => {
  const own = state('{ bucket = "b", key = get_path_from_repo_root() }') + PINNED;
  const files = { ...CATALOG, [STACK]: unit("a") + unit("b"), "u/terragrunt.hcl": own };
  const beside = (text: string, more: Files = {}): Files => ({ [STACK]: unit("a") + text, ...more });
  const shared = (text: string): Files => beside(include('"../x.hcl"'), { "x.hcl": text });
  test.each<[Files, string]>([
    [beside(include('"../none.hcl"')), '`path` of `include "shared"` is not known to be a file'],
    [beside(include('get_env("F", "../x.hcl")'), { "x.hcl": unit("b") }), "is not known to be a file"],
    [beside(block("include", 'path = "../x.hcl"'), { "x.hcl": unit("b") }), "Give the block a label"],
    [shared('unit "b" {'), "x.hcl:1: This is not valid HCL."],
    [shared(include('"y.hcl"')), "x.hcl:1: Planlock does not know what `include` does in this file"],
    [shared(unit("a")), 'The stack has `unit "a"` twice.'],
    [beside(unit("b").replace("unit", "units")), "does not know what `units` does"],
    [beside(unit("b", "enabled = false")), 'does not know what `enabled` does in `unit "b"`'],
    [beside(unit("b", block("expansion", "count = 2"))), "does not know what `expansion` does"],
    [beside(unit("b", autoinclude(include('"x.hcl"')))), "does not know what `include` does in an `autoinclude`"],
    [beside(unit("b").replace('path = "b"', 'path = "a/"')), `generate \`${at("a")}\``],
    [beside(unit("b").replace('path = "b"', 'path = "../b"')), "a `path` below the stack"],
    [beside(block('unit "b"', 'path = "b"')), "cannot be known without running it"],
    [beside(unit("b") + component("unit", "c", "../u")), "`u/terragrunt.hcl` has become a template"],
    [
      { "u/child/terragrunt.hcl": block("include", 'path = "../terragrunt.hcl"') },
      "`u/terragrunt.hcl` has become a parent",
    ],
    [{ "top/terragrunt.stack.hcl": include(`"../${STACK}"`) }, `\`${STACK}\` has become a template`],
  ])("%j", async (edits, message) => {
    expect((await refused(files, edits)).join("\n")).toContain(message);
  });
});
