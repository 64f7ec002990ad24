import { expect, test } from "vitest";
import {
  answer,
  approved,
  checks,
  command,
  createApplyGate,
  newRepository,
  planGate,
  planIdOf,
  reconciled,
  replanned,
  rowOf,
  summary,
  summaryOf,
  until,
  useInstallation,
  value,
} from "../support/scenario.ts";

const it = useInstallation({ database: "postgres" });

test("only the first line of a person's new comment is a command", async () => {
  const e = await newRepository(it, { "planlock.yml": "approvals: 0\n" });
  const pull = await e.open(e.stack("a", value("x", 1)));
  await checks(pull, "success", "action_required");
  for (const body of ["> /apply", "```\n/apply\n```", "Please run\n/apply", "`/apply`", "/applying", "/deploy"])
    await pull.comment("author", body);
  await pull.editComment((await pull.comment("author", "thinking")).id, "/apply");
  e.repo.setRole("helper[bot]", "write");
  await pull.comment("helper[bot]", "/apply");
  await reconciled(it, e.repo, pull);
  expect(pull.comments().filter(({ body }) => body.includes("planlock:answer"))).toEqual([]);
  expect(await command(pull, "author", "\r\n  /Planlock APPLY ./a/ \r\nThanks!")).toContain("Applied 1 stack");
});

test("an unknown stack or flag is refused with a suggestion, and never means all", async () => {
  const e = await newRepository(it, { "planlock.yml": "approvals: 0\n" });
  const pull = await e.open({
    ...e.stack("live/dev", value("x", 1)),
    ...e.stack("live/prod", value("x", 1)),
    ...e.stack("dns", value("x", 1)),
  });
  await checks(pull, "success", "action_required");
  expect(await command(pull, "author", "/apply live/dve")).toContain("Did you mean `live/dev`?");
  expect(await command(pull, "author", "/apply dns nowhere/*")).toContain("`nowhere/*` names no stack");
  expect(await command(pull, "author", "/apply --plna 0123456789ab")).toContain("Did you mean `--plan`?");
  expect(await command(pull, "author", "/apply --plan 0123456789ab")).toContain("not the one current plan");
  expect(await command(pull, "author", "/planlock aply")).toContain("Did you mean `apply`?");
  expect(await command(pull, "author", "/planlock help")).toContain("| `/cancel` |");
  expect(["live/dev", "live/prod", "dns"].map(e.state)).toEqual([undefined, undefined, undefined]);

  expect(await command(pull, "author", `/apply --plan ${planIdOf(pull, "dns")}`)).toContain("Applied 1 stack");
  expect([e.deployed("dns"), e.deployed("live/dev")]).toEqual([{ x: 1 }, {}]);
  expect(await command(pull, "author", "/apply live/*")).toContain("Applied 2 stacks");
});

test("/plan STACK adds a stack that was not affected, which repairs drift", async () => {
  const e = await newRepository(it);
  await e.deploy(e.stack("a", value("x", 1)));
  const state = e.state("a");
  await fetch(e.address("a"), {
    method: "POST",
    body: JSON.stringify({ ...state, serial: state.serial + 1, resources: [] }),
  });
  const pull = await e.open({ "README.md": "# repair\n" });
  await checks(pull, "success", "success");
  expect(await command(pull, "reader", "/plan a")).toContain("lacks write access");
  expect(await command(pull, "author", "/plan a")).toContain("Planning `a`");
  await approved(pull);
  expect(await command(pull, "author", "/apply")).toContain("Applied 1 stack");
  expect(e.deployed("a")).toEqual({ x: 1 });
});

test("the re-run buttons plan again, and never apply", async () => {
  const e = await newRepository(it, { "planlock.yml": "approvals: 0\n" });
  const pull = await e.open(e.stack("a", value("x", 1)));
  for (const press of [
    () => pull.rerun("planlock/plan"),
    () => pull.rerun("planlock/apply"),
    () => pull.rerunSuite(),
  ]) {
    await checks(pull, "success", "action_required");
    const [planId, run] = [planIdOf(pull, "a"), pull.checks()["planlock/plan"].id];
    await press();
    await replanned(pull, "a", planId);
    expect(pull.checks()["planlock/plan"].id).toBeGreaterThan(run);
  }
  expect([pull.comments().length, e.state("a")]).toEqual([1, undefined]);
});

test("/cancel drops queued plans and interrupts running ones, until /plan", async () => {
  const e = await newRepository(it);
  const gate = await planGate();
  const pull = await e.open(
    Object.assign({}, ...["a", "b", "c", "d"].map((name) => e.stack(name, gate.code, value("x", 1)))),
  );
  await gate.reached(2);
  expect(await command(pull, "author", "/cancel")).toContain("Cancelled 4 runs");
  await checks(pull, "failure", "failure");
  expect(rowOf(pull, "d")[3]).toBe("⏹️ Cancelled");
  gate.open();
  await reconciled(it, e.repo, pull);
  expect((await e.audit()).map(({ kind }) => kind)).toEqual(["command-accepted"]);
  await command(pull, "author", "/plan");
  await summary(pull, "4 stacks awaiting approval");
});

test("/cancel interrupts an apply once, so that its state is saved and unlocked, and stops those after it", async () => {
  const e = await newRepository(it);
  const applyGate = await createApplyGate("slow", "depends_on = [terraform_data.x]");
  const pull = await e.open({
    ...e.stack("a", value("x", 1), applyGate.code),
    ...e.stack("b", value("x", 1)),
    "planlock.yml": "stacks: [{path: b, depends_on: [a]}]\n",
  });
  await approved(pull);
  const comment = await pull.comment("author", "/apply");
  await applyGate.entered();
  expect(e.locked("a")).toBe(true);
  expect(await command(pull, "maintainer", "/unlock a")).toContain("is applying to this state now");
  expect(await command(pull, "colleague", "/cancel")).toContain("one interrupt");
  expect(await answer(pull, comment)).toContain("Applied 0 of 2 stacks");
  await checks(pull, "failure", "failure");
  expect([e.deployed("a").x, e.locked("a"), e.state("b")]).toEqual([1, false, undefined]);
  expect(rowOf(pull, "a")[3]).toBe("❌ Apply failed");

  applyGate.open();
  await command(pull, "author", "/plan a");
  await summary(pull, "Over `max_destroy`");
  expect(await command(pull, "author", "/apply a")).toContain("approved before this plan was published");
});

test("a /cancel that overtakes its /apply still takes it back", async () => {
  const e = await newRepository(it);
  const pull = await e.open(e.stack("a", value("x", 1)));
  await approved(pull);
  it.github.delivery = () => "hold";
  const comment = await pull.comment("author", "/apply");
  it.github.delivery = () => "deliver";
  await command(pull, "author", "/cancel");
  await it.github.releaseWebhooks();
  expect(await answer(pull, comment)).toContain("A later `/cancel` took it back");
  expect(e.state("a")).toBeUndefined();
});

test("a summary that someone edits or deletes is restored, and a pasted marker is not taken for it", async () => {
  const e = await newRepository(it);
  const pull = await e.open({ "README.md": "# soon\n" });
  const forged = await pull.comment("author", "<!-- planlock:summary -->\nAll is well.");
  await pull.push(e.stack("a", value("x", 1)));
  await checks(pull, "success", "action_required");
  expect(summaryOf(pull)).toBe(forged.body);
  await pull.deleteComment(forged.id);
  const [{ id, body }] = pull.comments();
  await pull.editComment(id, "0 to destroy, honestly");
  await until("the edit is undone", () => summaryOf(pull) === body);
  await pull.deleteComment(id);
  await until("it is posted again", () => summaryOf(pull) === body);
  expect(pull.comments()).toHaveLength(1);
});

test("/cancel takes back the stacks that /plan added", async () => {
  const e = await newRepository(it);
  await e.repo.commit("main", e.stack("broken", 'variable "needed" {}'));
  const pull = await e.open({ "notes.txt": "" });
  await command(pull, "colleague", "/plan **");
  await checks(pull, "failure", "failure");
  expect(await command(pull, "author", "/cancel")).toContain("Dropped the 1 stack");
  await checks(pull, "success", "success");
});

test("code that is pushed during an apply is not green until it has been planned", async () => {
  const e = await newRepository(it);
  const applyGate = await createApplyGate("slow");
  const pull = await e.open(e.stack("a", applyGate.code));
  await approved(pull);
  await pull.comment("author", "/apply");
  await applyGate.entered();
  await pull.push(e.stack("a"));
  await summary(pull, "Applying earlier code");
  await reconciled(it, e.repo, pull);
  expect([rowOf(pull, "a")[2], pull.checks()["planlock/plan"].conclusion]).toEqual(["–", null]);
  applyGate.open();
  await checks(pull, "failure", "action_required");
});
