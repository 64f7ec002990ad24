import { chmod } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DownloadCache } from "../../../worker/downloads/cache.ts";
import { chooseBinary, chooseTerragrunt } from "../../../worker/engines/choose-binary.ts";
import { Releases } from "../../../worker/engines/releases.ts";
import { keepStacksReleases } from "../../../worker/engines/version-floor.ts";
import { InstalledVersions } from "../../../worker/engines/versions.ts";
import { answer, ask, backend, calls, entries, resource, treeOf, yml } from "../../discovery/change.ts";
import { startMirror } from "../../support/releases.ts";
import { scratch, writeFiles } from "../support/bench.ts";

/* From a pull request's files, through discovery, to the releases that a worker with OpenTofu 1.10.3 would run. */

const { signal } = new AbortController();
const LISTS = {
  "/tofu/api.json": JSON.stringify({ versions: ["1.11.5", "1.10.3", "1.9.4", "1.6.2"].map((id) => ({ id })) }),
  "/terraform/index.json": JSON.stringify({ versions: { "1.5.7": {}, "1.9.8": {} } }),
  "/terragrunt/index.json": JSON.stringify(["v1.0.6", "v1.1.2"].map((tag_name) => ({ tag_name }))),
};
const PROGRAMS = {
  tofu: "#!/bin/sh\necho OpenTofu v1.10.3\n# path\tgithub.com/opentofu/opentofu/cmd/tofu\n",
  terraform: "#!/bin/sh\necho Terraform v1.9.8\n# path\tgithub.com/hashicorp/terraform\n",
  terragrunt: "#!/bin/sh\necho terragrunt version v1.1.2\n",
};

/** `applied` is the label of the last apply, and `learned` a constraint that `init` has found in a called module. */
async function choose(before, edits, { applied, learned, lists = LISTS, base } = {}) {
  const [path, { mirrors }] = [await scratch(), await startMirror(lists)];
  await writeFiles(path, PROGRAMS);
  for (const name of Object.keys(PROGRAMS)) await chmod(join(path, name), 0o755);
  const sources = { binaryMirrors: mirrors, binaryKeys: {} };
  const releases = new Releases(path, new InstalledVersions(path), new DownloadCache(path), sources);
  const { stacks } = await answer(before, edits, {}, { comparesStates: true, ...base });
  const { settings, kind } = stacks.find(({ removed }) => !removed);
  const isUnit = kind === "terragrunt";
  const given = {
    ...settings,
    ...(learned && { requiredVersions: [...(settings.requiredVersions ?? []), learned] }),
    terragruntVersion: isUnit ? await chooseTerragrunt(settings, releases, signal) : undefined,
  };
  const choice = await chooseBinary(given, { signal, lastApply: applied && { binaryVersion: applied } }, releases);
  return keepStacksReleases(choice, { isUnit, signal }, releases);
}

const outcome = (...given) =>
  choose(...given).then(
    ({ downgrades }) => downgrades.map(({ asked, ran }) => `${ran}, not ${asked}`).join("; ") || "as asked",
    ({ problem, stack }) => (problem ? `refused: ${problem.summary}` : stack),
  );

const A = { ...yml("version: 1"), "a/main.tf": backend("a") + resource() };
const pin = (version, file = ".opentofu-version") => ({ [file]: version });
const key = (version) => yml(`binary_version: "${version}"`);
const requiring = (range, file = "a/versions.tf") => ({ [file]: `terraform {\n  required_version = "${range}"\n}\n` });
const CALLER = { ...A, "a/call.tf": calls("../m"), "m/main.tf": resource() };
const unit = (more = "") => ({ ...A, "a/terragrunt.hcl": more });
const moved = (address) => ({ "a/main.tf": null, "b/main.tf": backend(address) + resource() });
const PINNED = { ...A, ...pin("1.11.5", "a/.opentofu-version") };
const LEFT = { "a/.opentofu-version": null };

test.each([
  ["`binary_version`", { ...A, ...key("1.11.5") }, key("1.9.4"), "tofu 1.11.5, not tofu 1.9.4"],
  ["an older patch", { ...A, ...key("1.11.5") }, key("1.11.4"), "tofu 1.11.5, not tofu 1.11.4"],
  ["a prerelease", { ...A, ...key("1.11.0") }, key("1.11.0-rc1"), "tofu 1.11.0, not tofu 1.11.0-rc1"],
  ["a first pin", A, key("1.6.2"), "tofu 1.10.3, not tofu 1.6.2"],
  [
    "a nearer version file",
    { ...A, ...pin("1.11.5") },
    pin("1.9.4", "a/.opentofu-version"),
    "tofu 1.11.5, not tofu 1.9.4",
  ],
  ["a list of tools", A, pin("opentofu 1.6.2", ".tool-versions"), "tofu 1.10.3, not tofu 1.6.2"],
  ["a range", A, key("~> 1.6.0"), "tofu 1.10.3, not tofu 1.6.2"],
  ["a wider range", { ...A, ...key(">= 1.11") }, key(">= 1.6"), "tofu 1.11.5, not tofu 1.10.3"],
  ["a pattern", A, pin("latest:^1\\.6"), "tofu 1.10.3, not tofu 1.6.2"],
  ["`min-required`", { ...A, ...requiring(">= 1.6") }, pin("min-required"), "tofu 1.10.3, not tofu 1.6.0"],
  ["removing the pin", PINNED, LEFT, "tofu 1.11.5, not tofu 1.10.3"],
  ["removing a constraint", { ...A, ...requiring(">= 1.11") }, requiring(">= 1"), "tofu 1.11.5, not tofu 1.10.3"],
  [
    "removing a module's constraint",
    { ...CALLER, ...requiring(">= 1.11", "m/v.tf") },
    { "m/v.tf": null },
    "tofu 1.11.5, not tofu 1.10.3",
  ],
  ["Terragrunt's version", unit(), yml("terragrunt_version: 1.0.6"), "terragrunt 1.1.2, not terragrunt 1.0.6"],
  [
    "a unit's constraint",
    unit(),
    unit('terragrunt_version_constraint = "< 1.1"'),
    "terragrunt 1.1.2, not terragrunt 1.0.6",
  ],
  ["moving the stack", PINNED, { ...moved("a"), ...LEFT }, "tofu 1.11.5, not tofu 1.10.3"],
  ["moving its state too", PINNED, { ...moved("b"), ...LEFT }, "tofu 1.11.5, not tofu 1.10.3"],
  ["another address", PINNED, { "a/main.tf": backend("b"), ...LEFT }, "tofu 1.11.5, not tofu 1.10.3"],
  [
    "a target in its place",
    PINNED,
    entries("path: a, targets: [x], binary_version: 1.6.2"),
    "tofu 1.11.5, not tofu 1.6.2",
  ],
])("a pull request cannot go back by %s", async (_, before, edits, expected) => {
  expect(await outcome(before, edits)).toBe(expected);
});

test.each([
  ["`required_version`", A, requiring("< 1.9.5"), {}, /`tofu 1.10.3` counts.*not `tofu 1.9.4`.*`< 1.9.5`/],
  ["a release from before OpenTofu", A, requiring("< 1.6"), {}, /`terraform 1.9.8` counts.*not `terraform 1.5.7`/],
  ["a module's", CALLER, requiring("1.6.2", "m/v.tf"), { learned: "1.6.2" }, /not `tofu 1.6.2`/],
  ["a downloaded module's", A, { "a/call.tf": calls("acme/old/aws") }, { learned: "1.6.2" }, /not `tofu 1.6.2`/],
])("one that leaves the stack's release out, by %s, is refused", async (_, before, edits, facts, said) => {
  expect(await outcome(before, edits, facts)).toMatch(new RegExp(`^refused: .*${said.source}`));
});

const TOUCH = { "a/more.tf": "" };

test.each([
  ["go forward", { ...A, ...key("1.9.4") }, key("1.10.3"), {}],
  ["pin what the stack runs", A, key("1.10.3"), {}],
  ["pin what last applied it", A, key("1.9.4"), { applied: "tofu 1.9.4" }],
  ["follow a downgrade that was merged", { ...A, ...key("1.6.2") }, TOUCH, { applied: "tofu 1.11.5" }],
  ["go forward from there", { ...A, ...key("~> 1.6.0") }, key("1.9.4"), { applied: "tofu 1.11.5" }],
  [
    "follow a module on the default branch",
    { ...CALLER, ...requiring("1.6.2", "m/v.tf") },
    TOUCH,
    { learned: "1.6.2" },
  ],
  ["follow a downloaded module that was applied", A, TOUCH, { learned: "1.6.2", applied: "tofu 1.6.2" }],
  ["choose for a new state", PINNED, { "b/main.tf": backend("b"), ...pin("1.6.2", "b/.opentofu-version") }, {}],
  ["choose for a stack's first backend", { "a/main.tf": resource() }, { ...A, ...pin("1.6.2") }, {}],
])("it may %s", async (_, before, edits, facts) => {
  expect(await outcome(before, edits, facts)).toBe("as asked");
});

test("the last apply counts under a range, and for a stack that the default branch does not have", async () => {
  const applied = "tofu 1.11.2 and terragrunt 1.1.2";
  expect(await outcome({ ...A, ...key("~> 1.9") }, key("1.10.3"), { applied })).toBe("tofu 1.11.5, not tofu 1.10.3");
  expect(await outcome({}, { ...unit(), ...yml("terragrunt_version: 1.0.6") }, { applied })).toBe(
    "tofu 1.11.2, not tofu 1.10.3; terragrunt 1.1.2, not terragrunt 1.0.6",
  );
});

test("without a list of releases, a range still has its lower end", async () => {
  expect(await outcome({ ...A, ...key("~> 1.11.2") }, key("1.9.4"), { lists: {} })).toBe("tofu 1.11.2, not tofu 1.9.4");
});

test("a base branch with an older pin is no way round", async () => {
  const base = { rules: treeOf(PINNED) };
  expect(await outcome({ ...A, ...pin("1.6.2", "a/.opentofu-version") }, TOUCH, { base })).toBe(
    "tofu 1.11.5, not tofu 1.6.2",
  );
});

test("a wrapper that follows the pull request's version file is judged by what it ran", async () => {
  const before = { ...A, ...yml("binary: /opt/tfenv/terraform") };
  const ran = { product: "terraform", number: "1.5.7" };
  const judge = async (edits) => (await choose(before, edits, { applied: "terraform 1.9.8" })).whyTooOld(ran);
  expect((await judge({ ...TOUCH, ...pin("1.5.7", ".terraform-version") })).summary).toMatch(
    /`terraform 1.9.8`.*ran `1.5.7`/,
  );
  expect(await judge(TOUCH)).toBeUndefined();
});

test("a state cannot be moved to where the default branch has an older engine", async () => {
  const engine = (path, version) => `path: ${path}, engine: {source: acme/engine, version: ${version}}`;
  const to = (version) =>
    ask(
      { ...A, ...entries(engine("a", "v1.10.0"), engine('"b*"', version)) },
      moved("b"),
      {},
      { comparesStates: true },
    );
  expect((await to("v1.9.0")).problems).toMatchObject([
    { summary: expect.stringMatching(/`v1.10.0`, and would get `v1.9.0`/) },
  ]);
  expect((await to("v1.11.0")).ok).toBe(true);
});
