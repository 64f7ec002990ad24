import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { repos, setPlanOnly } from "../discovery/atlantis/switch.ts";
import { scratch, writeFiles } from "../discovery/origin.ts";
import { answersTo, checks, command, newRepository, merged, reconciled, resource } from "../support/scenario.ts";
import { statuses, summary, useInstallation } from "../support/scenario.ts";

/** Of the backends at hand, only the local one has workspaces, and it needs a run without a sandbox. */
const it = useInstallation({ operator: { sandbox: "none", repos: repos(true) } });
const states = mkdtempSync(join(tmpdir(), "planlock-test-"));
afterAll(() => rmSync(states, { recursive: true, force: true }));

const ATLANTIS = `version: 3
projects:
  - &app {name: app-dev, dir: app, workspace: dev, workflow: app, terraform_distribution: opentofu, apply_requirements: [approved]}
  - {<<: *app, name: app-prod, workspace: prod, execution_order_group: 1}
workflows:
  app:
    plan:
      steps:
        - init: {extra_args: ["-backend-config=workspace_dir=${states}"]}
        - plan: {extra_args: [-var, team=shop]}
`;
const module = (word) => ({
  "modules/m/main.tf": `variable "text" {}\n${resource("x", `input = "${word} \${var.text}"`)}`,
});
const FILES = {
  "atlantis.yaml": ATLANTIS,
  "app/main.tf": `terraform {\n  backend "local" {}\n}\nvariable "team" {}\nvariable "size" {}
module "m" {\n  source = "../modules/m"\n  text = "\${var.team} \${terraform.workspace} \${var.size}"\n}\n`,
  "app/env/dev.tfvars": "size = 1\n",
  "app/env/prod.tfvars": "size = 2\n",
  ...module("hello"),
};

const deployed = (workspace) =>
  JSON.parse(readFileSync(join(states, workspace, "terraform.tfstate"), "utf8")).resources[0].instances[0].attributes
    .input.value;

test("a team imports its atlantis.yaml, runs Planlock beside Atlantis, and then applies with Atlantis's commands", async () => {
  const checkout = scratch();
  writeFiles(checkout, FILES);
  const { stdout, stderr } = await it.cli(["import-atlantis", join(checkout, "atlantis.yaml")]);
  expect(stderr).toBe("");
  const e = await newRepository(it, FILES);
  const first = await e.open({ "planlock.yml": stdout });
  await checks(first, "success", "success");
  await first.merge();

  const pull = await e.open({ "app/env/prod.tfvars": "size = 3\n" });
  await checks(pull, "success", "action_required");
  expect(statuses(pull)).toEqual({ "app@dev": "👀 Preview", "app@prod": "👀 Preview" });
  await pull.review("reviewer", "APPROVED");
  const forAtlantis = await pull.comment("author", "atlantis apply");
  expect(await command(pull, "maintainer", "/apply")).toContain("plan-only mode");
  await reconciled(it, e.repo, pull);
  expect(answersTo(pull, forAtlantis)).toEqual([]);
  await checks(pull, "success", "action_required");
  expect(() => deployed("prod")).toThrow(/ENOENT/);

  await setPlanOnly(it, false);
  await reconciled(it, e.repo, pull);
  await summary(pull, /Needs approval[^]*Needs approval/);
  expect(await command(pull, "author", "atlantis apply -p app-dev")).toMatch(/approv/);
  await pull.review("reviewer", "APPROVED");
  expect(await command(pull, "author", "atlantis apply -d app")).toContain("Give `-w` one of `dev`, `prod`.");
  expect(await command(pull, "author", "atlantis apply -p app-prod")).toContain("`app@dev`");
  expect(await command(pull, "author", "atlantis apply -d app -w dev")).toContain("**Applied 1 stack**");
  expect(await command(pull, "author", "atlantis apply -p app-prod")).toContain("**Applied 1 stack**");
  await checks(pull, "success", "success");
  expect([deployed("dev"), deployed("prod")]).toEqual(["hello shop dev 1", "hello shop prod 3"]);
  await merged(pull);

  // Atlantis would plan nothing for this, and let it merge.
  const shared = await e.open(module("bye"));
  await checks(shared, "failure", "failure");
  expect(statuses(shared)).toEqual({ "app@dev": "✋ Waiting for `/plan`", "app@prod": "✋ Waiting for `/plan`" });
  await command(shared, "author", "atlantis plan -p app-dev");
  await summary(shared, "Needs approval");
  expect(statuses(shared)["app@prod"]).toBe("✋ Waiting for `/plan`");
  await command(shared, "author", "atlantis plan");
  await checks(shared, "success", "action_required");
});
