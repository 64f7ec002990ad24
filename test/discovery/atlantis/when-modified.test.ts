import { expect, test } from "vitest";
import { parseConfig } from "../../../src/config/repository/repository.ts";
import { modifiedFilter } from "../../../src/config/repository/when-modified.ts";
import { answer, backend, calls, entries, plainStacks, resource, yml } from "../change.ts";

const APP = {
  "app/main.tf": backend("app") + calls("../modules/m") + resource('file("motd.txt")'),
  "app/motd.txt": "",
  "app/notes.txt": "",
  "modules/m/main.tf": resource(),
  "data/a.json": "",
  "data/b.json": "",
};
const LISTED = { ...APP, ...entries('path: app, when_modified: ["*.tf", "../data", "!../data/b.json"]') };

async function outcome(before, edits, more = {}) {
  const { stacks } = await answer(before, edits, { prMaySet: ["when_modified", "autoplan", "autodiscover"] }, more);
  return stacks.map(({ id, rules, removed }) => (removed ? `-${id}` : `${id} ${rules.onRequest ?? "planned"}`));
}

test.each([
  ["app/extra.tf", ["app planned"]],
  ["data/a.json", ["app planned"]],
  ["data/new.json", ["app planned"]],
  ["data/b.json", []],
  ["app/notes.txt", []],
  ["app/motd.txt", ["app when_modified"]],
  ["app/terraform.tfvars", ["app when_modified"]],
  ["modules/m/main.tf", ["app when_modified"]],
])("a change to %s gives %j", async (file, stacks) => {
  expect(await outcome(LISTED, { [file]: "# changed\n" })).toEqual(stacks);
});

const UNIT = {
  "unit/terragrunt.hcl": 'terraform { source = "../modules//m" }\n',
  "modules/m/main.tf":
    backend("unit") + calls("../n") + resource('[file("motd.txt"), fileset(path.module, "d/*.json")]'),
  "modules/n/main.tf": resource(),
  ...yml('when_modified: ["*.hcl"]'),
};

test.each([
  ["modules/m/terraform.tfvars", ["unit when_modified"]],
  ["modules/m/a.auto.tfvars", ["unit when_modified"]],
  ["modules/m/.terraform.lock.hcl", ["unit when_modified"]],
  ["unit/motd.txt", ["unit when_modified"]],
  ["unit/d/a.json", ["unit when_modified"]],
  ["unit/d/a.txt", []],
  ["modules/m/notes.txt", []],
  ["modules/n/terraform.tfvars", []],
])("for a unit, whose source is its root module, a change to %s gives %j", async (file, stacks) => {
  expect(await outcome(UNIT, { [file]: "# changed\n" })).toEqual(stacks);
});

test("a file that is passed over still binds the plan", async () => {
  const digest = async (notes) =>
    (await answer(LISTED, { "data/a.json": "1", "app/notes.txt": notes })).stacks[0].digest;
  expect(await digest("one")).not.toBe(await digest("two"));
});

test("a stack that was asked for, or whose watched file changed, waits for nobody", async () => {
  expect(await outcome(LISTED, { "app/motd.txt": "1" }, { added: ["app"] })).toEqual(["app planned"]);
  const watching = { ...APP, ...entries('path: app, when_modified: ["*.tf"], watch: [data]') };
  expect(await outcome(watching, { "data/b.json": "1" })).toEqual(["app planned"]);
});

test("a pull request cannot narrow what plans a stack, whatever the operator lets it set", async () => {
  const narrowed = entries("path: app, when_modified: [], autoplan: false");
  expect(await outcome(APP, { ...narrowed, "app/notes.txt": "1" })).toEqual(["app planned"]);
  expect(await outcome(LISTED, { ...narrowed, "data/a.json": "1" })).toEqual(["app planned"]);
  expect(await outcome(APP, { ...yml("autodiscover: false"), "app/notes.txt": "1" })).toEqual(["app planned"]);
});

test("without autodiscover, a pull request can add a stack and cannot hide one", async () => {
  const listing = (paths) => yml("autodiscover: false", `stacks: [${paths.map((path) => `{path: ${path}}`).join()}]`);
  const before = { ...plainStacks("a", "b"), ...listing(["a"]) };
  const edits = { "a/x.tf": resource(), "b/x.tf": resource() };
  expect(await outcome(before, edits)).toEqual(["a planned"]);
  expect((await answer(before, edits)).notes[0]).toMatchObject({ remedy: expect.stringContaining("under `stacks`") });
  expect(await outcome(before, { ...edits, ...listing(["b"]) })).toEqual(["a planned", "b planned"]);
  expect(await outcome(before, { "a/main.tf": null, ...listing([]) })).toEqual(["-a"]);
});

test.each([
  ["*.tf", "live/app/main.tf", true],
  ["*.tf", "live/app/sub/main.tf", false],
  ["**/*.tf*", "live/app/a.tfvars.d/x", true],
  ["*.{tf,hcl}", "live/app/main.tf", false],
  ["/shared", "shared/x", true],
  ["../../../app/*", "app/x", false],
  [".", "live/app/x", true],
  ["files /", "live/app/files/x", true],
  ["[^a].tf", "live/app/b.tf", true],
])("%j from live/app, for %s, is %s", (pattern, path, matched) => {
  expect(modifiedFilter("live/app", [pattern]).matches(path)).toBe(matched);
});

test.each(["[a", "[a/b]/.."])("%j is refused", (pattern) => {
  expect(parseConfig(`when_modified: ["${pattern}"]`, "planlock.yml").ok).toBe(false);
});

test("a pattern may have any number of wildcards", () => {
  const pattern = `${"*a".repeat(20)}*b`;
  expect(parseConfig(`when_modified: ["${pattern}"]`, "planlock.yml").ok).toBe(true);
  const { matches } = modifiedFilter("app", [pattern]);
  expect(["a", "b"].map((last) => matches(`app/${"a".repeat(200)}${last}`))).toEqual([false, true]);
});
