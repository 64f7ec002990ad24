import { expect, test } from "vitest";
import { answer, plainStacks, refused, yml } from "../change.ts";

const TARGETS =
  "{name: eu, labels: {region: eu-1}}, {name: us, labels: {region: us-1}}, {name: ap, labels: {region: ap-1}}";

const config = (targets = TARGETS, ...more: string[]) =>
  yml(
    "policies: [policy]",
    "drift: 0 6 * * *",
    "waves: [{name: canary, match: {region: eu-1}, bake: 1m}, {name: rest, match: {target: [us]}, manual: true}]",
    "stacks:",
    `  - {path: net, workspace: "{target}", targets: [${targets}], probes: ["https://{region}.test/{output.path}"]}`,
    "  - {path: dns, drift: false, policies: []}",
    ...more,
  );
const BEFORE = { ...plainStacks("net", "dns"), ...config(), "policy/a.rego": "package a", "policy/limits.json": "{}" };
const TOUCH = { "net/more.tf": "", "dns/more.tf": "" };
const FREEZE = "freezes: [{name: f, cron: 0 17 * * 5, duration: 1h}]";

async function rules(edits = {}, before = {}) {
  const { stacks } = await answer({ ...BEFORE, ...before }, { ...TOUCH, ...edits });
  return Object.fromEntries(stacks.map((stack) => [stack.id, stack.rules]));
}

test("each stack gets its wave, probes, policies and drift", async () => {
  expect(await rules()).toMatchObject({
    dns: { knownAs: "dns", wave: null, probes: [], policies: null, drift: null },
    "net@eu": {
      wave: { index: 0, name: "canary", bakeMs: 60_000, manual: false },
      probes: [{ url: "https://eu-1.test/{output.path}" }],
      policies: { paths: ["policy"] },
      drift: { cron: "0 6 * * *", timezone: "UTC" },
    },
    "net@us": { wave: { index: 1, name: "rest", bakeMs: 0, manual: true } },
    "net@ap": { wave: { index: 1 } },
  });
});

test("relabelling or moving gains nothing, and a removed target keeps its wave", async () => {
  const targets = "{name: us, labels: {region: eu-1}}, {name: new, labels: {region: eu-1}}";
  expect(
    await rules({
      ...config(targets),
      "dns/main.tf": null,
      "dns/more.tf": null,
      "names/main.tf": plainStacks("dns")["dns/main.tf"],
    }),
  ).toMatchObject({
    "net@us": { wave: { name: "rest" }, probes: [{ url: "https://us-1.test/{output.path}" }] },
    "net@eu": { knownAs: "net@eu", wave: { name: "canary" } },
    "net@new": { knownAs: null, wave: { name: "canary" } },
    names: { knownAs: "dns", policies: null },
  });
});

test("a new target cannot slip past the policies that all its peers have, or lack a probe's label", async () => {
  const strict = '  - {path: "net@??", policies: [strict]}';
  const found = await rules(config(`${TARGETS}, {name: new, labels: {region: x}}`, strict), config(TARGETS, strict));
  expect(found["net@new"]?.policies?.paths).toEqual(["policy", "strict"]);
  expect(await refused(BEFORE, config(`${TARGETS}, bare`))).toEqual([
    expect.stringMatching(/:5: .*`\{region\}`.*`probes`/),
  ]);
});

test("the digest of policies is of the default branch's files, also behind a symlink", async () => {
  const digest = async (edits = {}, before = {}) => (await rules(edits, before))["net@eu"]?.policies?.digest;
  const linked = { "policy/more": { link: "../shared" }, "shared/up": { link: "../policy" } };
  expect(await digest({ "policy/a.rego": "" })).toBe(await digest());
  expect(await digest({}, { "policy/limits.json": "[]" })).not.toBe(await digest());
  expect(await digest({}, { ...linked, "shared/b.rego": "1" })).not.toBe(
    await digest({}, { ...linked, "shared/b.rego": "2" }),
  );
});

test("a change to the rules alone affects no stack, and freezes are the default branch's", async () => {
  const lifted = await answer(
    { ...BEFORE, ...config(TARGETS, FREEZE) },
    config(TARGETS, "  - {path: net, waves: [], probes: [], policies: [], drift: false}"),
  );
  expect(lifted).toMatchObject({ stacks: [], freezes: [{ name: "f" }] });
  const keys = lifted.notes.map(({ summary }) => /^The change to `(\w+)`.* after the merge/.exec(summary)?.[1]);
  expect(keys).toEqual(["waves", "probes", "policies", "drift", "freezes"]);
});

test("a policy is no input of the stack around it, unless the stack reads it", async () => {
  const before = {
    ...plainStacks("net", "dns", "any"),
    ...yml("policies: [net/policy, dns]"),
    "any/read.tf": 'variable "p" {}\noutput "o" { value = file(var.p) }',
    "net/read.tf": 'output "o" { value = file("policy/read.json") }',
  };
  const edited = await answer(before, { "net/policy/a.rego": "", "net/policy/b.yaml": "", "dns/c.rego": "" });
  expect(edited).toMatchObject({
    stacks: [],
    notes: [{ summary: expect.stringMatching(/policies .* after the merge/) }],
  });
  const { stacks } = await answer(before, { "net/policy/read.json": "", "dns/zones.json": "" });
  expect(stacks.map(({ id }) => id)).toEqual(["any", "dns", "net"]);
});

test("a wave, a freeze or a policy that leads to nothing gets a note", async () => {
  const slips = [
    "  - {path: net, waves: [{name: first, match: {region: eu1}}, rest], policies: polcy}",
    FREEZE.replace("}", ", stacks: nett}"),
  ];
  const { notes } = await answer(BEFORE, config(TARGETS, ...slips));
  expect(notes.map(({ summary }) => summary).slice(-3)).toEqual([
    "The freeze for `nett` matches no stack.",
    expect.stringContaining("`polcy` is in `policies` and is missing"),
    "No target is in the wave `first`.",
  ]);
});

test("an empty wave is noted on each change to its directory, though another has a wave of that name", async () => {
  const typo =
    '  - {path: dns, workspace: "{target}", targets: [a], waves: [{name: canary, match: {target: b}}, rest]}';
  const notesOn = async (path) => (await answer({ ...BEFORE, ...config(TARGETS, typo) }, { [path]: "" })).notes;
  expect(await notesOn("dns/more.tf")).toMatchObject([{ summary: "No target is in the wave `canary`." }]);
  expect(await notesOn("net/more.tf")).toEqual([]);
});
