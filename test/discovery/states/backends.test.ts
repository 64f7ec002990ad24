import { describe, expect, test } from "vitest";
import { affected, answer, backend, calls, entries, linked, plainStacks, refused, resource, yml } from "../change.ts";

const block = (type, settings = "") => `terraform {\n ${type} {\n${settings.replaceAll("; ", "\n")}\n}\n}\n`;
const PARTIAL = { "a/main.tf": block('backend "s3"') };
const TOUCH = { "a/more.tf": "" };
const addresses = async (files, more = {}) =>
  Object.fromEntries((await answer(files, TOUCH, {}, more)).stacks.map(({ id, address }) => [id, address]));

describe("backend_files", () => {
  const files = {
    ...PARTIAL,
    ...entries("path: a, targets: [dev, prod], backend_files: [/common.hcl, '{target}.s3.tfbackend']"),
    "common.hcl": 'bucket = "b"\nkey = "overridden"',
    "a/dev.s3.tfbackend": 'key = "dev"',
    "a/prod.s3.tfbackend": 'key = "prod"',
  };

  test("give each target its address, and the last to set a key wins", async () => {
    expect(await addresses(files)).toEqual({ "a@dev": "s3:b/dev", "a@prod": "s3:b/prod" });
    const overridden = entries("path: a, backend_files: /common.hcl, backend: {key: given}");
    expect(await addresses({ ...files, ...overridden })).toEqual({ a: "s3:b/given" });
  });

  test("are inputs, also outside the stack", async () => {
    expect(await affected(files, { "common.hcl": 'bucket = "b"\nencrypt = true' })).toEqual(["a@dev", "a@prod"]);
  });

  const text = 'bucket = "b"\nkey = "prod"\n';
  test.each([
    ["a byte order mark and CRLF", `\uFEFF${text.replaceAll("\n", "\r\n")}`],
    ["comments and blank lines", `# a\n\n// b\n/* c */\n${text}\n\n`],
    ["tabs and no last line end", text.replaceAll(" ", "\t").trim()],
    ["a heredoc's neighbour", `${text}policy = <<-EOT\n  key = "other"\nEOT\n`],
  ])("with %s lead to the same state", async (_, saved) => {
    const { stacks } = await answer(files, { "a/prod.s3.tfbackend": saved });
    expect(stacks.filter(({ id }) => id !== "a@dev")).toMatchObject([{ address: "s3:b/prod", removed: false }]);
  });

  test("may be JSON", async () => {
    const json = { ...entries("path: a, backend_files: b.json"), "a/b.json": '{"bucket": "b", "key": "k"}' };
    expect(await addresses({ ...PARTIAL, ...json })).toEqual({ a: "s3:b/k" });
  });

  test.each([
    ["is deleted", null, "`a/prod.s3.tfbackend` of `a@prod` is not in the repository"],
    ["no longer parses", 'key = "prod', "a/prod.s3.tfbackend:1"],
    ["is saved as UTF-16", Buffer.from('\uFEFFkey = "prod"', "utf16le"), "UTF-16"],
  ])("one that %s is refused, and removes nothing", async (_, saved, message) => {
    expect(await refused(files, { "a/prod.s3.tfbackend": saved })).toEqual([expect.stringContaining(message)]);
  });

  test("of an existing stack are the default branch's to name, and those of a new one the pull request's", async () => {
    const before = { ...PARTIAL, ...entries("path: a, backend_files: x"), "a/x": text, "a/y": 'key = "y"' };
    const edits = {
      ...entries("path: a, backend_files: y", "path: n, backend_files: z, env_values: {A: b}"),
      ...TOUCH,
      "n/main.tf": PARTIAL["a/main.tf"],
      "n/z": 'bucket = "b"\nkey = "n"',
    };
    const { stacks, notes } = await answer(before, edits);
    expect(stacks).toMatchObject([
      { address: "s3:b/prod" },
      { address: "s3:b/n", settings: { envValues: { A: "b" } } },
    ]);
    expect(notes[0].summary).toContain("point `a` at another state");
  });
});

describe("env_values", () => {
  test.each([
    ['backend "http"', "", "TF_HTTP_ADDRESS: 'https://h/{stack}'", "http:h/a"],
    ['backend "s3"', 'bucket = "b"; key = "k"', "AWS_ENDPOINT_URL_S3: 'https://m'", "s3:m/b/k"],
    ['backend "s3"', 'bucket = "b"; key = "k"', "TF_WORKSPACE: w", "s3:b/env:/w/k"],
    ['backend "pg"', "", "PG_CONN_STR: 'postgres://h/d', PG_SCHEMA_NAME: s", "pg:h:5432/d/s/states"],
    [
      "cloud",
      'workspaces { tags = ["t"] }',
      "TF_CLOUD_ORGANIZATION: o, TF_WORKSPACE: w",
      "remote:app.terraform.io/o/w",
    ],
  ])("complete %s {%s} with %s", async (type, settings, values, address) => {
    expect(await addresses({ "a/main.tf": block(type, settings), ...yml(`env_values: {${values}}`) })).toEqual({
      a: address,
    });
  });

  test("decide which file a variable leads to", async () => {
    const main = `${backend("a")}variable "n" { default = "x" }\n${resource('file("../data/${var.n}")')}`;
    const files = { "a/main.tf": main, "data/x": "", "data/y": "", ...yml("env_values: {TF_VAR_n: y}") };
    expect([await affected(files, { "data/y": "1" }), await affected(files, { "data/x": "1" })]).toEqual([["a"], []]);
  });

  test("decide what a unit's `get_env` gives", async () => {
    const unit = 'remote_state {\n backend = "s3"\n config = { bucket = get_env("BUCKET", "x"), key = "k" }\n}\n';
    const files = { ...PARTIAL, "a/terragrunt.hcl": unit, ...yml("env_values: {BUCKET: b}") };
    expect(await addresses(files)).toEqual({ a: "s3:b/k" });
  });
});

describe("a backend that is spelled another way", () => {
  const [S3, HOSTED] = ['bucket = "b"; key = "k"', 'organization = "o"; workspaces { name = "w" }'];
  const AZURE = 'storage_account_name = "s"; container_name = "c"; key = "k"';
  test.each([
    ["s3", `${S3}; endpoints = { s3 = "https://m" }`, S3],
    ["s3", `${S3}; endpoint = "http://10.0.0.1:9000"`, `${S3}; endpoint = "https://minio"`],
    ["s3", S3, 'bucket = "b"; key = "./k"'],
    ["s3", S3, `${S3}; workspace_key_prefix = "p"; region = "r"`],
    ["s3", S3, 'key = "k"'],
    ["gcs", 'bucket = "b"; prefix = "p"', 'bucket = "b"; prefix = "/p/"'],
    ["azurerm", AZURE, `${AZURE}; resource_group_name = "g"`],
    ["http", 'address = "https://h/state/a"', ""],
    ["http", 'address = "https://h/state/a"', 'address = "https://H:443/state%2Fa/"'],
    ["http", 'address = "https://h/state/a"', 'address = "https://other/state/a"'],
    ["pg", 'conn_str = "postgres://h/d"', 'conn_str = "host=10.0.0.1 port=6432 dbname=d"'],
    ["pg", 'conn_str = "postgres://h/d"; schema_name = "s"', 'schema_name = "s"'],
    ["pg", 'conn_str = "postgres://h/d"; schema_name = "s"', 'conn_str = "postgres://h/d"'],
    ["consul", 'path = "p"; address = "c:8500"; datacenter = "d"', 'path = "p"'],
    ["kubernetes", 'secret_suffix = "s"; config_context = "c"', 'secret_suffix = "s"'],
    ["kubernetes", 'secret_suffix = "s"; namespace = "n"', 'secret_suffix = "s"'],
    ["remote", `hostname = "tfe"; ${HOSTED}`, HOSTED],
  ])("%s {%s} as {%s} removes nothing, or has the two states compared", async (type, was, now) => {
    const [before, edits] = [was, now].map((settings) => ({ "a/main.tf": block(`backend "${type}"`, settings) }));
    Object.assign(before, yml("env: {PG_SCHEMA_NAME: schema, KUBE_NAMESPACE: namespace}"));
    expect(await affected(before, edits)).toEqual(["a"]);
    const { stacks } = await linked(before, edits, { comparesStates: true });
    expect(stacks["a:removed"]?.successors ?? ["a"]).toEqual(["a"]);
  });

  test("`remote` as `cloud` is the same state", async () => {
    const { stacks } = await linked(
      { "a/main.tf": block('backend "remote"', HOSTED) },
      { "a/main.tf": block("cloud", HOSTED) },
      { comparesStates: true },
    );
    expect(Object.keys(stacks)).toEqual(["a"]);
  });

  test("a renamed target has its two states compared, and succeeds the old one", async () => {
    const named = (name) => entries(`path: a, targets: [kept, ${name}], workspace: '{target}'`);
    const { stacks, compared } = await answer(
      { ...plainStacks("a"), ...named("old") },
      named("new"),
      {},
      { comparesStates: true },
    );
    expect(stacks.map(({ id, successors }) => [id, successors])).toEqual([
      ["a@new", undefined],
      ["a@old", [stacks[0].state]],
    ]);
    expect(compared.toSorted()).toEqual(stacks.map(({ state }) => state).toSorted());
  });

  test("any other change of address has the old state compared with the new one", async () => {
    const moved = { "a/main.tf": null, "b/main.tf": block('backend "gcs"', 'bucket = "x"') + resource() };
    const { stacks } = await linked({ "a/main.tf": backend("a") + resource() }, moved, { comparesStates: true });
    expect(stacks.a).toMatchObject({ removed: true, successors: ["b"] });
  });
});

test.each([
  ["basename(get_repo_root())", "s3:b/infra", "s3:b/tree"],
  ["upper(substr(basename(get_repo_root()), 0, 3))", "s3:b/INF", "s3:b/TRE"],
  ["basename(get_parent_terragrunt_dir())", "s3:b/infra", "s3:b/tree"],
  ["basename(dirname(get_terragrunt_dir()))", "s3:b/infra", "s3:b/tree"],
  ["path_relative_to_include()", "s3:b/a", undefined],
])("a state key of %s is given with the address that the first release led to", async (key, address, formerAddress) => {
  const files = {
    ...PARTIAL,
    "root.hcl": `remote_state {\n backend = "s3"\n config = { bucket = "b", key = ${key} }\n}\n`,
    "a/terragrunt.hcl": 'include {\n path = find_in_parent_folders("root.hcl")\n}\n',
  };
  const [stack] = (await answer(files, TOUCH, {}, { earlierApplies: true })).stacks;
  expect([stack.address, stack.formerAddress]).toEqual([address, formerAddress]);
});

describe("workspaces", () => {
  const prefixed = (path) => ({
    [`${path}/main.tf`]: backend("terraform.tfstate", `workspace_key_prefix = "${path}"`),
  });
  const roots = { ...prefixed("a"), ...prefixed("b") };
  const LISTED = yml("targets_from: workspaces");

  /** Asks again with the listing that the first answer calls for. */
  async function listed(before, edits, names, more = {}) {
    const lists = (await answer(before, edits)).stacks
      .filter(({ links }) => links.listsWorkspaces)
      .map(({ state, links }) => ({ state, output: links.targetsFrom.output, names }));
    return answer(before, edits, {}, { lists, ...more });
  }
  const ids = ({ stacks }) => stacks.map(({ id, removed }) => (removed ? `-${id}` : id));

  test("roots that differ only by their prefix are each a stack, and none is planned in `default`", async () => {
    const { stacks, notes } = await answer(roots, TOUCH);
    expect(stacks).toMatchObject([
      { id: "a", links: { blocked: { remedy: expect.stringContaining("targets_from") } } },
    ]);
    expect(notes).toEqual([stacks[0].links.blocked]);
    expect(await affected(roots, { "b/main.tf": null })).toEqual([]);
    expect(await addresses({ ...roots, ...yml("workspace: w") })).toEqual({ a: "s3:b/a/w/terraform.tfstate" });
  });

  test("roots with one backend are still refused", async () => {
    expect(await refused(plainStacks("a"), { "b/main.tf": backend("a") })).toEqual([
      expect.stringContaining("share one state"),
    ]);
  });

  test.each([
    ["workspaces", ["a@default", "a@dev", "a@prod"]],
    ["{workspaces: ['p*', dev]}", ["a@dev", "a@prod"]],
    ["{workspaces: '!d*'}", ["a@prod"]],
  ])("`targets_from: %s` gives %j", async (choice, targets) => {
    const found = await listed({ ...prefixed("a"), ...yml(`targets_from: ${choice}`) }, TOUCH, [
      "default",
      "dev",
      "prod",
    ]);
    expect(ids(found)).toEqual(["a", ...targets]);
    expect(found.stacks.at(-1)).toMatchObject({
      address: "s3:b/a/prod/terraform.tfstate",
      settings: { workspace: "prod" },
    });
  });

  test.each([
    [[], "has no workspace in use"],
    [["fine", "a+b"], "`a+b`, and a target's name"],
    [Array.from({ length: 501 }, (_, n) => `w${n}`), "more than 500 workspaces"],
  ])("a listing that cannot be planned whole blocks its directory (%#)", async (names, why) => {
    const [list] = (await listed({ ...roots, ...LISTED }, TOUCH, names)).stacks;
    expect(list.links.blocked.summary).toContain(why);
  });

  test("a narrower list, or none, destroys nothing, and deleting the directory destroys each workspace", async () => {
    const [before, names] = [{ ...prefixed("a"), ...LISTED }, ["dev", "prod"]];
    for (const narrower of ["targets_from: {workspaces: dev}", "targets: [dev]\nworkspace: '{target}'"]) {
      const { stacks, notes } = await listed(before, { ...yml(narrower), ...TOUCH }, names);
      expect(stacks.filter(({ removed, kind }) => removed && kind !== "targets")).toEqual([]);
      expect(notes.map(({ summary }) => summary)).toContain(
        "`a@prod` will no longer be planned, and nothing there is destroyed.",
      );
    }
    expect(ids(await listed(before, { "a/main.tf": null }, names))).toEqual(["-a", "-a@dev", "-a@prod"]);
  });

  test("a directory that moves keeps its workspaces", async () => {
    const before = { ...prefixed("a"), ...LISTED };
    const found = await listed(before, { "a/main.tf": null, "c/main.tf": before["a/main.tf"] }, ["dev"]);
    expect(ids(found).filter((id) => id.includes("@"))).toEqual(["c@dev"]);
  });

  test("a respelled backend has each workspace's two states compared", async () => {
    const respelled = {
      "a/main.tf": backend("terraform.tfstate", 'workspace_key_prefix = "a"\nendpoint = "https://m"'),
    };
    const { stacks } = await listed({ ...prefixed("a"), ...LISTED }, respelled, ["dev"], { comparesStates: true });
    const [now, ...removed] = stacks.filter(({ kind }) => kind !== "targets");
    expect([now.id, removed.map(({ successors }) => successors)]).toEqual(["a@dev", [[now.state]]]);
  });

  test.each([
    ["workspace: w", "is given `w` as well"],
    ["backend: {key: '{target}'}", "`backend` cannot depend on a target"],
  ])("a list beside %s is refused", async (setting, why) => {
    expect((await refused(prefixed("a"), { ...yml("targets_from: workspaces", setting), ...TOUCH })).join()).toContain(
      why,
    );
  });
});

test("a directory that only holds text for units to generate is no stack", async () => {
  const generates = (name) =>
    `generate "${name}" {\n path = "${name}.tf"\n if_exists = "overwrite"\n contents = file("../${name}/main.tf")\n}\n`;
  const files = {
    "provider/main.tf": 'provider "aws" {}\ndata "aws_region" "here" {}\n',
    "partial/main.tf": PARTIAL["a/main.tf"],
    "real/main.tf": backend("real") + resource(),
    "a/main.tf": resource(),
    "a/terragrunt.hcl": `${generates("provider")}${generates("partial")}inputs = { text = file("../real/main.tf") }\n`,
  };
  const { known, stacks, notes } = await answer(files, { "provider/main.tf": 'provider "aws" {}' });
  expect([known, stacks.map(({ id }) => id), notes]).toEqual([["a", "real"], ["a"], []]);
});

test("a module with a stray terragrunt.hcl is refused with the way out, and is still an input once ignored", async () => {
  const files = {
    "a/main.tf": backend("a") + calls("../modules/m"),
    "modules/m/main.tf": resource(),
    "modules/m/terragrunt.hcl": 'dependencies {\n paths = ["../gone"]\n}\n',
  };
  const edit = { "modules/m/main.tf": resource("2") };
  expect(await refused(files, edit)).toEqual([
    expect.stringContaining("If `modules/m` is never run by itself, list it under `ignore`"),
  ]);
  expect(await affected({ ...files, ...yml("ignore: modules") }, edit)).toEqual(["a"]);
});

test("a `path` with many wildcards is matched against a long directory at once", async () => {
  const path = "a".repeat(200);
  const rules = entries(`path: '${"*a".repeat(8)}*b', approvals: 3`, `path: '${"*a".repeat(40)}', max_destroy: 2`);
  const { stacks } = await answer({ ...plainStacks(path), ...rules }, { [`${path}/more.tf`]: "" });
  expect(stacks).toMatchObject([{ rules: { approvals: 1, maxDestroy: 2 } }]);
});
