import { expect, test } from "vitest";
import { affected, answer, backend, entries, linked, refused, resource, yml } from "../change.ts";
import type { Files } from "../origin.ts";

const unit = (more = ""): string => `
include "root" {
  path = find_in_parent_folders("root.hcl")
}
locals {
  version = trimspace(file(find_in_parent_folders("env_version")))
}
terraform {
  source = "../../../modules/m"
}
${more}
`;
const needs = (path: string): string =>
  unit(`dependency "up" {\n config_path = "${path}"\n}\ninputs = { v = dependency.up.outputs.id }`);
const environment = (name: string): Files => ({
  [`live/${name}/env_version`]: "1",
  [`live/${name}/net/terragrunt.hcl`]: unit(),
  [`live/${name}/app/terragrunt.hcl`]: needs("../net"),
});
const ROOT = 'remote_state {\n backend = "s3"\n config = { bucket = "b", key = path_relative_to_include() }\n}\n';
const tree: Files = {
  "live/root.hcl": ROOT,
  "modules/m/main.tf": `terraform {\n backend "s3" {}\n}\n${resource()}`,
  "plain/main.tf": backend("plain"),
  ...environment("dev"),
  ...environment("prod"),
  ...yml(""),
};
const DEV = ["live/dev/app", "live/dev/net"];
const ALL = [...DEV, "live/prod/app", "live/prod/net"];
const editNet = { "live/dev/net/terragrunt.hcl": unit("#") };

test("units stand beside plain stacks, and their source is none", async () => {
  expect((await answer(tree, { "live/dev/net/extra.tf": backend("x") })).known).toEqual([...ALL, "plain"]);
});

test.each<[string, Files, string[]]>([
  ["one environment's version", { "live/dev/env_version": "2" }, DEV],
  ["the module", { "modules/m/more.tf": "" }, ALL],
  ["a plain stack", { "plain/more.tf": "" }, ["plain"]],
  ["a deleted unit", { "live/dev/app/terragrunt.hcl": null }, ["-live/dev/app"]],
  ["a setting", entries("path: '**/prod/app', vars: {v: 1}"), ["live/prod/app"]],
  [
    "targets",
    entries("path: live/dev/app, targets: [default, b], workspace: '{target}'"),
    ["live/dev/app@b", "live/dev/app@default"],
  ],
  [
    "a unit that becomes a plain stack",
    { "live/dev/app/terragrunt.hcl": null, "live/dev/app/main.tf": backend("dev/app") },
    ["live/dev/app"],
  ],
])("%s", async (_, edits, expected) => {
  expect(await affected(tree, edits)).toEqual(expected);
});

test("dependencies and remote states are edges, between both kinds", async () => {
  const reader = 'data "terraform_remote_state" "r" {\n backend = "s3"\n config = { bucket = "b", key = "dev/app" }\n}';
  expect((await linked({ ...tree, "plain/r.tf": reader }, editNet)).stacks).toMatchObject({
    "live/dev/net": { kind: "terragrunt", generatedBy: null, direct: true },
    "live/dev/app": { direct: false, links: { reads: [{ state: "live/dev/net", outputs: ["id"] }] } },
    plain: { kind: "module", links: { after: ["live/dev/app"] } },
  });
});

test("a generated unit names its stack file, and goes with it", async () => {
  const file = "live/gen/terragrunt.stack.hcl";
  const stack = { [file]: 'unit "u" {\n source = "../../units/u"\n path = "u"\n}\n' };
  const template = {
    "units/u/terragrunt.hcl":
      'include "root" {\n path = find_in_parent_folders("root.hcl")\n}\ndependencies {\n paths = ["../../../dev/net"]\n}\n',
  };
  const id = "live/gen/.terragrunt-stack/u";
  expect((await answer(tree, { ...stack, ...template })).stacks).toMatchObject([{ id, generatedBy: file }]);
  const before = { ...tree, ...stack, ...template };
  expect((await answer(before, { [file]: "" })).stacks).toMatchObject([{ id, removed: true, generatedBy: file }]);
  expect(await refused(before, { [file]: "unit {{" })).toContainEqual(expect.stringContaining(`${file}:1`));
  expect(await affected({ ...before, [file]: "unit {{" }, stack)).toEqual([id]);
});

test.each<[Files, string]>([
  [{ "live/dev/net/terragrunt.hcl": needs("../app") }, "`live/dev/app` → `live/dev/net` → `live/dev/app`"],
  [{ "live/dev/app/terragrunt.hcl": needs("../nett") }, "Did you mean `live/dev/net`?"],
  [{ "live/dev/net/terragrunt.hcl": null }, "live/dev/app/terragrunt.hcl:11: `live/dev/app` names `live/dev/net`"],
  [{ "live/dev/app/terragrunt.hcl": "locals {{" }, "live/dev/app/terragrunt.hcl:1"],
  [entries(`path: live/dev/app, source: {url: 'https://example.com/a', sha256: ${"a".repeat(64)}}`), "Terragrunt unit"],
])("refusal %#", async (edits, message) => {
  expect(await refused(tree, edits)).toContainEqual(expect.stringContaining(message));
});

test.each([needs("../gone"), "locals {{"])("a broken unit blocks no other, and can be repaired: %#", async (text) => {
  const before = { ...tree, "live/prod/app/terragrunt.hcl": text };
  expect((await answer(before, editNet)).notes).toMatchObject([{ file: "live/prod/app/terragrunt.hcl" }]);
  expect(await affected(before, environment("prod"))).toEqual(["live/prod/app"]);
});

const editApp = { "live/dev/app/more.tf": "" };
const net = (keys: string): Files => entries(`path: live/dev/net, ${keys}`);
const byInputs = (keys = "vars: {}"): Files => ({
  "live/dev/app/terragrunt.hcl": unit(),
  ...entries(`path: live/dev/net, ${keys}`, "path: live/dev/app, inputs: {v: {from: live/dev/net, output: id}}"),
});

test.each([
  ["workspace: w", "`workspace`"],
  ["backend: {key: other}", "`backend`"],
  ["targets: [a, b], backend: {key: '{target}'}", "targets"],
  ["targets_from: {from: plain, output: o}, workspace: '{target}'", "targets"],
])("a `dependency` is refused on a unit with %s", async (keys, named) => {
  const before = { ...tree, ...net(keys) };
  const message = new RegExp(`^live/dev/app/terragrunt.hcl:11: .* does not know the ${named} that .* with \`inputs\``);
  for (const edits of [editApp, editNet, { "live/dev/app/terragrunt.hcl": null }])
    expect(await refused(before, edits)).toEqual([expect.stringMatching(message)]);
  expect(await refused(tree, net(keys))).toContainEqual(expect.stringMatching(message));
  expect(await affected(before, { "plain/more.tf": "", ...byInputs(keys) })).toContain("live/dev/app");
  expect(await affected(before, { "live/prod/env_version": "2" })).toEqual(ALL.slice(2));
});

test.each(["workspace: default", "backend: {encrypt: true}", "backend: {key: dev/net}", "vars: {v: 1}"])(
  "%s leaves the state where a `dependency` finds it",
  async (keys) => expect(await affected({ ...tree, ...net(keys) }, editNet)).toEqual(DEV),
);

const variable = (commands: string): string =>
  `extra_arguments "w" {\n commands = ${commands}\n env_vars = { TF_WORKSPACE = "w" }\n}`;
test.each([
  [variable('["plan", "output"]'), false, "`TF_WORKSPACE`"],
  [variable('["plan"]'), true, "`TF_WORKSPACE`"],
  [variable('["plan", "output"]'), true, null],
  ['before_hook "w" {\n commands = ["plan"]\n execute = ["tofu", "workspace", "select", "w"]\n}', true, "a hook"],
])("a workspace that a run for outputs would miss is refused: %#", async (block, whole, chooser) => {
  const before = {
    ...tree,
    "live/root.hcl": ROOT.replace("{", `{\n disable_dependency_optimization = ${whole}`),
    "live/dev/net/terragrunt.hcl": unit().replace("terraform {", `terraform {\n${block}`),
  };
  const expected = chooser === null ? [] : [expect.stringContaining(`workspace is chosen by ${chooser}`)];
  expect(await refused(before, editApp)).toEqual(expected);
  expect(await refused({ ...before, ...byInputs() }, editApp)).toEqual(expected);
  expect(await refused({ ...before, ...byInputs("workspace: w") }, editApp)).toHaveLength(chooser === "a hook" ? 1 : 0);
});

test("a dependency on an ignored unit is no fault", async () => {
  expect(await affected({ ...tree, ...yml("ignore: live/dev/net") }, { "live/dev/env_version": "2" })).toEqual([
    "live/dev/app",
  ]);
});

test("`binary` wins over `terraform_binary`, and a note says so", async () => {
  const edit = { "live/dev/app/terragrunt.hcl": unit('terraform_binary = "terraform"') };
  expect(await answer(tree, edit)).toMatchObject({ stacks: [{ settings: { binary: "terraform" } }], notes: [] });
  expect(await answer({ ...tree, ...yml("binary: tofu") }, edit)).toMatchObject({
    stacks: [{ settings: { binary: "tofu" } }],
    notes: [{ summary: expect.stringContaining("`terraform_binary` names another binary") }],
  });
  expect((await answer({ ...tree, ...yml("binary: terraform") }, edit)).notes).toEqual([]);
});
