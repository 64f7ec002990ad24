import { chmod } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { meets, parseConstraint } from "../../../src/config/repository/version-ranges.ts";
import { DownloadCache } from "../../../worker/downloads/cache.ts";
import { chooseBinary, chooseTerragrunt } from "../../../worker/engines/choose-binary.ts";
import { Releases } from "../../../worker/engines/releases.ts";
import { InstalledVersions } from "../../../worker/engines/versions.ts";
import { binaryRelease, startMirror } from "../../support/releases.ts";
import { DATA, laptop, startPlanner } from "../binaries/bare.ts";
import { scratch, SETTINGS, writeFiles } from "../support/bench.ts";

const { signal } = new AbortController();

/** Each in its publisher's form, and Terragrunt's as a web server lists directories. */
const LISTS = {
  "/tofu/api.json": JSON.stringify({ versions: ["1.12.0-rc1", "1.11.5", "1.9.4", "1.9.0"].map((id) => ({ id })) }),
  "/terraform/index.json": JSON.stringify({ versions: { "1.5.6": {}, "1.5.7": {}, "1.9.8": {}, "1.15.5": {} } }),
  "/terragrunt/": ["../", "v0.99.1/", "v1.0.6/", "v1.1.2/"].map((name) => `<a href="${name}">x</a>`).join("\n"),
};

const SAYS = {
  tofu: (number) => `echo OpenTofu v${number}\n# path\tgithub.com/opentofu/opentofu/cmd/tofu\n`,
  terraform: (number) => `echo Terraform v${number}\n# path\tgithub.com/hashicorp/terraform\n`,
  terragrunt: (number) => `echo terragrunt version v${number}\n`,
};

/** A directory of programs that only say which release they are. */
async function pathWith(installed: Record<string, string>) {
  const path = await scratch();
  for (const [name, number] of Object.entries(installed)) {
    await writeFiles(path, { [name]: `#!/bin/sh\n${SAYS[name](number)}` });
    await chmod(join(path, name), 0o755);
  }
  return path;
}

async function machineWith(installed, lists = LISTS) {
  const [path, { mirrors }] = [await pathWith(installed), await startMirror(lists)];
  const sources = { binaryMirrors: mirrors, binaryKeys: {} };
  return new Releases(path, new InstalledVersions(path), new DownloadCache(await scratch()), sources);
}

const said = ({ problem }) => `${problem.summary} ${problem.remedy}`;
const [TOFU, UNSAID] = [{ tofu: "1.10.3" }, { binaryFrom: { source: "default" } }];
const LOCKED = { binary: "terraform", binaryFrom: { source: "lock-file", file: "a/.terraform.lock.hcl" } };

test.each([
  ["a range takes the installed release", TOFU, { binaryVersion: "~> 1.9" }, /^tofu 1.10.3$/],
  ["or else the newest that fits", TOFU, { binaryVersion: "~> 1.9.0" }, /^tofu 1.9.4$/],
  ["which is no prerelease", TOFU, { binaryVersion: ">= 1.11" }, /^tofu 1.11.5$/],
  ["a pattern", TOFU, { binaryVersion: "latest:^1\\.9" }, /^tofu 1.9.4$/],
  [
    "a range and `required_version`",
    TOFU,
    { binaryVersion: "~> 1.9.0", requiredVersions: ["< 1.9.2"] },
    /^tofu 1.9.0$/,
  ],
  ["`required_version` alone", TOFU, { requiredVersions: [">= 1.11"] }, /^tofu 1.11.5$/],
  ["one that only Terraform has published", TOFU, { ...UNSAID, requiredVersions: [">= 1.15"] }, /^terraform 1.15.5$/],
  [
    "but not against `binary`",
    TOFU,
    { requiredVersions: [">= 1.15"] },
    /`>= 1.15`.*`1.10.3` is installed. No published/,
  ],
  ["Terraform where it alone is installed", { terraform: "1.9.8" }, UNSAID, /^terraform undefined$/],
  ["Terraform by download", TOFU, { ...LOCKED, requiredVersions: ["~> 1.5.0"] }, /^terraform 1.5.7$/],
  [
    "Terraform's stack with no version",
    TOFU,
    LOCKED,
    /Terraform's by its lock file.*`binary_version: .*`binary: tofu`/,
  ],
  ["a release that is too old", TOFU, { binary: "terraform", binaryVersion: "0.12.31" }, /needs Terraform 0.15.3 or/],
])("%s", async (_, installed, settings, expected) => {
  const choosing = chooseBinary({ ...SETTINGS, ...settings }, { signal }, await machineWith(installed));
  const answer = await choosing.then(({ settings: { binary, binaryVersion } }) => `${binary} ${binaryVersion}`, said);
  expect(answer).toMatch(expected);
});

test("a range does not go back behind the minor release of the last apply", async () => {
  const order = { signal, lastApply: { binaryVersion: "tofu 1.11.2" } };
  const { settings } = await chooseBinary({ ...SETTINGS, binaryVersion: "~> 1.9" }, order, await machineWith(TOFU));
  expect(settings.binaryVersion).toBe("1.11.5");
});

test("with no list of releases, the refusal names the version that is needed and how to pin it", async () => {
  const settings = { ...SETTINGS, requiredVersions: [">= 1.11.2"] };
  expect(await chooseBinary(settings, { signal }, await machineWith(TOFU, {})).catch(said)).toMatch(
    /`>= 1.11.2`, and `1.10.3` is installed.*`binary_version: "1.11.2"` in planlock.yml, or in a `.opentofu-version`/,
  );
});

test.each([
  ["1.0.6", ">= 0.50", /^1.0.6$/],
  ["1.0.6", "~> 1.1", /^1.1.2$/],
  ["0.77.0", ">= 0.50", /^1.1.2$/],
  ["0.77.0", undefined, /needs Terragrunt 1.0.0 or later.*installed is `0.77.0`.*`terragrunt_version: "~> 1.0.0"`/],
  ["1.0.6", "0.99.1", /needs Terragrunt 1.0.0 or later.*pinned to `0.99.1`/],
  ["1.0.6", "~> 0.99.0", /needs Terragrunt 1.0.0 or later.*asks for an earlier one/],
])("with Terragrunt %s installed, and the pin %s", async (terragrunt, terragruntVersion, expected) => {
  const releases = await machineWith({ terragrunt });
  expect(await chooseTerragrunt({ ...SETTINGS, terragruntVersion }, releases, signal).catch(said)).toMatch(expected);
});

test("a range means what it means to Terraform", async () => {
  const own = JSON.parse((await (await laptop({ "app/main.tf": "" })).run("terraform", "version", "-json")).stdout);
  const [major, minor, patch] = own.terraform_version.split(".").map(Number);
  const around = (number) => [number - 1, number, number + 1].filter((each) => each >= 0);
  const versions = [
    ...around(major).flatMap((each) => [`${each}`, `${each}.0`]),
    ...around(minor).flatMap((each) => [`${major}.${each}`, `${major}.${each}.0`]),
    ...around(patch).map((each) => `v${major}.${minor}.${each}`),
  ];
  const ranges = ["", "=", "!= ", "> ", ">=", "< ", "<= ", "~> ", ">= 0.1, ~>"].flatMap((operator) =>
    versions.map((version) => operator + version),
  );
  const main = ranges.map((range) => `terraform { required_version = "${range}" }\n`).join("");
  const { stdout } = await (
    await laptop({ "app/main.tf": main })
  )
    .run("terraform", "validate", "-json")
    .catch((e) => e);
  const unmet = JSON.parse(stdout).diagnostics.map(({ range }) => ranges[range.start.line - 1]);
  expect(unmet.length).toBeGreaterThan(ranges.length / 4);
  expect(new Set(ranges.filter((range) => !meets(own.terraform_version, parseConstraint(range))))).toEqual(
    new Set(unmet),
  );
});

test("a range downloads a release for the plan, and its apply runs that one although another now fits better", async () => {
  const planner = await startPlanner();
  Object.assign(planner.mirror.files, LISTS, await binaryRelease("tofu", "1.11.5"));
  const path = await pathWith({ tofu: "1.6.2" });
  await planner.workerProcess("worker", { PATH: `${path}:${process.env.PATH}` }).ready();
  const planned = await planner.plan({ "app/main.tf": planner.backend + DATA }, { binaryVersion: "~> 1.9" });
  expect(planned).toMatchObject({ summary: { binaryVersion: "tofu 1.11.5" } });
  await writeFiles(path, { tofu: `#!/bin/sh\n${SAYS.tofu("1.11.99")}` });
  expect(await planned.apply()).toMatchObject({ kind: "applied" });
});

test("a called module's `required_version` chooses the binary, or is named with how to pin it", async () => {
  const planner = await startPlanner();
  await planner.worker();
  const files = {
    "app/main.tf": `${planner.backend}module "m" { source = "./m" }`,
    "app/m/main.tf": `terraform { required_version = ">= 1.15" }\n${DATA}`,
  };
  expect((await planner.plan(files, UNSAID)).summary.binaryVersion).toMatch(/^terraform /);
  expect(await planner.plan(files, UNSAID, { kind: "inspect" })).toMatchObject({ kind: "inspected" });
  expect(await planner.plan(files, UNSAID, { kind: "read" })).toMatchObject({ kind: "read" });
  const followed = await planner.plan(files, UNSAID, {
    kind: "read",
    lastApply: { binaryVersion: "terraform 1.15.5" },
  });
  expect(followed.log).toContain("$ terraform output");
  expect(followed.log).not.toContain("$ tofu");
  expect((await planner.plan(files, { binaryVersion: "1.11.5" })).said).toMatch(
    /needs version `>= 1.15`.*ran with `tofu 1.11.5`.*`binary_version: "1.15.0"`.*`binary: terraform`/,
  );
});
