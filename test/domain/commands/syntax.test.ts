import fc from "fast-check";
import { expect, test } from "vitest";
import { select } from "../../../src/domain/commands/selection.ts";
import { parseCommand } from "../../../src/domain/commands/syntax.ts";
import { typed } from "../../../src/domain/text/typed-command.ts";

const ID = "0123456789ab";

test.each([
  ["/apply", { kind: "apply", stacks: [], planId: null }],
  ["\n\t /APPLY  a  b\r\nc", { kind: "apply", stacks: ["a", "b"], planId: null }],
  ["\uFEFF/apply\u00A0a", { kind: "apply", stacks: ["a"], planId: null }],
  [`/planlock apply a --plan ${ID.toUpperCase()}`, { kind: "apply", stacks: ["a"], planId: ID }],
  [`/planlock /apply --plan=${ID}`, { kind: "apply", stacks: [], planId: ID }],
  ['/plan "my stack" b', { kind: "plan", stacks: ["my stack", "b"] }],
  ['/apply ""', { kind: "apply", stacks: [""], planId: null }],
  [
    `/allow-destroy a ${ID} b ${ID} both are dead`,
    {
      kind: "allow-destroy",
      plans: [
        { stack: "a", planId: ID },
        { stack: "b", planId: ID },
      ],
      reason: "both are dead",
    },
  ],
  [
    `/allow-destroy a ${ID} ticket 1234567`,
    { kind: "allow-destroy", plans: [{ stack: "a", planId: ID }], reason: "ticket 1234567" },
  ],
  ["/unlock a it is stuck", { kind: "unlock", stack: "a", reason: "it is stuck" }],
  ["/abandon a", { kind: "abandon", stack: "a", reason: "" }],
  ["/cancel", { kind: "cancel" }],
  ["/planlock", { kind: "help" }],
])("%j is a command", (body, request) => {
  expect(parseCommand(body)).toEqual(request);
});

test.each([
  "",
  "apply",
  "> /apply",
  "```\n/apply\n```",
  "see\n/apply",
  "/applyx",
  "/help",
  "/ apply",
  "<!-- /apply -->",
])("%j is not a command", (body) => {
  expect(parseCommand(body)).toBeUndefined();
});

test.each([
  ["/apply -d a", "no flag `-d`"],
  ["/apply —plan x", "no flag `—plan`"],
  ["/apply --plan", "needs a plan id"],
  [`/apply --plan ${ID} --plan ${ID}`, "given twice"],
  ["/plan --all", "no flag `--all`"],
  ["/allow-destroy a", "needs a stack and the id"],
  ["/unlock", "needs a stack"],
  ["/cancel a", "takes no stack"],
  ["/override-freeze", "needs a reason"],
  ["/override-freeze REASON", "needs a reason"],
  ["/planlock destroy", "no command `destroy`"],
  [`/apply ${"a".repeat(30_000)}`, "20000 characters"],
])("refusal %#", (body, reason) => {
  expect(parseCommand(body)).toMatchObject({ kind: "invalid", blocker: { summary: expect.stringContaining(reason) } });
});

test("a command that Planlock tells someone to type selects exactly that stack", () => {
  const id = fc
    .string({ unit: fc.constantFrom(...'ab -"\\*!?/.–'.split("")), minLength: 1, maxLength: 8 })
    .filter((text) => !/^\.\/|\/$/.test(text));
  fc.assert(
    fc.property(id, (stack) => {
      const request = parseCommand(typed("apply", stack).slice(1, -1));
      expect([...select(request.stacks, [stack, "other/stack"], "stack").chosen]).toEqual([stack]);
    }),
    { seed: 1, numRuns: 500 },
  );
});

const IDS = [".", "dns", "live/dev", "live/prod", "live/prod/db", "Net", "net", "Mixed"];

test.each([
  [["./dns/"], ["dns"]],
  [["."], ["."]],
  [["live/*"], ["live/dev", "live/prod"]],
  [
    ["live/prod/**", "dns"],
    ["live/prod", "live/prod/db", "dns"],
  ],
  [
    ["mixed", "Net"],
    ["Mixed", "Net"],
  ],
])("%j selects %j", (names, chosen) => {
  expect(select(names, IDS, "stack")).toEqual({ chosen: new Set(chosen), blockers: [] });
});

test.each(["", "NET", "live", "!dns", "!dns*", "!(dns)*", "{dns,net", "all", "*a*a*a*a*a*a*a*b"])(
  "%j selects nothing, and says so",
  (name) => {
    expect(select([name], IDS, "stack")).toMatchObject({ chosen: new Set(), blockers: [{ code: "unknown-stack" }] });
  },
);
