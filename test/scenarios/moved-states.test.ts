import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import {
  applied,
  checks,
  command,
  estate,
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
  const e = await estate(it, LENIENT);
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
  const e = await estate(it, { "planlock.yml": "stacks:\n  - {path: dev/*, max_destroy: 5}\n" });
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
  const e = await estate(it, LENIENT);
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
  const e = await estate(it, LENIENT);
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
  const e = await estate(it, LENIENT);
  const files = e.stack("a", ...two);
  await e.deploy(files);
  await e.repo.commit("main", { "b/main.tf": respelled(files["a/main.tf"]) });
  const pull = await e.open({ "a/main.tf": null });
  await checks(pull, "success", "success");
  expect(await command(pull, "author", "/apply")).toContain("nothing to apply");
  expect(e.deployed("a")).toEqual({ x: "x", y: "y" });
});

test("a new stack at another spelling of a live address is blocked", async () => {
  const e = await estate(it, LENIENT);
  await e.deploy(e.stack("a", ...two));
  const pull = await e.open({ "b/main.tf": respelled([e.backend("a"), value("other", 1)].join("\n")) });
  await checks(pull, "failure", "action_required");
  expect(summaryOf(pull)).toContain("leads to the state of `a`, so each would destroy the other's resources");
});

test("no override destroys a state while its successor's cannot be read", async () => {
  const e = await estate(it, LENIENT);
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
  const e = await estate(it, LENIENT);
  await e.deploy(e.stack("a", ...two));
  const pull = await e.open({ "a/main.tf": null, ...e.stack("b", value("other", 1)) });
  await checks(pull, "success", "action_required");
  expect(rowOf(pull, "a").slice(0, 3)).toEqual(["0", "0", "2"]);
});

test("a Terragrunt unit whose remote_state is respelled keeps its state", async () => {
  const e = await estate(it, LENIENT);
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
