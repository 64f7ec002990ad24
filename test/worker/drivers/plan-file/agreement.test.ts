import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parsePlanJson } from "../../../../worker/drivers/plan/plan-json.ts";
import { agrees } from "../../../../worker/drivers/plan-file/agreement.ts";
import { parseSavedPlan } from "../../../../worker/drivers/plan-file/saved-plan.ts";
import { laptop } from "../../binaries/bare.ts";
import { BINARIES } from "../../support/bench.ts";

const VALUES = `{
  numbers = [0, -1, -33, 200, -200, 70000, -70000, 5000000000, -5000000000, 0.1, 0.5, 1e30, 12345678901234567890123]
  texts   = ["", "é😀", join("", [for i in range(100) : "abc"])]
  many    = { for i in range(20) : "key \${i}" => [for j in range(20) : j == i] }
  nothing = [null, {}, []]
  secret  = sensitive("hidden")
  "__proto__" = 1
}`;

const code = (revision: number) => `
  resource "terraform_data" "kept" { input = ${VALUES} }
  resource "terraform_data" "updated" { input = "revision ${revision}" }
  resource "terraform_data" "replaced" { triggers_replace = ${revision} }
  resource "terraform_data" "first" {
    triggers_replace = ${revision}
    lifecycle { create_before_destroy = true }
  }
  resource "terraform_data" "each" {
    for_each = toset(["only in ${revision}", "a.b[\\"c\\"]\\n"])
    input    = { list = [1, terraform_data.replaced.id, 3], set = toset([{ a = terraform_data.first.id }, { a = "b" }]) }
  }
  resource "terraform_data" "moved_${revision}" {}
  moved {
    from = terraform_data.moved_${revision - 1}
    to   = terraform_data.moved_${revision}
  }
  resource "terraform_data" "imported_${revision}" {}
  import {
    to = terraform_data.imported_${revision}
    id = "existing"
  }
  removed {
    from = terraform_data.imported_${revision - 1}
    lifecycle { destroy = false }
  }
  module "m" {
    for_each = toset(["a\\"].b"])
    source   = "./m"
  }
  output "partly" { value = [${revision}, terraform_data.replaced.id] }
  output "same" { value = 1 }
  output "only_in_${revision}" { value = null }`;

const named = (plan, name: string) => plan.resource_changes.find(({ address }) => address.endsWith(`.${name}`));

const FORGERIES = {
  "a change left out": (plan) => plan.resource_changes.splice(plan.resource_changes.indexOf(named(plan, "first")), 1),
  "a change twice": (plan) => plan.resource_changes.push(named(plan, "kept")),
  "another action": (plan) => (named(plan, "replaced").change.actions = ["update"]),
  "another value": (plan) => (named(plan, "updated").change.after.input = "revision 1"),
  "another number": (plan) => (named(plan, "kept").change.before.input.numbers[3] = 201),
  "a value left out": (plan) => delete named(plan, "updated").change.after.input,
  "a value called unknown": ({ resource_changes }) => {
    const { change } = named({ resource_changes }, "updated");
    delete change.after.input;
    change.after_unknown.input = true;
  },
  "another type": (plan) => (named(plan, "replaced").type = "null_resource"),
  "no move": (plan) => delete named(plan, "moved_2").previous_address,
  "no import": (plan) => delete named(plan, "imported_2").change.importing,
  "an output left out": (plan) => delete plan.output_changes.partly,
  "another output": (plan) => (plan.output_changes.same.after = 2),
  "an action invoked": (plan) => (plan.action_invocations = [{ address: "action.a.b" }]),
};

test.each(BINARIES)("a plan file of %s agrees with its JSON form, and with no altered one", async (binary) => {
  const module = 'resource "terraform_data" "inner" { count = 2 }';
  const bare = await laptop({ "app/main.tf": code(1), "app/m/main.tf": module });
  const { root, run } = bare;
  await bare.apply(binary);
  await writeFile(join(root, "app/main.tf"), code(2));
  await run(binary, "plan", "-out=plan");
  const { stdout } = await run(binary, "show", "-json", "plan");
  const file = await readFile(join(root, "app/plan"));
  const saved = parseSavedPlan(file);
  expect(saved.modules.map(({ directory, files }) => [directory, String(files.get("main.tf"))])).toEqual([
    [".", code(2)],
    ["m", module],
  ]);
  expect(new Set(saved.resources.map(({ action }) => action)).size).toBe(7);
  expect(await agrees(saved, parsePlanJson(stdout), binary)).toBe(true);
  for (const [name, forge] of Object.entries(FORGERIES)) {
    const forged = parsePlanJson(stdout);
    forge(forged);
    expect(await agrees(saved, forged, binary), name).toBe(false);
  }

  const miscounted = Buffer.from(file);
  miscounted[file.length - 12] -= 1;
  // Zip readers disagree on what each of these holds.
  for (const ambiguous of [Buffer.concat([file, file]), Buffer.concat([file, Buffer.of(0)]), miscounted]) {
    expect(() => parseSavedPlan(ambiguous)).toThrow(/The zip/);
  }
});
