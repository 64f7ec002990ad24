import { expect, test } from "vitest";
import { withSelector } from "../../../src/domain/commands/atlantis-selection.ts";
import { parseAtlantisCommand } from "../../../src/domain/commands/atlantis-syntax.ts";
import { pullChecks } from "../../../src/server/comments/checks.ts";
import { openSummary } from "../../../src/server/comments/summary.ts";
import { checks, SimulatedRepository, statuses } from "../../domain/layers/simulated-repository.ts";
import { answer, plainStacks, yml } from "../change.ts";

const codes = ({ blockers }) => blockers.map(({ code }) => code);
const holds = (e) => Object.values<any>(e.repoRecord.states).flatMap(({ hold }) => hold?.stackId ?? []);

function withSwitch(tree) {
  const e = new SimulatedRepository(tree);
  const facts = e.world.factsOf.bind(e.world);
  let planOnly = false;
  e.world.factsOf = (...all) => {
    const read = facts(...all);
    return planOnly ? { ...read, limits: { ...read.limits, planOnly } } : read;
  };
  return { e, turn: (on) => void (planOnly = on) };
}

test("plan-only mode previews, refuses /apply with its one reason, and never asks for it", () => {
  const { e, turn } = withSwitch({});
  turn(true);
  const pull = e.open({ net: { out: { id: 1 } }, app: { inputs: { id: "net.id" } }, dns: { after: ["app"] } });
  expect(checks(pull)).toEqual(["success", "action-required"]);
  const { assessment } = pull;
  const text = openSummary({ assessment, head: "h", baseRef: "main", changes: new Map() }, 60_000);
  expect(text).toContain("Planlock: Plan-only mode");
  expect(pullChecks(assessment).apply.summary).toContain("plan-only mode");
  expect(text + pullChecks(assessment).apply.summary).not.toContain("/apply");
  expect([codes(e.apply(pull)), e.starts, holds(e)]).toEqual([["plan-only"], [], []]);
});

test("an apply that was accepted before the switch does not start, and gives its holds back", () => {
  const { e, turn } = withSwitch({ a: {} });
  e.world.rules = { a: { wave: { name: "w", index: 0, bakeMs: 0, manual: true } } };
  const pull = e.open({ a: { own: 1 } });
  e.approve(pull);
  const id = e.comment(pull, "/apply");
  e.settle();
  expect(holds(e)).toEqual(["a"]);
  turn(true);
  e.settle();
  expect([codes(pull.answers[id].steps[0].result), e.starts, holds(e)]).toEqual([["plan-only"], [], []]);
});

test("no plan outlives the mode, since another tool may have applied meanwhile", () => {
  const { e, turn } = withSwitch({ a: {} });
  const pull = e.open({ a: { own: 1 } });
  const plans = [pull.assessment.stacks[0].plan];
  for (const on of [true, false]) {
    turn(on);
    e.settle();
    plans.push(pull.assessment.stacks[0].plan);
  }
  expect(new Set(plans.map(({ id }) => id)).size).toBe(3);
  expect(plans.map(({ preview }) => preview)).toEqual([false, true, false]);
});

test("an approval of a preview does not count once the mode is over", () => {
  const { e, turn } = withSwitch({ a: {} });
  turn(true);
  const pull = e.open({ a: { own: 1 } });
  e.approve(pull);
  turn(false);
  e.settle();
  expect(codes(e.command(pull, "/apply"))).toEqual(["needs-approval"]);
  e.apply(pull);
  expect(e.starts).toEqual(["a"]);
});

test.each(["/plan", "/plan a"])("a stack with autoplan off blocks until %s", (body) => {
  const e = new SimulatedRepository({ a: {}, b: {} });
  e.world.rules = { a: { onRequest: "autoplan" } };
  const pull = e.open({ a: { own: 1 }, b: { own: 1 } });
  expect([statuses(pull), checks(pull)]).toEqual([{ a: "blocked", b: "planned" }, ["failure", "failure"]]);
  e.command(pull, body);
  e.apply(pull);
  expect([new Set(e.starts), checks(pull)]).toEqual([new Set(["a", "b"]), ["success", "success"]]);
});

const found = await answer(
  {
    ...plainStacks(".", "net", "app", "db"),
    "main.tf": plainStacks("root")["root/main.tf"],
    "./main.tf": null,
    ...yml(
      "stacks:",
      "  - {path: net, project: network}",
      '  - {path: app, targets: [dev, prod], workspace: "{target}"}',
      "  - {path: app@prod, project: app-prod}",
      '  - {path: db, targets: [eu, us], backend: {key: "{target}"}}',
    ),
  },
  {},
);

/** The stacks that a comment acts on, or why it is refused. */
function meaning(body) {
  const request: any = parseAtlantisCommand(body);
  if (request === undefined) return "silence";
  const said = ({ summary, remedy }) => `${summary} ${remedy}`;
  if (request.kind === "invalid") return said(request.blocker);
  const result: any = withSelector(request, found as any, ({ kind, stacks }): any => [kind, ...stacks]);
  return Array.isArray(result) ? result : said(result.answer.blockers[0]);
}

test.each([
  ["atlantis plan", ["plan"]],
  ["  Atlantis APPLY --verbose\r\nthanks", ["apply"]],
  ["atlantis plan -d ./net/", ["plan", "net"]],
  ["atlantis plan -d .", ["plan", "."]],
  ["atlantis plan -w default", ["plan", "."]],
  ["atlantis apply -w prod -d 'app'", ["apply", "app@prod"]],
  ['atlantis apply --dir=app --workspace "dev"', ["apply", "app@dev"]],
  ["atlantis apply --project app-prod", ["apply", "app@prod"]],
  ["atlantis plan -pnetwork", ["plan", "net"]],
  ["atlantis plan -p=network", ["plan", "net"]],
])("%j means %j", (body, stacks) => expect(meaning(body)).toEqual(stacks));

test.each([
  ["atlantis apply -p netwrk", "Did you mean `network`?"],
  ["atlantis apply -p '*'", "names no project"],
  ["atlantis apply -p", "needs a value"],
  ['atlantis apply -p ""', "needs a value"],
  ["atlantis apply --project=", "needs a value"],
  ["atlantis apply -d -w prod", "needs a value"],
  ["atlantis apply -d app", "Give `-w` one of `dev`, `prod`."],
  ["atlantis apply -w prod", "`.` has no stack in the workspace `prod`"],
  ["atlantis apply -d db", "any of `db@eu`, `db@us`"],
  ["atlantis apply -d nett", "Did you mean `net`?"],
  ["atlantis apply -d net -d app", "given twice"],
  ["atlantis apply -p network -d net", "excludes"],
  ["atlantis apply --projct network", "Did you mean `--project`?"],
  ["atlantis apply –p network", "has no flag"],
  ["atlantis apply network", "without a flag"],
  ["atlantis apply\n-p network", "second line"],
  ["atlantis plan -- -destroy", "passes no arguments"],
  ["atlantis unlock", "`/unlock STACK`"],
  ["atlantis state rm a.b", "`removed`"],
  ["atlantis aply -p network", "Did you mean `apply`?"],
  ["atlantis", "`/planlock help`"],
  ["Atlantis used to do this", "silence"],
  ["> atlantis apply", "silence"],
  ["`atlantis apply`", "silence"],
])("%j gets %j", (body, text) => {
  expect(typeof meaning(body)).toBe("string");
  expect(meaning(body)).toContain(text);
});
