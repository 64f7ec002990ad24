import { expect, test } from "vitest";
import { answer, backend, entries, plainStacks, refused, resource, yml } from "../change.ts";

const STACKS = plainStacks("a", "live/b");
const TOUCH = { "a/more.tf": resource() };

async function found(before, edits, limits) {
  const { stacks, notes } = await answer(before, edits, limits);
  const tools = ({ binary, binaryVersion, terragruntVersion, engine }) =>
    [binary, binaryVersion, terragruntVersion, engine?.source].filter(Boolean).join(" ");
  return {
    stacks: Object.fromEntries(stacks.map(({ id, settings }) => [id, tools(settings)])),
    notes: notes.map(({ summary }) => summary),
  };
}

const LATER = expect.stringContaining("takes effect after the merge");

test.each([
  [
    "a file at the root pins every stack",
    {},
    { ".opentofu-version": "1.10.0\n" },
    { a: "tofu 1.10.0", "live/b": "tofu 1.10.0" },
  ],
  [
    "the nearest file wins, as an editor may save it",
    { ".opentofu-version": "1.10.0", "live/.opentofu-version": "1.9.0" },
    { "live/.opentofu-version": "\uFEFF# pinned\r\nv1.12.0-rc1 \r\n" },
    { "live/b": "tofu 1.12.0-rc1" },
  ],
  [
    "the key wins over the file",
    { ...entries("path: a, binary_version: 1.8.0"), ".opentofu-version": "1.10.0" },
    { ".opentofu-version": "1.10.1" },
    { "live/b": "tofu 1.10.1" },
  ],
  [
    "a pull request may set the key",
    yml("version: 1"),
    entries("path: a, binary_version: v1.8.0"),
    { a: "tofu 1.8.0" },
  ],
  ["the file chooses the binary", { ".terraform-version": "1.5.7" }, TOUCH, { a: "terraform 1.5.7" }],
  ["`binary` chooses the file", { ...yml("binary: tofu"), ".terraform-version": "1.5.7" }, TOUCH, { a: "tofu" }],
  [
    "a linked file counts",
    { a1: "1.9.0", "a/.opentofu-version": { link: "../a1" } },
    { a1: "1.9.1" },
    { a: "tofu 1.9.1" },
  ],
  ["a plain stack has no Terragrunt", yml("version: 1"), yml("terragrunt_version: 1.0.6"), {}],
])("%s", async (_, before, edits, stacks) => {
  expect(await found({ ...STACKS, ...before }, edits)).toEqual({ stacks, notes: [] });
});

const lock = (host, author = "") =>
  `${author && `# This file is maintained automatically by "${author} init".\r\n`}provider "registry.${host}/hashicorp/null" {\r\n  version = "3.2.1"\r\n}\r\n`;
const LOCK = "a/.terraform.lock.hcl";
const TERRAFORMS = { [LOCK]: lock("terraform.io") };
const requiring = (constraint) => ({ "a/versions.tf": `terraform {\n required_version = "${constraint}"\n}\n` });
const asUnit = (text) => ({ "a/terragrunt.hcl": text });
const cloud = (more) => ({
  "a/main.tf": `terraform {\n cloud {\n ${more}\n organization = "o"\n workspaces { name = "a" }\n}\n}\n`,
});

test.each([
  ["nothing", {}, "tofu default"],
  ["Terraform's lock file", TERRAFORMS, "terraform lock-file"],
  [
    "a linked lock file",
    { "shared.hcl": lock("terraform.io"), [LOCK]: { link: "../shared.hcl" } },
    "terraform lock-file",
  ],
  ["OpenTofu's lock file", { [LOCK]: lock("opentofu.org") }, "tofu lock-file"],
  ["OpenTofu's lock file for Terraform's host", { [LOCK]: lock("terraform.io", "tofu") }, "tofu lock-file"],
  ["an empty lock file", { [LOCK]: "" }, "tofu default"],
  ["`binary` over a lock file", { ...TERRAFORMS, ...yml("binary: tofu") }, "tofu"],
  ["a version file over a lock file", { ...TERRAFORMS, ".opentofu-version": "1.9" }, "tofu version-file ~> 1.9.0"],
  ["a `.tofu` file over a lock file", { ...TERRAFORMS, "a/x.tofu": "" }, "tofu tofu-files"],
  [
    "asdf's list",
    { ".tool-versions": "\uFEFFnodejs 22\r\nterraform  1.9.8 1.5.7 # ours\r\n" },
    "terraform tool-versions 1.9.8",
  ],
  ["a list with neither", { ".tool-versions": "terraform-docs 0.17.0" }, "tofu default"],
  ["a list with `system`", { ".tool-versions": "terraform system" }, "terraform tool-versions"],
  [
    "a list with both, and a lock file",
    { ...TERRAFORMS, ".tool-versions": "opentofu 1.10.0\nterraform 1.9.8" },
    "terraform lock-file 1.9.8 or 1.10.0",
  ],
  [
    "mise's list",
    { "mise.toml": '[env]\nopentofu = "x"\n[tools]\nterraform = "1.9"' },
    "terraform tool-versions ~> 1.9.0",
  ],
  [
    "mise's long form",
    { ".mise.toml": `[tools]\n"aqua:opentofu/opentofu" = { os = "linux", version = '1.10.2' }` },
    "tofu tool-versions 1.10.2",
  ],
  // The order is that of `mise config ls` in mise 2026.4.3. Each file beats all that follow it.
  ...[
    ".mise.toml",
    "mise.toml",
    "mise/config.toml",
    ".mise/config.toml",
    ".config/mise.toml",
    ".config/mise/mise.toml",
    ".config/mise/config.toml",
    ".config/mise/conf.d/b.toml",
    ".config/mise/conf.d/a.toml",
  ].map((first, index, all): [string, Files, string] => [
    `mise's ${first}`,
    {
      ...Object.fromEntries(all.slice(index).map((file, patch) => [file, `[tools]\nterraform = "1.9.${patch}"`])),
      ".tool-versions": "terraform 1.8.0",
    },
    "terraform tool-versions 1.9.0",
  ]),
  ["another program's config.toml", { ".config/config.toml": '[tools]\nterraform = "1.9.0"' }, "tofu default"],
  ["a `required_version` that only Terraform can meet", requiring("~> 1.5.0"), "terraform required-version"],
  ["one that both can", requiring(">= 1.5"), "tofu default"],
  ["a pin that only Terraform has", yml("binary_version: 1.5.7"), "terraform required-version 1.5.7 or 1.5.7"],
  ["a range", yml("binary: tofu", 'binary_version: "~> 1.9"'), "tofu ~> 1.9"],
  [
    "`min-required`",
    { ...requiring(">= 1.4.2"), ".terraform-version": "min-required" },
    "terraform version-file 1.4.2",
  ],
  [
    "`latest-allowed`",
    { ...requiring("~> 1.4"), ".terraform-version": "latest-allowed" },
    "terraform version-file ~> 1.4",
  ],
  ["a `cloud` block with no host", cloud(""), "terraform backend"],
  ["a `cloud` block with one", cloud('hostname = "example.com"'), "tofu default"],
  ["a `const` variable", { "a/x.tf": 'variable "v" { const = true }' }, "terraform language"],
  ["an `action` block", { "a/x.tf": 'action "local_command" "a" {}' }, "terraform language"],
  ["`terraform_binary`", asUnit('terraform_binary = "terraform"'), "terraform unit"],
  ["a unit's constraint", asUnit('terraform_version_constraint = "< 1.6"'), "terraform required-version"],
])("the binary, from %s", async (_, files, expected) => {
  const [{ settings }] = (await answer({ ...STACKS, ...files }, TOUCH)).stacks;
  const { binary, binaryFrom, binaryVersion, otherBinaryVersion: other } = settings;
  expect([binary, binaryFrom?.source, binaryVersion, other && `or ${other}`].filter(Boolean).join(" ")).toBe(expected);
});

test("a run is given the constraints of the root module and the unit", async () => {
  const unit = asUnit('terraform_version_constraint = "< 2"\nterragrunt_version_constraint = ">= 1.1"');
  const [{ settings }] = (await answer({ ...STACKS, ...requiring(">= 1.8"), ...unit }, TOUCH)).stacks;
  expect(settings).toMatchObject({ requiredVersions: [">= 1.8", "< 2"], terragruntVersion: ">= 1.1" });
});

test("a list of tools affects a stack only by that stack's programs", async () => {
  const list = (node, tofu) => ({ ".tool-versions": `nodejs ${node}\nopentofu ${tofu}\n` });
  const before = { ...plainStacks("a"), ...list(22, "1.9.0") };
  expect((await found(before, list(24, "1.9.0"))).stacks).toEqual({});
  expect((await found(before, list(22, "1.9.1"))).stacks).toEqual({ a: "tofu 1.9.1" });
});

test("a first lock file counts at once, and no later change of files moves a stack before its merge", async () => {
  expect(await found(STACKS, TERRAFORMS)).toEqual({ stacks: { a: "terraform" }, notes: [] });
  const settingsAfter = async (edits) => (await answer({ ...STACKS, ...TERRAFORMS }, edits)).stacks[0].settings;
  for (const edits of [{ [LOCK]: lock("opentofu.org") }, { [LOCK]: null }, { "a/.terraform-version": "1.9.8" }]) {
    expect(await settingsAfter(edits)).toMatchObject({ binary: "terraform", binaryFrom: { source: "lock-file" } });
  }
});

test("a version file has no more say than its key", async () => {
  expect(await found(STACKS, { "a/.terraform-version": "1.5.7" })).toEqual({ stacks: { a: "tofu" }, notes: [LATER] });
  const pinned = { ...STACKS, "a/.opentofu-version": "1.9.0" };
  expect(await found(pinned, { "a/.opentofu-version": "1.6.0" }, { prMaySet: [] })).toEqual({
    stacks: { a: "tofu 1.9.0" },
    notes: [LATER],
  });
});

test.each([
  [{ ".opentofu-version": "newest" }, ".opentofu-version:undefined: `.opentofu-version` does not hold a version"],
  [{ ".opentofu-version": "../../1.2.3" }, "does not hold a version"],
  [{ ".opentofu-version": "latest:(a+)+$" }, "does not hold a version"],
  [{ ".tool-versions": "opentofu ref:main" }, "`.tool-versions` does not hold a version of `tofu`"],
  [yml("binary_version: 1.10"), "planlock.yml:1: `binary_version`"],
  [yml("engine:", "  source: ./engine.mjs", "  version: v1"), /^planlock.yml:3: .* a local `source` has no releases/],
  [yml("engine: {source: ../engine}"), "github.com/OWNER/REPO"],
  [yml("engine: {source: 'https://example.com/a/b/engine.zip'}"), "github.com/OWNER/REPO"],
  [yml("engine: {source: acme/engine, version: ../v1}"), "release's tag"],
  [yml("engine: {source: acme/engine, type: grpc}"), "`rpc` or `shared`"],
  [yml("engine: {source: acme/engine, sha265: a}"), "Did you mean `sha256`?"],
])("refuses %j", async (edits, said) => {
  expect((await refused(STACKS, edits))[0]).toMatch(said);
});

const RULED = { ...STACKS, ...entries("path: 'live/**', engine: {source: acme/engine}") };
const THROUGH = "tofu github.com/acme/engine";

test.each([
  ["add", STACKS, { ...yml("engine: {source: acme/other}"), ...TOUCH }, { a: "tofu" }],
  ["remove", RULED, { ...yml("version: 1"), "live/b/more.tf": resource() }, { "live/b": THROUGH }],
  [
    "choose, for a new stack,",
    RULED,
    { ...yml("engine: {source: acme/other}"), ...plainStacks("c", "live/d") },
    { c: "tofu", "live/d": THROUGH },
  ],
])("a pull request cannot %s an engine", async (_, before, edits, stacks) => {
  expect(await found(before, edits)).toEqual({ stacks, notes: [LATER] });
});

test("a stack cannot move away from its engine, and another engine gives it another digest", async () => {
  const moved = await found(RULED, { "live/b/main.tf": null, "c/main.tf": backend("live/b") });
  expect(moved.stacks).toEqual({ c: THROUGH });
  const digest = async (before) => (await answer(before, { "live/b/more.tf": resource() })).stacks[0].digest;
  expect(await digest(RULED)).not.toBe(await digest(STACKS));
});

test("a `./` engine counts as the default branch has it: an edit waits for the merge, and then voids plans", async () => {
  const main = (text) => ({ ...STACKS, ...yml("engine: {source: ./e.mjs, type: shared}"), "e.mjs": text });
  expect(await found(main("one"), { "e.mjs": "two" })).toEqual({ stacks: {}, notes: [LATER] });
  const digest = async (text, edits) => (await answer(main(text), { ...TOUCH, ...edits })).stacks[0].digest;
  const first = await digest("one");
  expect(await digest("one", { "e.mjs": "two" })).toBe(first);
  expect(await digest("two")).not.toBe(first);
});

const block = (body = 'source = "github.com/acme/engine"') => `engine {\n  ${body}\n}\n`;
const INCLUDE = 'include "root" {\n  path = find_in_parent_folders("root.hcl")\n}\n';
const unit = (path, text = INCLUDE) => ({ [`${path}/terragrunt.hcl`]: text, [`${path}/main.tf`]: backend(path) });
const UNITS = { "live/root.hcl": block(), ...unit("live/a"), ...unit("other", "") };

test("the default branch's `engine` block is honoured, with its `meta` and its path", async () => {
  const body = 'source = "../../engines/e.mjs"\ntype = "shared"\nmeta = { n = 1, text = "1", on = [true, local.x] }';
  const before = { ...UNITS, "live/root.hcl": `locals {\n x = "y"\n}\n${block(body)}`, ".terragrunt-version": "1.0.6" };
  const [{ settings }] = (await answer(before, { "live/a/more.tf": resource() })).stacks;
  const meta = { n: 1, text: "1", on: [true, "y"] };
  expect(settings.engine).toEqual({ source: "./engines/e.mjs", type: "shared", version: null, sha256: null, meta });
  expect(settings.terragruntVersion).toBe("1.0.6");
});

const reading = (path) => `dependency "up" {\n config_path = "${path}"\n}\ninputs = dependency.up.outputs\n`;

test.each([
  ["a unit reads one with its own engine", {}, unit("live/b", INCLUDE + reading("../a")), { "live/b": THROUGH }, []],
  ["or with none", {}, unit("live/b", INCLUDE + reading("../../other")), { "live/b": THROUGH }, []],
  ["any may come after one", {}, unit("new", 'dependencies {\n paths = ["../live/a"]\n}\n'), { new: "tofu" }, []],
  [
    "a changed block waits for the merge",
    {},
    { "live/root.hcl": block('source = "acme/other"') },
    { "live/a": THROUGH },
    [LATER],
  ],
  ["so does a removed one", {}, { "live/root.hcl": "" }, { "live/a": THROUGH }, [LATER]],
  ["so does an added one", {}, unit("other", block()), { other: "tofu" }, [LATER]],
  ["a new unit may have the engine of all around it", {}, unit("live/b"), { "live/b": THROUGH }, []],
  [
    "planlock.yml overrules a block, and says so",
    yml("engine: null"),
    { "live/a/more.tf": resource() },
    { "live/a": "tofu" },
    [expect.stringContaining("planlock.yml sets `engine`")],
  ],
])("%s", async (_, before, edits, stacks, notes) => {
  expect(await found({ ...UNITS, ...before }, edits)).toEqual({ stacks, notes });
});

const UNKNOWN = block('source = get_env("ENGINE")');
const READER = `${UNKNOWN}dependency "other" {\n config_path = "../other"\n}\ninputs = dependency.other.outputs\n`;

test.each([
  [
    {},
    unit("new", reading("../live/a")),
    "new/terragrunt.hcl:1: `new` is refused: Terragrunt would read the outputs of `live/a`",
  ],
  [{}, unit("new", block()), "new/terragrunt.hcl:1: The `engine` block of the new unit `new` is refused"],
  [{}, { "live/root.hcl": UNKNOWN }, "live/root.hcl:1: The `engine` block is refused: its `source` cannot be known"],
  [{ "live/root.hcl": UNKNOWN }, { "live/root.hcl": "" }, "on the default branch is refused"],
  [{ "live/root.hcl": UNKNOWN }, { "live/a/terragrunt.hcl": null, "live/a/main.tf": null }, "is refused"],
  [unit("reader", READER), { "other/more.tf": resource() }, "reader/terragrunt.hcl:1: The `engine` block is refused"],
  [
    {},
    { "live/root.hcl": block('source = "https://example.com/engine.zip"') },
    "neither a GitHub repository nor a path",
  ],
])("a block that cannot be honoured is refused with the reason (%#)", async (before, edits, said) => {
  expect((await refused({ ...UNITS, ...before }, edits)).join("\n")).toContain(said);
});
