import { expect, test } from "vitest";
import {
  applied,
  checks,
  command,
  newRepository,
  merged,
  planIdOf,
  replanned,
  rowOf,
  summary,
  summaryOf,
  useInstallation,
  value,
} from "../support/scenario.ts";

const it = useInstallation();
const three = ["x", "y", "z"].map((name) => value(name, name));

test("two destroys over the limit refuse every /apply, until a maintainer allows that plan", async () => {
  const e = await newRepository(it);
  await e.deploy(e.stack("a", ...three));
  const pull = await e.open(e.stack("a", three[0]));
  await checks(pull, "failure", "action_required");
  await pull.review("reviewer", "APPROVED");
  for (const text of ["/apply", "/apply", "/apply a", "/apply a"]) {
    expect(await command(pull, "author", text)).toMatch(/Refused.*destroys 2 resources, and `max_destroy` is 0/s);
  }
  expect(Object.keys(e.deployed("a"))).toEqual(["x", "y", "z"]);

  const planId = planIdOf(pull, "a");
  const allow = `/allow-destroy a ${planId}`;
  expect(summaryOf(pull)).toContain(`\`${allow}\``);
  expect(await command(pull, "reviewer", allow)).toContain("lacks the maintain or admin role");
  e.repo.setRole("author", "admin");
  expect(await command(pull, "author", allow)).toContain("author of a pull request cannot");
  expect(await command(pull, "maintainer", "/allow-destroy a 0123456789ab")).toContain("not its current plan");
  expect(await command(pull, "maintainer", `${allow} both are unused`)).toContain("Accepted");
  await checks(pull, "success", "action_required");
  expect(await command(pull, "author", "/apply")).toContain("Applied 1 stack");
  expect(e.deployed("a")).toEqual({ x: "x" });
  expect(await e.audit()).toContainEqual(
    expect.objectContaining({ kind: "destroy-allowed", actor: "maintainer", planId, detail: "both are unused" }),
  );
});

test("an override survives an identical plan, and no push", async () => {
  const e = await newRepository(it);
  await e.deploy(e.stack("a", ...three));
  const pull = await e.open(e.stack("a", three[0]));
  await checks(pull, "failure", "action_required");
  const planId = planIdOf(pull, "a");
  await command(pull, "maintainer", `/allow-destroy a ${planId}`);
  await command(pull, "author", "/plan");
  await replanned(pull, "a", planId);
  await checks(pull, "success", "action_required");
  await pull.push({ "README.md": "# changed\n" });
  await checks(pull, "failure", "action_required");
});

test("the limit comes from the default branch, so a pull request cannot raise it", async () => {
  const e = await newRepository(it, { "planlock.yml": "max_destroy: 1\n" });
  await e.deploy(e.stack("a", ...three));
  const pull = await e.open({
    ...e.stack("a", three[0]),
    "planlock.yml": "max_destroy: 10\napprovals: 0\nignore: [a]\n",
  });
  await checks(pull, "failure", "action_required");
  expect(summaryOf(pull)).toContain("`max_destroy` is 1");
  expect(summaryOf(pull)).toMatch(/\*\*Notes\*\*.*after the merge/s);
  await pull.push(e.stack("a", three[0], three[1]));
  await checks(pull, "success", "action_required");
  expect(await command(pull, "author", "/apply")).toContain("0 of 1 approval");
});

test("the only destroying change is found when it is the 3,001st file", async () => {
  const e = await newRepository(it);
  await e.deploy(e.stack("zzz", ...three));
  const noise = Object.fromEntries(Array.from({ length: 3000 }, (_, index) => [`docs/${index}.md`, `${index}\n`]));
  const pull = await e.open({ ...noise, ...e.stack("zzz", three[0], three[1]) });
  await checks(pull, "failure", "action_required");
  expect(rowOf(pull, "zzz")).toEqual(["0", "0", "1", "⛔ Over `max_destroy`"]);
});

test("deleting a stack's directory is three destroys, blocked until they are allowed", async () => {
  const e = await newRepository(it);
  await e.deploy(e.stack("a", ...three));
  const pull = await e.open({ "a/main.tf": null });
  await checks(pull, "failure", "action_required");
  expect(rowOf(pull, "a")).toEqual(["0", "0", "3", "⛔ Over `max_destroy`; stack removed"]);
  expect(summaryOf(pull)).toContain("`/abandon a`");
  await command(pull, "maintainer", `/allow-destroy a ${planIdOf(pull, "a")}`);
  await applied(pull);
  expect(e.deployed("a")).toEqual({});
  await pull.push({ "README.md": "# without a\n" });
  await checks(pull, "success", "success");
  expect(await merged(pull)).not.toContain("stays held");
});

test("/abandon keeps a removed stack's resources", async () => {
  const e = await newRepository(it);
  await e.deploy({ ...e.stack("a", ...three), ...e.stack("b", three[0]) });
  const pull = await e.open({ "a/main.tf": null, "b/notes.tf": "# nothing\n" });
  await checks(pull, "failure", "action_required");
  expect(await command(pull, "author", "/abandon a")).toContain("Refused");
  expect(await command(pull, "maintainer", "/abandon b")).toContain("does not remove it");
  expect(await command(pull, "maintainer", "/abandon a another team has it")).toContain("Accepted");
  await checks(pull, "success", "success");
  expect(await merged(pull)).toContain("✅ Abandoned");
  expect(Object.keys(e.deployed("a"))).toEqual(["x", "y", "z"]);
});

test("a moved directory is the same stack, and a changed state is a removed stack and a new one", async () => {
  const e = await newRepository(it);
  const files = e.stack("a", ...three);
  await e.deploy(files);
  const moved = await e.open({ "a/main.tf": null, "live/a/main.tf": files["a/main.tf"] });
  await checks(moved, "success", "success");
  expect([rowOf(moved, "live/a")[3], rowOf(moved, "a")]).toEqual(["✅ No changes", undefined]);

  const repointed = await e.open({ "a/main.tf": [e.backend("elsewhere"), ...three].join("\n") });
  await checks(repointed, "failure", "action_required");
  expect([rowOf(repointed, "a").slice(0, 3), rowOf(repointed, "a:removed").slice(0, 3)]).toEqual([
    ["3", "0", "0"],
    ["0", "0", "3"],
  ]);
  await command(repointed, "maintainer", "/abandon a:removed");
  await summary(repointed, "1 stack awaiting approval");
});

test("a forget counts toward the limit", async () => {
  const e = await newRepository(it, { "planlock.yml": "binary: terraform\n" });
  await e.deploy(e.stack("a", three[0]));
  const pull = await e.open(
    e.stack("a", "removed {\n  from = terraform_data.x\n  lifecycle {\n    destroy = false\n  }\n}\n"),
  );
  await checks(pull, "failure", "action_required");
  expect(rowOf(pull, "a")).toEqual(["0", "0", "0", "⛔ Over `max_destroy`; forgets 1"]);
});
