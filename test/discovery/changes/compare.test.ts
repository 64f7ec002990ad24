/// <reference types="node" />
import { describe, expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/config/operator/allowlist.ts";
import { Sources } from "../../../src/discovery/modules/sources.ts";
import { DefaultBranch } from "../../../src/discovery/roots/default-branch.ts";
import { readConfig } from "../../../src/discovery/settings/config-file.ts";
import { affected, answer, ask, backend, calls, resource, treeOf } from "../change.ts";
import type { Files } from "../origin.ts";

const PROVIDER = 'provider "null" {}\n';
const MODULE = `variable "v" {}\n${resource("var.v")}`;
const PARTIAL = 'terraform {\n  backend "s3" {}\n}\n';
const stack = backend("a") + resource();

describe("roots", () => {
  test.each<[string, Files, string[]]>([
    ["a backend, even if called", { "main.tf": backend("r") + calls("./a"), "a/main.tf": stack }, [".", "a"]],
    ["a cloud block", { "a/main.tf": 'terraform {\n cloud {\n organization = "o"\n }\n}' }, ["a"]],
    ["a provider, unless called", { "a/main.tf": PROVIDER + calls("../m/"), "m/main.tf": PROVIDER }, ["a"]],
    [
      "an ignored caller has no say",
      { "a/a.tf": PROVIDER, "x/a.tf": calls("../a"), "planlock.yml": "ignore: x" },
      ["a"],
    ],
    [
      "resources that run as they stand",
      { "a/a.tf": resource(), "b/a.tf": MODULE, "b/terraform.tfvars": "" },
      ["a", "b"],
    ],
    ["unused modules", { "modules/a/a.tf": resource(), "lib/a.tf": MODULE }, []],
    [
      "a literal path, but no glob",
      { "a/a.tf": MODULE, "b/a.tf": MODULE, "planlock.yml": "stacks: [{path: ./a/}, {path: 'b*'}]" },
      ["a"],
    ],
    ["shared files", { "common/b.tf": PARTIAL + PROVIDER, "a/b.tf": { link: "../common/b.tf" } }, ["a"]],
    [
      "a root whose backend file another links to",
      { "a/b.tf": PARTIAL, "a/r.tf": resource(), "b/b.tf": { link: "../a/b.tf" } },
      ["a", "b"],
    ],
    ["JSON", { "a/a.tofu.json": '{"terraform": [{"backend": {"s3": {}}}]}' }, ["a"]],
    [".tofu hides .tf", { "a/a.tf": stack, "a/a.tofu": "", "b/a.tofu": backend("b") }, ["b"]],
    [
      "but not from Terraform",
      { "a/a.tf": stack, "a/a.tofu": "", "b/a.tofu": stack, "planlock.yml": "binary: terraform" },
      ["a"],
    ],
    ["hidden and generated files", { "a/.a.tf": stack, ".terraform/modules/a/a.tf": stack }, []],
    ["CR alone, after a comment", { "a/a.tf": `#\n${stack}`.replaceAll("\n", "\r") }, ["a"]],
    ["a BOM and CRLF", { "a/a.tf": `\uFEFF${stack.replaceAll("\n", "\r\n")}` }, ["a"]],
  ])("%s", async (_, files, expected) => {
    expect((await answer(files, {})).known).toEqual(expected);
  });

  test("changed configuration that no stack uses gets a note", async () => {
    expect(await answer({}, { "lib/a.tf": MODULE })).toMatchObject({ stacks: [], notes: [{ file: "lib/a.tf" }] });
  });

  test("a module that loses its last caller is not planned", async () => {
    expect(await affected({ "a/a.tf": backend("a") + calls("../m"), "m/a.tf": PROVIDER }, { "a/a.tf": stack })).toEqual(
      ["a"],
    );
  });
});

describe("state identity", () => {
  const block = (type: string, body: string) =>
    `terraform {\n backend "${type}" {\n${body.replaceAll("; ", "\n")}\n }\n}\n`;
  test.each<[string, string, string, boolean]>([
    [
      "s3",
      'bucket = "b"; key = "k"',
      'key = "k"; bucket = "b"; encrypt = true; dynamodb_table = "l"; region = "r"',
      true,
    ],
    ["s3", 'bucket = "b"; key = "k"', 'bucket = "b"; key = "k"; workspace_key_prefix = "p"', true],
    ["s3", 'bucket = "b"; key = "k"', 'bucket = "b"; key = "other"', false],
    [
      "s3",
      'bucket = "b"; key = "k"; endpoint = "https://m"',
      'bucket = "b"; key = "k"; endpoints = { s3 = "https://m/" }',
      true,
    ],
    ["s3", 'bucket = "b"; key = "k"', 'bucket = "b"; key = "k"; endpoints = { s3 = "https://m" }', false],
    ["gcs", 'bucket = "b"; prefix = "p/"', 'bucket = "b"; prefix = "p"; credentials = "c"', true],
    [
      "azurerm",
      'storage_account_name = "s"; container_name = "c"; key = "k"',
      'storage_account_name = "s"; container_name = "d"; key = "k"',
      false,
    ],
    ["http", 'address = "https://u:p@h/s?token=1"', 'address = "https://h:443/s?token=2"; lock_address = "l"', true],
    ["http", 'address = "https://h/s?name=1"', 'address = "https://h/s?name=2"', false],
    [
      "pg",
      'conn_str = "postgres://u:p@h/d?sslmode=disable"',
      'conn_str = "host=h dbname=d"; schema_name = "terraform_remote_state"',
      true,
    ],
    ["pg", 'conn_str = "postgres://h/d"', 'conn_str = "postgres://h/d"; schema_name = "s"', false],
    [
      "remote",
      'organization = "o"; workspaces { name = "w" }',
      'hostname = "app.terraform.io"; organization = "o"; workspaces { name = "w" }',
      true,
    ],
    ["kubernetes", 'secret_suffix = "s"', 'secret_suffix = "s"; namespace = "default"', true],
    ["local", 'path = "/s/a"', 'path = "/s/./a"', true],
    ["s3", 'bucket = "b"', 'bucket = "b"', false],
  ])("%s: moving from %s to %s", async (type, before, after, same) => {
    const found = await affected({ "a/a.tf": block(type, before) }, { "a/a.tf": null, "b/a.tf": block(type, after) });
    expect(found).toEqual(same ? ["b"] : ["-a", "b"]);
  });

  const BY_PATH = { "a/a.tf": PARTIAL, "planlock.yml": "backend: {bucket: b, key: '{stack}'}" };
  const BY_ENTRY = { "a/a.tf": PARTIAL, "planlock.yml": "stacks: [{path: a, backend: {bucket: b, key: a}}]" };
  test.each<[string, Files, Files, string[]]>([
    ["deleted", { "a/a.tf": stack }, { "a/a.tf": null }, ["-a"]],
    ["pointed elsewhere", { "a/a.tf": stack }, { "a/a.tf": backend("z") }, ["a", "-a:removed"]],
    ["overridden", { "a/a.tf": stack }, { "a/override.tf": backend("z") }, ["a", "-a:removed"]],
    [
      "by a variable",
      { "a/a.tf": backend("${var.k}"), "a/terraform.tfvars": 'k = "a"' },
      { "a/terraform.tfvars": 'k = "b"' },
      ["a", "-a:removed"],
    ],
    ["its key made unknown", { "a/a.tf": stack }, { "a/a.tf": backend("${var.k}") }, ["a"]],
    ["its key spelt out", { "a/a.tf": backend("${var.k}") }, { "a/a.tf": stack }, ["a"]],
    [
      "its bucket made unknown, beside another key",
      { "a/a.tf": stack },
      { "a/a.tf": backend("z").replace('"b"', "var.b") },
      ["a", "-a:removed"],
    ],
    ["its backend deleted", { "a/a.tf": stack }, { "a/a.tf": PROVIDER }, ["a", "-a:removed"]],
    ["made a module", { "a/a.tf": stack }, { "a/a.tf": PROVIDER, "b/a.tf": backend("b") + calls("../a") }, ["-a", "b"]],
    [
      "moved under ignore",
      { "a/a.tf": stack, "planlock.yml": "ignore: x" },
      { "a/a.tf": null, "x/a.tf": stack },
      ["-a"],
    ],
    ["ignored by itself", { "a/a.tf": stack }, { "a/b.tf": "", "planlock.yml": "ignore: a" }, ["a"]],
    ["moved, with {stack}", BY_PATH, { "a/a.tf": null, "b/a.tf": PARTIAL }, ["-a", "b"]],
    ["deleted with its entry", BY_ENTRY, { "a/a.tf": null, "planlock.yml": "" }, ["-a"]],
    [
      "moved with its entry",
      BY_ENTRY,
      { "a/a.tf": null, "b/a.tf": PARTIAL, "planlock.yml": BY_ENTRY["planlock.yml"].replace("path: a", "path: b") },
      ["b"],
    ],
    ["given a backend", { "a/a.tf": PROVIDER }, { "a/a.tf": stack }, ["a"]],
    [
      "deleted with no backend",
      { "a/a.tf": PROVIDER, "b/a.tf": block("local", "") },
      { "a/a.tf": null, "b/a.tf": null },
      [],
    ],
    ["a shared state untangled", { "a/a.tf": stack, "b/a.tf": stack }, { "b/a.tf": backend("b") }, ["b"]],
    ["a shared state elsewhere", { "a/a.tf": stack, "b/a.tf": stack }, { "c/a.tf": backend("c") }, ["c"]],
  ])("%s", async (_, before, edits, expected) => {
    expect(await affected(before, edits)).toEqual(expected);
  });

  test("a stack that was applied here and makes its backend unknown has both states compared", async () => {
    const [{ state }] = (await answer({}, { "a/a.tf": stack })).stacks;
    const context = { owner: "acme", repo: "infra", sources: new Sources() };
    const tree = treeOf({ "a/a.tf": stack });
    const { config } = await readConfig(tree);
    const { value } = await DefaultBranch.of(tree, config.value, { limits: DEFAULT_LIMITS, lists: [] }, context);
    const edits = { "a/a.tf": stack.replace('"b"', "var.b") };
    const applied = { code: {}, scan: () => value.scan(tree), underItsRules: () => value.scan(treeOf(edits)) };
    const asked = await ask({}, edits, {}, { held: [{ state, stackId: "a", applied }], comparesStates: true });
    const { stacks, compared } = asked.value;
    expect(stacks).toMatchObject([{ id: "a" }, { id: "a:removed", state, successors: [stacks[0].state] }]);
    expect(compared).toEqual([state, stacks[0].state]);
  });

  test("a removed stack has the settings that led to its state", async () => {
    expect((await answer(BY_ENTRY, { "a/a.tf": null, "planlock.yml": null })).stacks).toMatchObject([
      { removed: true, from: "base", settings: { backend: { bucket: "b", key: "a" } } },
    ]);
  });

  test("two stacks may not share a state", async () => {
    expect(await ask({ "a/a.tf": stack }, { "b/a.tf": stack })).toMatchObject({
      problems: [{ summary: expect.stringContaining("`a`, `b` share one state"), file: "b/a.tf" }],
    });
  });
});

describe("whose settings count", () => {
  const before = { "a/a.tf": stack, "planlock.yml": "max_destroy: 1\nstacks: [{path: 'dev/**', max_destroy: 50}]" };
  const proposal = "max_destroy: 9\nvars: {v: 1}\nworkspace: w\nbinary: terraform";

  test("a pull request sets vars, and all the settings of a new stack, but no rules", async () => {
    const { stacks, notes } = await answer(before, { "planlock.yml": proposal, "n/a.tf": backend("n") });
    expect(stacks).toMatchObject([
      { id: "a", rules: { maxDestroy: 1 }, settings: { vars: { v: 1 }, workspace: null, binary: "tofu" } },
      { id: "n", rules: { maxDestroy: 1 }, settings: { vars: { v: 1 }, workspace: "w", binary: "terraform" } },
    ]);
    expect(notes.map((note) => note.summary)).toEqual([
      "Warning: after the merge, these settings point `a` at another state.",
      "The change to `max_destroy` for `a`, `n` takes effect after the merge.",
      "The change to `binary` for `a` takes effect after the merge.",
      "The change to `workspace` for `a` takes effect after the merge.",
    ]);
  });

  test("a moved stack keeps its rules and binary", async () => {
    const { stacks } = await answer(before, {
      "a/a.tf": null,
      "dev/a/a.tf": stack,
      "planlock.yml": "binary: terraform",
    });
    expect(stacks).toMatchObject([
      { id: "dev/a", reason: "it moved from `a`", rules: { maxDestroy: 1 }, settings: { binary: "tofu" } },
    ]);
  });

  test.each<[string, Files]>([
    ["no file", {}],
    ["an invalid file", { "planlock.yml": "max_destroy: [" }],
    ["both files", { "planlock.yml": "", "planlock.yaml": "" }],
  ])("with %s on the default branch, a change to it alone is validated and plans nothing", async (_, files) => {
    const base = { "a/a.tf": stack, ...files };
    expect(await affected(base, { "planlock.yml": proposal, "planlock.yaml": null })).toEqual([]);
    expect(await ask(base, { "planlock.yml": "\nnope: 1", "planlock.yaml": null })).toMatchObject({
      problems: [{ line: 2 }],
    });
  });

  test("every other change fails while it is invalid", async () => {
    expect(await ask({ "planlock.yml": "nope: 1" }, { "planlock.yml": "", "README.md": "" })).toMatchObject({
      problems: [{ summary: expect.stringMatching(/^On the default branch/), file: "planlock.yml", line: 1 }],
    });
  });

  test("an entry that matches nothing gets a note", async () => {
    const { notes } = await answer({ "live/a/a.tf": stack }, { "planlock.yml": "stacks: [{path: live}]" });
    expect(notes).toMatchObject([{ remedy: "Write `live/**` for the stacks below it." }]);
  });
});

describe("broken files", () => {
  test.each<[string, string | Buffer, number]>([
    ["a/b.tf", 'locals {\n  a = 1\n  b = "open\n}\n', 3],
    ["a/b.tf", 'locals {}\n\nresource "a" "b" {\n  c = 1\n', 3],
    ["a/b.tf", "locals {}\n}\n", 2],
    ["a/b.tf", "locals {\n  a = [1, 2\n}\n", 3],
    ["a/b.tf", Buffer.from("\uFEFFlocals {}", "utf16le"), 1],
    ["a/b.tf.json", '{\n  "locals": {\n    "a": 1,\n  }\n}', 4],
    ["a/terraform.tfvars", "a = 1\nb = = 2\n", 2],
    ["modules/unused/b.tf", "locals {\n  a b c\n}", 2],
  ])("%s with %j", async (file, content, line) => {
    expect(await ask({ "a/a.tf": stack }, { [file]: content })).toMatchObject({ problems: [{ file, line }] });
  });

  test.each([
    ["#".repeat(5 * 1024 * 1024), "larger than 4 MiB"],
    [`a = ${"[".repeat(20_000)}${"]".repeat(20_000)}`, "nested too deeply"],
  ])("past a limit %#", async (content, summary) => {
    expect(await ask({}, { "a/a.tf": content })).toMatchObject({
      problems: [{ summary: expect.stringContaining(summary) }],
    });
  });

  test("too many files are refused before any is parsed", async () => {
    const files = Object.fromEntries(Array.from({ length: 20_001 }, (_, n) => [`a/${n}.tf`, ""]));
    expect(await ask({}, files)).toMatchObject({ problems: [{ summary: expect.stringContaining("20,000") }] });
  });

  const broken = `x = "\n${backend("a")}${calls("../m")}`;
  test.each([broken, stack.replace('"a"', '"a'), stack.replace("}\n}", "}")])(
    "a repair is no removal: %j",
    async (text) => {
      expect(await affected({ "a/a.tf": text }, { "a/a.tf": stack })).toEqual(["a"]);
    },
  );

  test("an unrelated one is a note, until a module that it calls changes", async () => {
    const before = { "a/a.tf": broken, "b/a.tf": backend("b"), "m/a.tf": MODULE };
    expect(await answer(before, { "b/b.tf": "" })).toMatchObject({
      stacks: [{ id: "b" }],
      notes: [{ file: "a/a.tf" }],
    });
    expect(await ask(before, { "m/b.tf": "" })).toMatchObject({ problems: [{ file: "a/a.tf" }] });
  });

  test("a backend that is lost through a symlink fails, and destroys nothing", async () => {
    const before = { "common/b.tf": backend("a"), "a/b.tf": { link: "../common/b.tf" } };
    expect(await ask(before, { "common/b.tf": null })).toMatchObject({ problems: [{ file: "a/b.tf" }] });
  });
});
