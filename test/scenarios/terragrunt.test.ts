import { expect, test } from "vitest";
import { exampleFiles } from "../support/examples.mjs";
import {
  checks,
  command,
  newRepository,
  merged,
  resource,
  round,
  statuses,
  useInstallation,
} from "../support/scenario.ts";

const it = useInstallation();

const TIMEOUT_MS = 400_000;
const units = (unit) => ["dev", "prod", "staging"].map((environment) => `live/${environment}/${unit}`);

test(
  "the Terragrunt example goes from nothing to merged, and a version is then promoted to one environment",
  async () => {
    const e = await newRepository(it);
    const pull = await e.open(exampleFiles("terragrunt", e.address));
    expect(await round(pull)).toEqual(units("network"));
    expect(await round(pull)).toEqual(units("app"));
    await checks(pull, "success", "success");
    for (const app of units("app"))
      expect(e.deployed(app).server.network).toBe(e.state(app.replace("app", "network")).outputs.network_id.value);
    expect(["dev", "prod"].map((name) => e.state(`live/${name}/app`).terraform_version)).toEqual(["1.11.5", "1.15.5"]);
    await merged(pull);

    const promotion = await e.open({ "live/prod/env_version": "v2\n" });
    expect(await round(promotion)).toEqual(["live/prod/network"]);
    expect(await round(promotion)).toEqual(["live/prod/app"]);
    await checks(promotion, "success", "success");
    expect(Object.keys(statuses(promotion))).toEqual(["live/prod/app", "live/prod/network"]);
    expect(units("app").map((app) => e.deployed(app).server.image)).toEqual(["shop:1.0", "shop:2.0", "shop:1.0"]);
    expect(await merged(promotion)).not.toContain("planlock:holds");
  },
  TIMEOUT_MS,
);

test(
  "no mock reaches a state, not even one that is merged in without a warning",
  async () => {
    const e = await newRepository(it);
    const outputs = (...names) => names.map((name) => `output "${name}" {\n  value = "real"\n}`);
    const pull = await e.open({
      "planlock.yml": "binary: terraform\n",
      "a/terragrunt.hcl": "",
      ...e.stack("a", ...outputs("id")),
      "b/terragrunt.hcl": `
dependency "a" {
  config_path = "../a"
  mock_outputs = { id = "MOCK", arn = "MOCK" }
  mock_outputs_merge_strategy_with_state = "shallow"
  mock_outputs_allowed_terraform_commands = ["init", "plan"]
}
inputs = { both = [dependency.a.outputs.id, dependency.a.outputs.arn] }
`,
      ...e.stack("b", 'variable "both" {\n  type = list(string)\n}', resource("x", "input = var.both")),
    });
    expect(await round(pull)).toEqual(["a"]);
    await checks(pull, "success", "action_required");
    expect(statuses(pull).b).toBe("⏭️ Deferred; preview with mock outputs");
    await pull.review("reviewer", "APPROVED");
    expect(await command(pull, "author", "/apply b")).toMatch(/Refused[^]*Mock outputs are never applied/);

    await pull.push(e.stack("a", ...outputs("id", "arn")));
    expect(await round(pull)).toEqual(["a"]);
    expect(e.state("b")).toBeUndefined();
    expect(await round(pull)).toEqual(["b"]);
    expect(e.deployed("b").x).toEqual(["real", "real"]);
  },
  TIMEOUT_MS,
);

test("a unit that a filter file leaves out is skipped, also when deleted, and is applied once it is let in", async () => {
  const e = await newRepository(it, { "planlock.yml": "max_destroy: 5\n" });
  const unit = (name) => ({ ...e.stack(name, resource("x", "input = 1")), [`${name}/terragrunt.hcl`]: "" });
  const skipped = "⏭️ Skipped: it is filtered out by `.terragrunt-excludes`";
  await e.repo.commit("main", { ...unit("a"), ...unit("b"), ".terragrunt-excludes": "a\nb\n" });
  const gone = Object.fromEntries(Object.keys(unit("b")).map((file) => [file, null]));
  const pull = await e.open({ ...gone, ".terragrunt-excludes": null });
  expect(await round(pull)).toEqual(["a"]);
  await checks(pull, "success", "success");
  expect(statuses(pull).b).toBe(`${skipped}; stack removed`);
  expect(e.deployed("a")).toEqual({ x: 1 });
  await merged(pull);

  const next = await e.open({ ".terragrunt-excludes": "a\n" });
  await checks(next, "success", "success");
  expect(statuses(next)).toEqual({ a: skipped });
  expect(e.deployed("a")).toEqual({ x: 1 });
});
