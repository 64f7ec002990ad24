import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { describe, expect, test } from "vitest";
import {
  applied,
  checks,
  command,
  newRepository,
  merged,
  planIdOf,
  resource,
  rowOf,
  statuses,
  summary,
  summaryOf,
  useInstallation,
  value,
} from "../support/scenario.ts";

const it = useInstallation();
const LENIENT = { "planlock.yml": "max_destroy: 5\n" };
const two = [value("x", "x"), value("y", "y")];

/** The same server under its other name. */
const respelled = (text) => text.replaceAll("127.0.0.1", "localhost");

async function migrate(from, to) {
  const cwd = await mkdtemp(join(it.directory, "migrate-"));
  for (const backend of [from, to]) {
    await writeFile(join(cwd, "main.tf"), backend);
    await execa("tofu", ["init", "-input=false", "-force-copy"], { cwd });
  }
}

test("another spelling of a backend's address destroys nothing, even where a destroy could not be planned", async () => {
  const e = await newRepository(it, LENIENT);
  const kept = resource("kept", "lifecycle {\n  prevent_destroy = true\n}");
  await e.deploy(e.stack("a", ...two, kept));
  const pull = await e.open({ "a/main.tf": respelled(e.stack("a", ...two, kept)["a/main.tf"]) });
  await checks(pull, "success", "success");
  expect(statuses(pull)).toEqual({ a: "✅ No changes" });
  expect(summaryOf(pull)).toMatch(/`a` has the state that was at `http:127\.0\.0\.1:\d+\/state\/infra-\d+\/a`/);
  expect(await merged(pull)).not.toContain("removed");
  expect(Object.keys(e.deployed("a"))).toEqual(["kept", "x", "y"]);
});

test("a stack that moves and is respelled keeps its rules, and holds its state under both addresses", async () => {
  const e = await newRepository(it, { "planlock.yml": "stacks:\n  - {path: dev/*, max_destroy: 5}\n" });
  await e.deploy(e.stack("prod/a", ...two));
  const moved = (...blocks) => ({
    "prod/a/main.tf": null,
    "dev/a/main.tf": respelled(e.stack("prod/a", ...blocks)["prod/a/main.tf"]),
  });
  const pull = await e.open(moved(two[0]));
  await summary(pull, "`max_destroy` is 0");
  await pull.push({ "dev/a/main.tf": moved(...two, value("z", "z"))["dev/a/main.tf"] });
  await summary(pull, "Needs approval");
  await applied(pull);
  expect(e.deployed("prod/a")).toEqual({ x: "x", y: "y", z: "z" });

  const rival = await e.open(e.stack("prod/a", ...two, "# would undo z\n"));
  await summary(rival, `waiting for #${pull.number}`);
  await rival.close();
  expect(await merged(pull)).not.toContain("stays held");
});

test("an address with another state blocks both stacks whatever max_destroy is, until a maintainer decides", async () => {
  const e = await newRepository(it, LENIENT);
  await e.deploy(e.stack("a", ...two));
  const pull = await e.open({ "a/main.tf": [e.backend("elsewhere"), ...two].join("\n") });
  await checks(pull, "failure", "action_required");
  expect(statuses(pull)).toEqual({ a: "⛔ Blocked", "a:removed": "⛔ Old state has resources; stack removed" });
  await pull.review("reviewer", "APPROVED");
  for (const text of ["/apply", "/apply a", "/apply a:removed"]) {
    expect(await command(pull, "author", text)).toMatch(/Refused.*\/elsewhere`.*\/a`.*still has resources/s);
  }
  await command(pull, "maintainer", `/allow-destroy a:removed ${planIdOf(pull, "a:removed")}`);
  await applied(pull);
  expect([e.deployed("a"), e.deployed("elsewhere")]).toEqual([{}, { x: "x", y: "y" }]);
});

test("a copy that init -migrate-state made is the same stack, also after an apply has changed it", async () => {
  const e = await newRepository(it, LENIENT);
  await e.deploy(e.stack("a", ...two));
  const pull = await e.open({ "a/main.tf": [e.backend("copy"), ...two, value("z", "z")].join("\n") });
  await summary(pull, "Old state has resources");
  await migrate(e.backend("a"), e.backend("copy"));
  expect(e.state("copy").lineage).not.toBe(e.state("a").lineage);
  await command(pull, "author", "/plan");
  await applied(pull);
  await pull.push({ "README.md": "# moved\n" });
  await summary(pull, pull.head.slice(0, 7));
  await checks(pull, "success", "success");
  expect(statuses(pull)).toEqual({ a: "✅ Applied" });
  expect([e.deployed("a"), e.deployed("copy")]).toEqual([
    { x: "x", y: "y" },
    { x: "x", y: "y", z: "z" },
  ]);
  expect(await merged(pull)).not.toContain("stays held");
});

test("a removed stack whose state a remaining one has is not destroyed", async () => {
  const e = await newRepository(it, LENIENT);
  const files = e.stack("a", ...two);
  await e.deploy(files);
  await e.repo.commit("main", { "b/main.tf": respelled(files["a/main.tf"]) });
  const pull = await e.open({ "a/main.tf": null });
  await checks(pull, "success", "success");
  expect(await command(pull, "author", "/apply")).toContain("nothing to apply");
  expect(e.deployed("a")).toEqual({ x: "x", y: "y" });
});

test("a new stack at another spelling of a live address is blocked", async () => {
  const e = await newRepository(it, LENIENT);
  await e.deploy(e.stack("a", ...two));
  const pull = await e.open({ "b/main.tf": respelled([e.backend("a"), value("other", 1)].join("\n")) });
  await checks(pull, "failure", "action_required");
  expect(summaryOf(pull)).toContain("leads to the state of `a`, so each would destroy the other's resources");
});

test("no override destroys a state while its successor's cannot be read", async () => {
  const e = await newRepository(it, LENIENT);
  await e.deploy(e.stack("a", ...two));
  const unreadable =
    'terraform {\n  backend "http" {\n    address = "http://127.0.0.1:1/a"\n    retry_max = 0\n  }\n}\n';
  const pull = await e.open({ "a/main.tf": [unreadable, ...two].join("\n") });
  await checks(pull, "failure", "failure");
  await command(pull, "maintainer", `/allow-destroy a:removed ${planIdOf(pull, "a:removed")}`);
  await pull.review("reviewer", "APPROVED");
  expect(await command(pull, "author", "/apply a:removed")).toMatch(/Refused.*The state of `a` could not be read/s);
  expect(e.deployed("a")).toEqual({ x: "x", y: "y" });
});

test("a stack that goes while an unrelated one comes is destroyed within max_destroy", async () => {
  const e = await newRepository(it, LENIENT);
  await e.deploy(e.stack("a", ...two));
  const pull = await e.open({ "a/main.tf": null, ...e.stack("b", value("other", 1)) });
  await checks(pull, "success", "action_required");
  expect(rowOf(pull, "a").slice(0, 3)).toEqual(["0", "0", "2"]);
});

test("a Terragrunt unit whose remote_state is respelled keeps its state", async () => {
  const e = await newRepository(it, LENIENT);
  await e.applyByHand(e.stack("a", ...two));
  const unit = (address) => ({
    "a/terragrunt.hcl": `remote_state {\n  backend = "http"\n  config = { address = "${address}" }\n}\n`,
  });
  await e.repo.commit("main", {
    "a/main.tf": ['terraform {\n  backend "http" {}\n}\n', ...two].join("\n"),
    ...unit(e.address("a")),
  });
  const pull = await e.open(unit(respelled(e.address("a"))));
  await checks(pull, "success", "success");
  expect(statuses(pull)).toEqual({ a: "✅ No changes" });
  expect(e.deployed("a")).toEqual({ x: "x", y: "y" });
});

describe("whatever max_destroy is", () => {
  const INCLUDE = 'include "root" {\n  path = find_in_parent_folders("root.hcl")\n}\n';
  const rootFile = (address) =>
    `remote_state {\n  backend = "http"\n  generate = { path = "backend.tf", if_exists = "overwrite" }\n  config = { address = "${address}/\${path_relative_to_include()}" }\n}\n`;

  test("a unit that is renamed and edited is not destroyed", async () => {
    const e = await newRepository(it, LENIENT);
    await e.applyByHand(e.stack("units/live/app", ...two));
    const unit = (source) => `${INCLUDE}terraform {\n  source = "${source}"\n}\n`;
    await e.repo.commit("main", {
      "root.hcl": rootFile(e.address("units")),
      "modules/app/main.tf": two.join("\n"),
      "live/app/terragrunt.hcl": unit("../../modules/app"),
    });
    const moved = { "live/app/terragrunt.hcl": null, "live/eu/web/terragrunt.hcl": unit("../../../modules/app") };
    const pull = await e.open(moved);
    await checks(pull, "failure", "action_required");
    expect(summaryOf(pull)).toContain("`live/eu/web` uses another state");
  });

  test("a renamed target is not destroyed", async () => {
    const address = (e) => `${e.address("targets")}/{target}`;
    const e = await newRepository(it);
    const settings = (name) => ({
      "planlock.yml": `max_destroy: 5\nstacks: [{ path: a, targets: [${name}], backend: { address: "${address(e)}" } }]\n`,
    });
    await e.applyByHand(e.stack("targets/prod", ...two));
    await e.repo.commit("main", { ...settings("prod"), "a/main.tf": `terraform {\n  backend "http" {}\n}\n${two[0]}` });
    const pull = await e.open(settings("production"));
    await checks(pull, "failure", "action_required");
    expect(summaryOf(pull)).toContain("`a@production` uses another state");
  });

  test("a stack that only loses its backend is not destroyed", async () => {
    const e = await newRepository(it, LENIENT);
    await e.deploy({ "a/backend.tf": e.backend("a"), "a/main.tf": `variable "v" {\n  default = 1\n}\n${two[0]}` });
    const pull = await e.open({ "a/backend.tf": null, "a/backend.tf.tmpl": e.backend("a") });
    await checks(pull, "failure", "action_required");
    expect(summaryOf(pull)).toContain("still declares resources");
  });

  test("a change to a part of an address that only a command knows makes no second state", async () => {
    const e = await newRepository(it, LENIENT);
    await e.applyByHand(e.stack("units/one/a", ...two));
    const root = (word) => ({
      "root.hcl": rootFile(`${e.address("units")}/\${run_cmd("--terragrunt-quiet", "echo", "${word}")}`),
    });
    const units = { "a/terragrunt.hcl": INCLUDE, "a/main.tf": two.join("\n") };
    await e.repo.commit("main", { ...root("one"), ...units, "b/terragrunt.hcl": INCLUDE, "b/main.tf": two[0] });
    const pull = await e.open(root("two"));
    await checks(pull, "failure", "action_required");
    expect(statuses(pull)).toEqual({ a: "⛔ Unexpected state", b: expect.stringContaining("Needs approval") });
    expect(summaryOf(pull)).toContain("leads to a state with resources, and this code to an empty one");
    await command(pull, "maintainer", "/accept-state a");
    await checks(pull, "success", "action_required");
  });
});

/** As `aws s3 cp` would, which keeps the lineage and the serial. */
async function copyState(e, from, to, edit = (state) => state) {
  const state = await (await fetch(e.address(from))).json();
  await fetch(e.address(to), { method: "POST", body: JSON.stringify(edit(state)) });
}

test("a copy that the old state has outgrown is blocked until it is made again", async () => {
  const e = await newRepository(it, LENIENT);
  await e.deploy(e.stack("a", two[0]));
  await copyState(e, "a", "new");
  await e.deploy(e.stack("a", ...two));
  const pull = await e.open({ "a/main.tf": e.stack("new", ...two)["new/main.tf"] });
  await checks(pull, "failure", "action_required");
  expect(statuses(pull)).toEqual({ a: "⛔ Unexpected state" });
  expect(summaryOf(pull)).toContain("is an older copy");
  await copyState(e, "a", "new");
  await command(pull, "author", "/plan");
  await checks(pull, "success", "success");
});

test("stacks that swap or shift their addresses destroy nothing unasked", async () => {
  const e = await newRepository(it, LENIENT);
  await e.deploy({ ...e.stack("a", two[0]), ...e.stack("b", two[1]) });
  const pointed = (a, b) => ({ "a/main.tf": e.backend(a) + two[0], "b/main.tf": e.backend(b) + two[1] });
  const [swap, shift] = [await e.open(pointed("b", "a")), await e.open(pointed("b", "c"))];
  for (const pull of [swap, shift]) await checks(pull, "failure", "action_required");
  expect(statuses(swap)).toEqual({ a: "⛔ Unexpected state", b: "⛔ Unexpected state" });
  expect(Object.values(statuses(shift)).map((status) => status.slice(0, 1))).toEqual(["⛔", "⛔", "⛔"]);
});

test("a removed stack's resources are not destroyed while a stack that Planlock never saw lists them", async () => {
  const e = await newRepository(it, LENIENT);
  await e.deploy({ ...e.stack("a", ...two), ...e.stack("c", ...two) });
  await copyState(e, "a", "b");
  await copyState(e, "c", "d", (state) => ({ ...state, resources: state.resources.slice(1) }));
  await e.repo.commit("main", { ...e.stack("b", ...two), ...e.stack("d", two[1]) });
  const [copied, split] = [await e.open({ "a/main.tf": null }), await e.open({ "c/main.tf": null })];
  await checks(copied, "success", "success");
  expect(summaryOf(copied)).toContain("`b` has the state that was at");
  await checks(split, "failure", "action_required");
  expect(summaryOf(split)).toContain("The state of `d` has its lineage");
});

test("a new stack with a split of a removed one's state is no move", async () => {
  const e = await newRepository(it, LENIENT);
  await e.deploy(e.stack("whole", ...two));
  await copyState(e, "whole", "a", (state) => ({ ...state, resources: state.resources.slice(0, 1) }));
  await copyState(e, "whole", "b", (state) => ({ ...state, resources: state.resources.slice(1) }));
  await e.repo.commit("main", { "whole/main.tf": null, ...e.stack("a", two[0]) });
  const pull = await e.open({ "a/main.tf": null, ...e.stack("b", two[1]) });
  await checks(pull, "failure", "action_required");
  expect(summaryOf(pull)).toContain("The state of `b` has its lineage");
  expect(Object.keys(statuses(pull))).toEqual(["a", "b"]);
});

test("a stack is not applied while the destroy of the one that it replaces has failed", async () => {
  const e = await newRepository(it, LENIENT);
  await e.deploy(e.stack("a", resource("x", 'provisioner "local-exec" {\n  when = destroy\n  command = "false"\n}')));
  const pull = await e.open({ "a/main.tf": [e.backend("elsewhere"), ...two].join("\n") });
  await checks(pull, "failure", "action_required");
  await command(pull, "maintainer", `/allow-destroy a:removed ${planIdOf(pull, "a:removed")}`);
  await checks(pull, "success", "action_required");
  await pull.review("reviewer", "APPROVED");
  expect(await command(pull, "author", "/apply")).toContain("It goes after `a:removed`, which was not applied");
  expect(e.deployed("elsewhere")).toEqual({});
});
