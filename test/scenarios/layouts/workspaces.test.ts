import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, expect, test } from "vitest";
import { plan } from "../../cli/laptop.ts";
import {
  applied,
  checks,
  newRepository,
  merged,
  resource,
  round,
  statuses,
  summary,
  summaryOf,
  useInstallation,
} from "../../support/scenario.ts";
import { startSeaweed } from "../../support/seaweed.mjs";
import { writeFiles } from "../../worker/support/bench.ts";

const it = useInstallation();
let s3;
let directory;
beforeAll(async () => {
  directory = await mkdtemp(join(tmpdir(), "planlock-workspaces-"));
  s3 = await startSeaweed(directory);
});
afterAll(async () => {
  await s3.stop();
  await rm(directory, { recursive: true });
});

const COMMON = `bucket = "planlock"
use_path_style = true
skip_credentials_validation = true
skip_requesting_account_id = true
skip_metadata_api_check = true
skip_s3_checksum = true`;

const backend = (settings) => `terraform {\n  backend "s3" {\n${COMMON}\n${settings}\n  }\n}\n`;
const inWorkspaces = (prefix) => backend(`key = "terraform.tfstate"\nworkspace_key_prefix = "${prefix}"`);
const named = (version) => resource("name", `input = "\${terraform.workspace} ${version}"`);
const config = (more = {}) => ({ "planlock.yml": JSON.stringify({ env_values: s3.environment, ...more }) });

/** The bare tool in a directory of its own. */
async function laptop(files) {
  const root = await mkdtemp(join(directory, "laptop-"));
  await writeFiles(root, files);
  const tofu = (path, ...args) => execa("tofu", args, { cwd: join(root, path), env: s3.environment });
  return {
    root,
    tofu,
    async apply(path, ...workspaces) {
      await tofu(path, "init");
      for (const name of workspaces) {
        await tofu(path, "workspace", "select", "-or-create", name);
        await tofu(path, "apply", "-auto-approve");
      }
    },
  };
}

/** What each state under a prefix holds. */
async function stored(prefix) {
  const { Contents = [] } = await s3.client.listObjectsV2({ Bucket: s3.bucket, Prefix: prefix });
  const states = {};
  for (const { Key } of Contents) {
    const { Body } = await s3.client.getObject({ Bucket: s3.bucket, Key });
    const { resources } = JSON.parse(await Body.transformToString());
    states[Key] = resources.find(({ mode }) => mode === "managed")?.instances[0].attributes.input.value ?? null;
  }
  return states;
}

test("roots that differ only by `workspace_key_prefix` are blocked alone, and planned in the workspaces that they have", async () => {
  const roots = (version) => ({
    "accounts/a/main.tf": inWorkspaces("accounts/a") + named(version),
    "accounts/b/main.tf": inWorkspaces("accounts/b") + named(version),
  });
  const byHand = await laptop(roots(1));
  await byHand.apply("accounts/a", "dev", "prod", "scratch-1");
  await byHand.apply("accounts/b", "prod");
  const e = await newRepository(it, { ...config(), ...roots(1) });

  const early = await e.open({ ...roots(2), "other/main.tf": backend('key = "other"') + named(1) });
  await checks(early, "failure", "failure");
  expect(statuses(early)).toEqual({
    "accounts/a": "⛔ Blocked",
    "accounts/b": "⛔ Blocked",
    other: "⏳ Needs approval",
  });
  expect(summaryOf(early)).toContain("`targets_from: workspaces` lists them from the backend");
  await early.close();

  const listing = config({ stacks: [{ path: "accounts/*", targets_from: { workspaces: ["!scratch-*"] } }] });
  await e.repo.commit("main", listing);
  const pull = await e.open(roots(2));
  expect(new Set(await round(pull))).toEqual(new Set(["accounts/a@dev", "accounts/a@prod", "accounts/b@prod"]));
  await checks(pull, "success", "success");
  expect(await merged(pull)).not.toContain("stays held");
  expect(await stored("accounts/")).toEqual({
    "accounts/a/dev/terraform.tfstate": "dev 2",
    "accounts/a/prod/terraform.tfstate": "prod 2",
    "accounts/a/scratch-1/terraform.tfstate": "scratch-1 1",
    "accounts/b/prod/terraform.tfstate": "prod 2",
  });
  expect(await stored("terraform.tfstate")).toEqual({});

  await writeFiles(byHand.root, { ...roots(2), ...listing });
  await byHand.tofu("accounts/b", "plan", "-detailed-exitcode");
  const dry = await plan(byHand.root, ["accounts/a"]);
  expect(
    dry.stdout.match(/^\| .*no changes/gm)?.map((row) => row.split(/\s+/)[1]),
    dry.stdout + dry.stderr,
  ).toEqual(["accounts/a@dev", "accounts/a@prod"]);
});

test("a directory opts in, is checked for drift, is respelled and is deleted, and only that destroys a workspace", async () => {
  const site = (version, more = "") => ({
    "site/main.tf": backend(`key = "site/state"\nworkspace_key_prefix = "site"\n${more}`) + named(version),
  });
  const byHand = await laptop(site(1));
  await byHand.apply("site", "dev", "prod");
  const rules = { max_destroy: 5, drift: "0 6 1 1 *" };
  const e = await newRepository(it, { ...config(rules), ...site(1) });
  const unchanged = { "site@dev": "✅ No changes", "site@prod": "✅ No changes" };

  const optIn = await e.open(config({ ...rules, targets_from: "workspaces" }));
  await checks(optIn, "success", "success");
  expect(statuses(optIn)).toEqual(unchanged);
  await optIn.merge();

  await writeFiles(byHand.root, site("by hand"));
  await byHand.apply("site", "dev");
  const { stdout, stderr } = await it.cli(["inventory", e.fullName, "--json", "--check"]);
  expect(JSON.parse(stdout).stacks, stderr).toMatchObject([
    { id: "site@dev", drift: { verdict: { kind: "drifted" } } },
    { id: "site@prod", drift: { verdict: { kind: "clean" } } },
  ]);

  const endpoint = s3.environment.AWS_ENDPOINT_URL_S3.replace("127.0.0.1", "localhost");
  const respelled = await e.open(site(1, `endpoints = { s3 = "${endpoint}" }`));
  await checks(respelled, "success", "action_required");
  expect(statuses(respelled)).toEqual({ ...unchanged, "site@dev": "⏳ Needs approval" });
  await respelled.close();

  const removal = await e.open({ "site/main.tf": null });
  await applied(removal);
  expect(await stored("site/")).toEqual({ "site/dev/site/state": null, "site/prod/site/state": null });
});

test("a Terragrunt unit's workspaces are listed, with `default` where it is used, and a reader follows them", async () => {
  const unit = (version) => ({
    "unit/terragrunt.hcl": "",
    "unit/main.tf": `${backend('key = "unit/state"\nworkspace_key_prefix = "unit"')}${named(version)}output "v" { value = ${version} }\n`,
  });
  const reader = {
    "reader/main.tf": `${backend('key = "reader/state"')}
      data "terraform_remote_state" "unit" {
        backend = "s3"
        workspace = "blue"
        config = {\n${COMMON}\nkey = "unit/state"\nworkspace_key_prefix = "unit"\n}
      }
      ${resource("seen", "input = data.terraform_remote_state.unit.outputs.v")}`,
  };
  const byHand = await laptop({ ...unit(1), ...reader });
  await byHand.apply("unit", "default", "blue");
  await byHand.apply("reader", "default");
  const e = await newRepository(it, {
    ...config({ stacks: [{ path: "unit", targets_from: "workspaces" }] }),
    ...unit(1),
    ...reader,
  });

  const pull = await e.open(unit(2));
  expect(new Set(await round(pull))).toEqual(new Set(["unit@blue", "unit@default"]));
  expect(await round(pull)).toEqual(["reader"]);
  expect(await stored("unit/")).toEqual({ "unit/state": "default 2", "unit/blue/unit/state": "blue 2" });
  expect(await stored("reader/")).toEqual({ "reader/state": 2 });
});

test("a backend with no workspace in use blocks its directory, and nothing is created", async () => {
  const e = await newRepository(it, config({ targets_from: "workspaces" }));
  const pull = await e.open({ "new/main.tf": backend('key = "new/state"\nworkspace_key_prefix = "new"') + named(1) });
  await summary(pull, "The backend of `new` has no workspace in use");
  await checks(pull, "failure", "failure");
  expect(await stored("new/")).toEqual({});
});

test("each target takes its own backend file, and another name for the server changes nothing", async () => {
  const entry = { path: "app", targets: ["dev", "prod"], backend_files: ["{target}.s3.tfbackend"] };
  const e = await newRepository(it, config({ max_destroy: 5 }));
  const pull = await e.open({
    ...config({ max_destroy: 5, stacks: [{ ...entry, env_values: { TF_VAR_name: "{target}" } }] }),
    "app/main.tf": `${backend("")}variable "name" {}\n${resource("name", "input = var.name")}`,
    "app/dev.s3.tfbackend": '\uFEFFkey = "app/dev"\r\n',
    "app/prod.s3.tfbackend": 'key = "app/prod"\n',
  });
  await applied(pull);
  await merged(pull);
  expect(await stored("app/")).toEqual({ "app/dev": "dev", "app/prod": "prod" });

  const endpoint = s3.environment.AWS_ENDPOINT_URL_S3.replace("127.0.0.1", "localhost");
  const respelled = await e.open({ "app/prod.s3.tfbackend": `key = "app/prod"\nendpoints = { s3 = "${endpoint}" }\n` });
  await checks(respelled, "success", "success");
  expect(statuses(respelled)).toEqual({ "app@dev": "✅ No changes", "app@prod": "✅ No changes" });
});

test("stacks that exist and read each other's states are both planned and applied", async () => {
  const side = (own, other, version) => ({
    [`${own}/main.tf`]: `${backend(`key = "mutual/${own}"`)}output "name" { value = "${own}" }
      ${other && `data "terraform_remote_state" "other" {\nbackend = "s3"\nconfig = {\n${COMMON}\nkey = "mutual/${other}"\n}\n}`}
      ${resource("seen", `input = "${other && "${data.terraform_remote_state.other.outputs.name}"} ${version}"`)}`,
  });
  const byHand = await laptop({ ...side("east", "", 1), ...side("west", "", 1) });
  for (const path of ["east", "west"]) await byHand.apply(path, "default");
  const e = await newRepository(it, { ...config(), ...side("east", "west", 1), ...side("west", "east", 1) });
  const pull = await e.open({ ...side("east", "west", 2), ...side("west", "east", 2) });
  expect(new Set(await round(pull))).toEqual(new Set(["east", "west"]));
  await checks(pull, "success", "success");
  expect(await stored("mutual/")).toEqual({ "mutual/east": "west 2", "mutual/west": "east 2" });
});
