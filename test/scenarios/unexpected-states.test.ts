import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { afterEach, expect, test } from "vitest";
import {
  applied,
  approved,
  checks,
  command,
  newRepository,
  merged,
  rowOf,
  summary,
  summaryOf,
  until,
  useInstallation,
  value,
} from "../support/scenario.ts";

const it = useInstallation({ database: "postgres" });
afterEach(() => void (it.states.failWrites = false));

const forget = (e, state) => fetch(e.address(state), { method: "DELETE" });

async function appliedAndMerged(e, files) {
  const pull = await e.open(files);
  await applied(pull);
  await merged(pull);
}

/** A pull request whose apply made `y`, and could not say so to the backend. */
async function unsaved(e) {
  const pull = await e.open(e.stack("a", value("x", 1), value("y", 2)));
  await approved(pull);
  it.states.failWrites = true;
  const said = await command(pull, "author", "/apply");
  it.states.failWrites = false;
  it.states.forceUnlock(`${e.repo.name}/a`);
  return { pull, runId: /planlock errored-state (\w+)/.exec(said)[1] };
}

test("an empty state where Planlock has applied is blocked until a maintainer accepts it", async () => {
  const e = await newRepository(it);
  await appliedAndMerged(e, e.stack("a", value("x", 1)));
  await forget(e, "a");
  const pull = await e.open(e.stack("a", value("x", 2)));
  await checks(pull, "failure", "action_required");
  expect(rowOf(pull, "a")[3]).toBe("⛔ Unexpected state");
  expect(summaryOf(pull)).toMatch(/applied it before, and the state at .* is empty.*`\/accept-state a`/s);
  await pull.review("reviewer", "APPROVED");
  expect(await command(pull, "author", "/apply")).toContain("Refused");
  expect(await command(pull, "reviewer", "/accept-state a")).toContain("lacks the maintain or admin role");
  expect(await command(pull, "maintainer", "/accept-state a it was torn down")).toContain("Accepted");
  expect(await command(pull, "maintainer", "/accept-state a")).toContain("nothing unexpected");
  await applied(pull);
  expect(await e.audit()).toContainEqual(
    expect.objectContaining({ kind: "state-accepted", actor: "maintainer", detail: "it was torn down" }),
  );
});

test("another lineage is not green, though its plan has no changes", async () => {
  const e = await newRepository(it);
  const files = e.stack("a", value("x", 1));
  await appliedAndMerged(e, files);
  await forget(e, "a");
  await e.applyByHand(files);
  const pull = await e.open({ "a/notes.tf": "# nothing\n" });
  await checks(pull, "failure", "action_required");
  expect(summaryOf(pull)).toContain("its lineage and its resources differ");
  await command(pull, "maintainer", "/accept-state a");
  await checks(pull, "success", "success");
});

test("a stack that the default branch's settings have pointed elsewhere is blocked, with both addresses", async () => {
  const e = await newRepository(it);
  const settings = (state) => ({ "planlock.yml": `backend: {address: "${e.address(state)}"}\n` });
  const code = (input) => ({ "a/main.tf": `terraform {\n  backend "http" {}\n}\n${value("x", input)}` });
  await e.repo.commit("main", settings("old"));
  await appliedAndMerged(e, code(1));
  await e.repo.commit("main", settings("new"));
  const pull = await e.open(code(2));
  await checks(pull, "failure", "action_required");
  expect(summaryOf(pull)).toMatch(/applied it before, to `[^`]*\/old`, and the state at `[^`]*\/new` is empty/);
});

test("so is one that Planlock never applied, once a pull request has changed those settings", async () => {
  const e = await newRepository(it);
  const settings = (state) => ({ "planlock.yml": `backend: {address: "${e.address(state)}"}\n` });
  await e.applyByHand(e.stack("old", value("x", 1)));
  await e.repo.commit("main", {
    ...settings("old"),
    "a/main.tf": `terraform {\n  backend "http" {}\n}\n${value("x", 1)}`,
  });
  const change = await e.open(settings("new"));
  await checks(change, "success", "success");
  await change.merge();
  await until("the merge is noted", async () =>
    JSON.stringify(await it.store.records.repoRecord(e.repo.id)).includes("rerouted"),
  );
  const pull = await e.open({ "a/y.tf": value("y", 1) });
  await checks(pull, "failure", "action_required");
  expect(summaryOf(pull)).toMatch(/led it away from `[^`]*\/old`, and the state at `[^`]*\/new` is empty/);
});

test.each(["a first apply", "a later apply"])(
  "a state that %s could not save blocks until it is pushed",
  async (when) => {
    const e = await newRepository(it);
    if (when === "a later apply") await e.deploy(e.stack("a", value("x", 1)));
    const { pull, runId } = await unsaved(e);
    await command(pull, "author", "/plan");
    await summary(pull, "State not saved");
    await pull.review("reviewer", "APPROVED");
    expect(await command(pull, "author", "/apply")).toMatch(/Refused.*could not write its state/s);

    await pull.close();
    await summary(pull, "stays held");
    await command(pull, "maintainer", "/unlock a");
    const other = await e.open(e.stack("a", value("x", 1), value("y", 2)));
    await checks(other, "failure", "action_required");
    expect(summaryOf(other)).toContain(`planlock errored-state ${runId}`);

    const cwd = await mkdtemp(join(it.directory, "recover-"));
    await it.cli(["errored-state", runId, join(cwd, "errored.tfstate")]);
    await writeFile(join(cwd, "main.tf"), e.backend("a"));
    await execa("tofu", ["init"], { cwd });
    await execa("tofu", ["state", "push", "errored.tfstate"], { cwd });
    await command(other, "author", "/plan");
    await checks(other, "success", "success");
    expect(await e.audit()).toContainEqual(expect.objectContaining({ kind: "state-recovered", stackId: "a" }));
  },
);

test("a maintainer can go on without an unsaved state", async () => {
  const e = await newRepository(it);
  const { pull } = await unsaved(e);
  expect(await command(pull, "maintainer", "/accept-state a")).toMatch(/Accepted.*may create that again/s);
  await command(pull, "author", "/plan");
  await applied(pull);
});

test("a unit whose key has the checkout's name, and that the first release applied, is never created again", async () => {
  const address = it.states.address("units/NAME/a").replace("NAME", "${basename(get_repo_root())}");
  const e = await newRepository(it, {
    "a/main.tf": `terraform {\n  backend "http" {}\n}\n${value("x", 1)}`,
    "a/terragrunt.hcl": `remote_state {\n  backend = "http"\n  config = { address = "${address}" }\n}\n`,
  });
  const [sha, state] = ["a".repeat(40), "0123456789abcdef"];
  const version = { v: 1, state, stackId: "a", path: "a", code: { rules: sha, base: sha, head: sha }, digest: "d" };
  const rest = { source: null, removed: false, pull: 9, by: "author", at: 1, planId: "p", runId: "r" };
  await it.store.versions.add(e.repo.id, { ...version, ...rest });
  const pull = await e.open({ "a/more.tf": value("y", 1) });
  await checks(pull, "failure", "action_required");
  expect(summaryOf(pull)).toMatch(
    new RegExp(`applied it to \`[^\`]*/tree/a\`.* resolves to \`[^\`]*/${e.repo.name}/a\``),
  );
});
