import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/config/operator/allowlist.ts";
import { GitStore } from "../../src/demo/github/git-store.ts";
import { allStacks } from "../../src/discovery/changes/all-stacks.ts";
import { gitTree } from "../../src/discovery/git/tree.ts";
import { Sources } from "../../src/discovery/modules/sources.ts";
import { earlierVersions, firstOfPresent } from "../../src/domain/applies/versions.ts";
import { Clone } from "../../src/rollback/clone.ts";
import { restore } from "../../src/rollback/restore.ts";

const backend = (key) => `terraform {\n  backend "s3" {\n    bucket = "b"\n    key = "${key}"\n  }\n}\n`;
const call = (name) => `module "${name}" {\n  source = "../modules/${name}"\n}\n`;

/** Commits `old`, any `earlier`, the applied `since` and any `later`, and rolls `name` back to the first. */
async function rolledBack(
  old,
  since,
  name,
  { stackId = name, removed = false, listed = [], earlier = {}, later = {} } = {},
) {
  const directory = mkdtempSync(join(tmpdir(), "planlock-restore-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const store = new GitStore(directory);
  await store.create("main");
  const authorship = { author: "author", message: "Change", at: 1000 };
  const first = await store.commit(undefined, old, authorship);
  const onto = async (parent, commits) => {
    for (const [message, files] of Object.entries(commits))
      parent = await store.commit(parent, files, { ...authorship, message });
    return parent;
  };
  const base = await onto(first, earlier);
  const head = await onto(base, { Change: since });
  const tip = await onto(head, later);
  execFileSync("git", ["remote", "add", "origin", "git@example.com:acme/infra.git"], { cwd: directory });
  const { value: clone } = await Clone.open(directory, "acme/infra");
  const code = { rules: first.sha, base: first.sha, head: null };
  const find = async (lists) =>
    (
      await allStacks(
        (await gitTree(clone.git, first.sha)).value,
        { code, limits: DEFAULT_LIMITS, lists },
        { owner: "acme", repo: "infra", sources: new Sources() },
      )
    ).value;
  const lists = (await find([])).stacks.flatMap(({ links }) => links.targetsFrom ?? []);
  const found = await find(lists.map(({ states: [upstream], output }) => ({ state: upstream, output, names: listed })));
  const { state = "0".repeat(16), path = name } = found.stacks.find(({ id }) => id === stackId) ?? {};
  const current = { stackId, state, path, removed, code: { base: base.sha, head: head.sha } };
  const rollback = { name, current, previous: null, code, pull: 1, tip: tip.sha, limits: DEFAULT_LIMITS };
  const result = await restore(clone, rollback, "acme/infra");
  if (!result.ok) return { problem: result.problems[0].summary };
  const { tree, files, others, undone } = result.value;
  const changed = files.map((file) => (file.deleted ? `-${file.path}` : file.path));
  return { changed, others, undone: undone.map(({ subject }) => subject), read: (file) => store.readFile(tree, file) };
}

test("modules and read files go back, and what was added since goes unless another stack needs it", async () => {
  const { changed, others } = await rolledBack(
    {
      "app/main.tf": `${backend("app")}${call("old")}${call("shared")}locals { a = file("../data/a.txt") }\n`,
      "db/main.tf": backend("db") + call("shared"),
      "modules/old/main.tf": "",
      "modules/shared/main.tf": "# one\n",
      "data/a.txt": "one",
    },
    {
      "app/main.tf": backend("app") + call("shared") + call("own") + call("adopted"),
      "app/extra.tf": "",
      "app/README.md": "Stays.",
      "db/main.tf": backend("db") + call("shared") + call("adopted"),
      "modules/old/later.tf": "",
      "modules/own/main.tf": "",
      "modules/adopted/main.tf": "",
      "modules/shared/main.tf": "# two\n",
      "data/a.txt": "two",
      "data/b.txt": "stays",
    },
    "app",
  );
  expect(changed).toEqual([
    "-app/extra.tf",
    "app/main.tf",
    "data/a.txt",
    "-modules/old/later.tf",
    "-modules/own/main.tf",
    "modules/shared/main.tf",
  ]);
  expect(others).toMatchObject([{ id: "db", sibling: false, reason: expect.stringContaining("modules/shared") }]);
});

const targets = (size) =>
  `\uFEFFstacks:\r\n  - path: app\r\n    targets: [eu, us]\r\n    workspace: "{target}"\r\n    var_files: ["{target}.tfvars"]\r\n    vars: {size: ${size}}\r\n`;
const sized = (size) => ({
  "planlock.yml": targets(size),
  "app/eu.tfvars": `n = ${size}`,
  "app/us.tfvars": `n = ${size}`,
});
const twoTargets = { ...sized(1), "app/main.tf": `${backend("app")}variable "size" {}\nvariable "n" {}\n` };

test("a target leaves its sibling's variable file, and says that it shares a setting", async () => {
  const { changed, others, read } = await rolledBack(twoTargets, sized(2), "app@eu");
  expect(changed).toEqual(["app/eu.tfvars", "planlock.yml"]);
  expect(await read("planlock.yml")).toBe(targets(1));
  expect(others).toMatchObject([{ id: "app@us", sibling: true }]);
});

test("it names the other commits whose work it takes back", async () => {
  const { undone } = await rolledBack(twoTargets, sized(2), "app@eu", {
    earlier: { "Add a file": { "app/notes.tf": "# why" } },
    later: {
      "Change a rule": { "planlock.yml": `${targets(2)}approvals: 2\r\n` },
      "Change the sibling": { "app/us.tfvars": "n = 3" },
      "Change the setting": { "planlock.yml": targets(3) },
      "Add a comment": { "app/eu.tfvars": "n = 2 # why" },
    },
  });
  expect(undone).toEqual(["Add a comment", "Change the setting", "Add a file"]);
});

test("a directory stands for all its targets", async () => {
  expect(await rolledBack(twoTargets, sized(2), "app", { stackId: "app@us" })).toMatchObject({
    changed: ["app/eu.tfvars", "app/us.tfvars", "planlock.yml"],
    others: [],
  });
});

test("a target that only an upstream's list names is rolled back, with the rest of its directory", async () => {
  const config = (size) =>
    `stacks:\n  - path: app\n    targets_from: {from: vms, output: hosts}\n    workspace: "{target}"\n    vars: {size: ${size}}\n`;
  const old = {
    "planlock.yml": config(1),
    "app/main.tf": `${backend("app")}variable "size" {}\n`,
    "vms/main.tf": `${backend("vms")}output "hosts" { value = ["one"] }\n`,
  };
  const since = { "planlock.yml": config(2), "app/extra.tf": "" };
  expect(await rolledBack(old, since, "app@one", { listed: ["one"] })).toMatchObject({
    changed: ["-app/extra.tf", "planlock.yml"],
    others: [{ id: "app", sibling: true }],
  });
});

test("a removed stack comes back with its settings", async () => {
  const gone = { app: null, "planlock.yml": "approvals: 2\n" };
  const { changed, others, read } = await rolledBack(twoTargets, gone, "app", { stackId: "app@us", removed: true });
  expect([changed, others]).toEqual([["app/eu.tfvars", "app/main.tf", "app/us.tfvars", "planlock.yml"], []]);
  expect(await read("planlock.yml")).toMatch(/^approvals: 2\n[^]*workspace/);
});

test.each([
  ["is new", { "app/main.tf": backend("app") }, { "new/main.tf": backend("new") }, "new", "no earlier version"],
  ["has moved", { "app/main.tf": backend("app") }, { app: null, "web/main.tf": backend("app") }, "app", "renamed"],
  ["is the same", { "app/main.tf": backend("app") }, { "notes.txt": "" }, "app", "already"],
])("a stack that %s is refused", async (_, old, since, name, expected) => {
  expect((await rolledBack(old, since, name)).problem).toContain(expected);
});

test.each([
  ["one apply", "1a", [], "1a"],
  ["several applies by one pull request", "2d 2c 1b 1a", ["1b"], "2c"],
  ["only one pull request's", "1c 1b 1a", [], "1a"],
  ["a repair of drift", "3b 2b 1a", ["1a"], "2b"],
  ["a rollback before it", "3a 2b 1a", ["2b"], "3a"],
])("the previous version after %s", (_, applies, earlier, first) => {
  const history = applies.split(" ").map((name) => ({ name, pull: Number(name[0]), digest: name[1] }));
  expect([earlierVersions(history).map(({ name }) => name), firstOfPresent(history).name]).toEqual([earlier, first]);
});
