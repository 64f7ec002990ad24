import { mkdir, mkdtemp, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { describe, expect, onTestFinished, test } from "vitest";
import { affected, backend, refused } from "../change.ts";
import type { Files } from "../origin.ts";
import { block, component, described, INCLUDE, PINNED, ROOT_HCL, source, state } from "./units.ts";

const KEY = '"${path_relative_to_include()}/state"';
const keyed = (bucket: string, key = KEY): string => state(`{ bucket = ${bucket}, key = ${key} }`);
const generated = (...lines: string[]): string =>
  block(
    'generate "b"',
    'path = "backend.tf"',
    "contents = <<EOF",
    block("terraform", block('backend "s3"', ...lines)),
    "EOF",
  );
const hook = (...lines: string[]): string => block("terraform", ...lines);

describe("an edit of root.hcl", () => {
  const files = (root: string): Files => ({ "root.hcl": root, "u/terragrunt.hcl": INCLUDE + PINNED });
  const ACCOUNT = '"state-${get_aws_account_id()}"';

  test.each<[string, string, string]>([
    ["remote_state to generate", ROOT_HCL, generated('bucket = "b"', `key = ${KEY}`, 'encrypt = ${get_env("E")}')],
    ["a literal to a merge", ROOT_HCL, state(`merge({ bucket = "old", key = ${KEY} }, { bucket = "b" })`)],
    [
      "a directive",
      ROOT_HCL,
      generated("%{ if 1 < 2 ~}", 'bucket = "b"', "%{ else }", 'bucket = "c"', "%{ endif }", `key = ${KEY}`),
    ],
    ["a default of get_env", keyed('get_env("B", "a")'), keyed('"${get_env("P", "")}b"')],
    ["a literal to an account's id", keyed('"state-123"'), keyed(ACCOUNT)],
    ["an account's id to a literal", keyed(ACCOUNT), keyed('"state-123"')],
    [
      "a backend file",
      ROOT_HCL,
      ROOT_HCL + hook(block('extra_arguments "i"', 'arguments = ["-backend-config=/etc/b.hcl"]')),
    ],
  ])("destroys nothing: %s", async (_, before, after) => {
    expect(await affected(files(before), { "root.hcl": after })).toEqual(["u"]);
  });

  test.each<[string, string, string]>([
    ["another bucket", ROOT_HCL, keyed('"c"')],
    ["another key in an unknown bucket", keyed(ACCOUNT), keyed(ACCOUNT, '"other"')],
    [
      "a key as an argument",
      ROOT_HCL,
      ROOT_HCL + hook(block('extra_arguments "i"', 'arguments = ["-backend-config=key=k"]')),
    ],
  ])("moves the state: %s", async (_, before, after) => {
    expect((await affected(files(before), { "root.hcl": after })).toSorted()).toEqual(["-u:removed", "u"]);
  });
});

test("a template that becomes remote keeps its state", async () => {
  const files = {
    "root.hcl": ROOT_HCL,
    "catalog/a/terragrunt.hcl": INCLUDE + PINNED,
    "live/terragrunt.stack.hcl": component("unit", "a", "../catalog/a"),
  };
  const edits = {
    "catalog/a/terragrunt.hcl": null,
    "live/terragrunt.stack.hcl": component("unit", "a", "github.com/a/b//a"),
  };
  expect(await affected(files, edits)).toEqual(["live/.terragrunt-stack/a"]);
});

describe("two units", () => {
  const pair = (root: string): Files => ({
    "root.hcl": root,
    "a/terragrunt.hcl": INCLUDE + PINNED,
    "b/terragrunt.hcl": INCLUDE + PINNED,
  });
  const SAME = keyed('"b"', '"k"');

  test("are refused when they share a state", async () => {
    expect((await refused({}, pair(SAME))).join()).toMatch(/`a`.*`b`.*state/);
  });

  test.each([
    ["an unknown bucket", keyed('get_env("B", "b")', '"k"')],
    ["a key from a command", keyed('"b"', 'run_cmd("pwd")')],
    ["a config that is partly unknown", state('merge({ bucket = "b", key = "k" }, jsondecode(get_env("C")))')],
    [
      "a workspace from a hook",
      SAME + hook(block('before_hook "w"', 'execute = ["tofu", "workspace", "select", get_env("W")]')),
    ],
    [
      "a workspace from a variable",
      SAME + hook(block('extra_arguments "w"', "env_vars = { TF_WORKSPACE = basename(get_terragrunt_dir()) }")),
    ],
    ["a backend in the remote module", ""],
  ])("are apart with %s", async (_, root) => {
    expect(await affected({}, pair(root))).toEqual(["a", "b"]);
  });
});

test("remote_state fills in the module's own block", async () => {
  const files = { "m/main.tf": backend("k"), "live/u/terragrunt.hcl": source("../../m") };
  expect(Object.fromEntries((await described(files)).backend!.attributes)).toEqual({ bucket: "b", key: "k" });
  const filled = await described({ ...files, "live/u/terragrunt.hcl": source("../../m") + state('{ key = "u" }', "") });
  expect(Object.fromEntries(filled.backend!.attributes)).toEqual({ bucket: "b", key: "u" });
});

test("functions give what real Terragrunt's give, in a unit, an included file and a file that is read", async () => {
  const paths = [
    "get_terragrunt_dir()",
    "get_original_terragrunt_dir()",
    "get_parent_terragrunt_dir()",
    "path_relative_to_include()",
    "path_relative_from_include()",
    "get_path_from_repo_root()",
    "get_path_to_repo_root()",
    'find_in_parent_folders("who")',
    'dirname(find_in_parent_folders("common"))',
    'find_in_parent_folders("no-such-file", "fallback")',
    'abspath("../x")',
    'file("who")',
    'read_terragrunt_config("w.hcl").locals.w',
    'jsondecode(read_tfvars_file("w.tfvars")).w',
    'join(",", fileset(get_terragrunt_dir(), "w*"))',
    'try(values.x, "none")',
  ];
  const pure = [
    'regex("^.*/live/(?P<env>[^/]+)/", get_terragrunt_dir()).env',
    'replace("a-b_c", "/[-_](.)/", ".$1")',
    'element(reverse(split("/", get_terragrunt_dir())), 1)',
    'join("+", slice(concat(["a"], keys({ c = 1, b = 2 })), 1, 3))',
    'lookup(merge({ a = "1" }, null, { a = "2" }), "a", "3")',
    'coalesce("", null, substr("abcdef", 1, 3))',
    'join("", [for k, v in { b = "1", a = "2", c = "3" } : "${k}${v}" if k != "c" && !contains(["x"], v)])',
    'join("", flatten([["a"], [["b"], "c"]]))',
    '1 < 2 ? "a" : 2 < 1 ? "b" : "c"',
    'trim(chomp("-a-\\n"), "-")',
    '"a %{~ if length(["x"]) + 1 >= 2 } b %{ else }c%{ endif ~} d"',
    'format("%s/%s", dirname("a/b/../c/d"), upper(basename("a/b/")))',
  ];
  const locals = (items: string[]): string =>
    block("locals", `all = [${items.map((item) => `replace(${item}, get_repo_root(), "ROOT")`).join(",\n")}]`);
  const lists =
    'concat(local.all, include.root.locals.all, read_terragrunt_config("../../../common/deep/r.hcl").locals.all)';
  const files: Record<string, string> = {
    "live/root.hcl": locals(paths),
    "common/deep/r.hcl": locals(paths),
    "live/a/u/terragrunt.values.hcl": 'x = "given"',
    "live/a/u/terragrunt.hcl":
      INCLUDE +
      locals([...paths, ...pure]) +
      block("remote_state", 'backend = "local"', `config = { for i, v in ${lists} : "n\${i}" => v }`),
  };
  for (const directory of ["live", "live/a", "live/a/u", "common", "common/deep"]) {
    files[`${directory}/who`] = directory;
    files[`${directory}/w.hcl`] = block("locals", `w = "${directory}"`);
    files[`${directory}/w.tfvars`] = `w = "${directory}"`;
  }
  const root = await realpath(await mkdtemp(join(tmpdir(), "planlock-units-")));
  onTestFinished(() => rm(root, { recursive: true }));
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(root, path)), { recursive: true });
    await writeFile(join(root, path), text);
  }
  await execa("git", ["init", "-q"], { cwd: root });
  const { stdout } = await execa("terragrunt", ["render", "--json"], { cwd: join(root, "live/a/u") });

  const real = JSON.parse(stdout).remote_state.config;
  expect(Object.keys(real)).toHaveLength(3 * paths.length + pure.length);
  expect(Object.fromEntries((await described(files, "live/a/u")).backend!.attributes)).toEqual(real);
});
