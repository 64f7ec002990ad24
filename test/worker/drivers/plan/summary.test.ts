import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import type { Keyring } from "../../../../src/config/environment/keyring.ts";
import { ChangeList } from "../../../../src/domain/plans/changes.ts";
import { MAX_ADDRESS_LENGTH, MAX_LIST_BYTES } from "../../../../worker/drivers/plan/change-list.ts";
import { hasChanges, readPlan, summarisePlan } from "../../../../worker/drivers/plan/summary.ts";
import { Redactor } from "../../../../worker/secrets/redactor.ts";

const KEYS: Keyring = [Buffer.alloc(32, 1)];
const SAMPLES = join(import.meta.dirname, "../../../fixtures/plans");
const sample = (name: string) => readFileSync(join(SAMPLES, name), "utf8");
const expected = JSON.parse(sample("expected.json"));

function summarised(json: string, keys: Keyring) {
  const plan = readPlan(json);
  return plan.ok ? { ok: true as const, value: summarisePlan(plan.value, keys, new Redactor()) } : plan;
}

function summarise(json: string, keys = KEYS) {
  const summary = summarised(json, keys);
  if (!summary.ok) throw new Error(summary.problems[0]?.summary);
  return summary.value;
}

function planOf(resources: object[], rest: object = {}): string {
  return JSON.stringify({ format_version: "1.2", planned_values: {}, resource_changes: resources, ...rest });
}

function resource(address: string, actions: string[], change: object = {}): object {
  return { address, change: { actions, ...change } };
}

describe.each(["tofu", "terraform"])("the samples of %s", (binary) => {
  it.each(readdirSync(join(SAMPLES, binary)))("%s", (file) => {
    const { add, change, destroy, forget, imports, moves, ...facts } = expected[`${binary}/${file}`];
    const summary = summarised(sample(`${binary}/${file}`), KEYS);
    expect(summary.ok).toBe(!facts.errored);
    if (!summary.ok) return;
    const invocations = facts.stream_summary?.action_invocation ?? 0;
    const outputs = facts.outputs_changed;
    expect(summary.value.counts).toEqual({ add, change, destroy, forget, imports, moves, outputs, invocations });
    expect(summary.value.unknownActions).toEqual([]);
    expect(summary.value.changes.listed.length > 0).toBe(facts.detailed_exitcode === 2);
    expect(hasChanges(false, summary.value)).toBe(facts.detailed_exitcode === 2);
    // There the author put the value in an address, with `nonsensitive()`.
    if (file !== "nonsensitive-key.json") expect(JSON.stringify(summary)).not.toContain("CANARY");
  });

  it.each([
    ["update", [{ action: "update", attributes: ["input", "output"], forcedBy: [] }]],
    [
      "import-replace",
      [{ action: "replace", attributes: ["id", "max", "result"], forcedBy: ["max"], remarks: ["imported"] }],
    ],
    ["tainted", [{ action: "replace", remarks: ["tainted"] }]],
    [
      "deposed",
      [
        { action: "destroy", remarks: ["deposed"] },
        { action: "replace", remarks: ["tainted", "created first"] },
      ],
    ],
    ["move-only", [{ address: "terraform_data.b", action: "move", remarks: ["moved from `terraform_data.a`"] }]],
    ["import-only", [{ action: "import", remarks: [] }]],
    ["forget", [{ action: "forget" }]],
    ["output-only", [{ address: "output.o", action: "output" }]],
  ])("lists %s", (name, listed) => {
    expect(summarise(sample(`${binary}/${name}.json`)).changes).toMatchObject({ listed, omitted: 0 });
  });
});

it("reports an unknown action word, and counts a replacement that forgets", () => {
  const summary = summarise(planOf([resource("a", ["create", "forget"]), resource("b", ["shred"])]));
  expect(hasChanges(false, summarise(planOf([resource("b", ["shred"])])))).toBe(true);
  expect(summary).toMatchObject({ unknownActions: ["shred"], counts: { add: 1, forget: 1 } });
  expect(summary.changes.listed.map(({ action }) => action)).toEqual(["unknown", "replace"]);
});

it.each([
  "",
  "{",
  "{}",
  '{"format_version":"1.0"}',
  planOf([], { format_version: "2.0" }),
  planOf([resource("a", [])]),
])("refuses %j rather than count nothing", (json) => expect(readPlan(json).ok).toBe(false));

it("keeps the last resource's destroy first in a bounded list", () => {
  const creates = Array.from({ length: 10_000 }, (_, index) => resource(`a[${index}]${"é".repeat(400)}`, ["create"]));
  const { changes, counts } = summarise(planOf([...creates, resource("z", ["delete"])]));
  expect(counts).toMatchObject({ add: 10_000, destroy: 1 });
  expect(ChangeList.parse(changes).listed[0]?.address).toBe("z");
  expect(changes.listed[1]?.address).toHaveLength(MAX_ADDRESS_LENGTH);
  expect(changes.listed.length + changes.omitted).toBe(10_001);
  expect(Buffer.byteLength(JSON.stringify(changes))).toBeLessThan(MAX_LIST_BYTES + 2000);
});

it("names top-level attributes only, since deeper names can be values", () => {
  const change = { before: { tags: { CANARY: 1 } }, after: { tags: {} }, replace_paths: [["tags", "CANARY"]] };
  const [line] = summarise(planOf([resource("a", ["delete", "create"], change)])).changes.listed;
  expect(line).toMatchObject({ attributes: ["tags"], forcedBy: ["tags"] });
});

describe("the fingerprint", () => {
  const a = resource("a", ["update"], { before: { x: 1, y: 2 }, after: { x: 7, y: 2 } });
  const b = resource("b", ["create"]);
  const fingerprint = (json: string) => summarise(json).fingerprint;

  it("ignores order, timestamps and resources that do not change", () => {
    const reordered = resource("a", ["update"], { after: { y: 2, x: 7 }, before: { y: 2, x: 1 } });
    const other = planOf([b, resource("c", ["no-op"]), reordered], { timestamp: "2030-01-01T00:00:00Z" });
    expect(fingerprint(other)).toBe(fingerprint(planOf([a, b])));
  });

  it("differs with the key and with anything that the plan does", () => {
    const valued = (digits: string) => planOf([a]).replace('"x":7', `"x":${digits}`);
    const plans = [
      ...[
        "7",
        '"7"',
        "9007199254740992",
        "9007199254740993",
        '"9007199254740993"',
        "0.1",
        "0.10000000000000000001",
      ].map(valued),
      planOf([a, b]),
      ...["1", "2"].flatMap((value) => [
        planOf([a, resource("c", ["no-op"], { importing: { id: value } })]),
        planOf([a, { ...resource("c", ["no-op"]), previous_address: value }]),
        planOf([a], { output_changes: { o: { actions: ["create"], after: value } } }),
        planOf([a], { action_invocations: [{ address: "action.x.y", config_values: { value } }] }),
      ]),
    ];
    const all = [...plans.map(fingerprint), summarise(planOf([a]), [Buffer.alloc(32, 2)]).fingerprint];
    expect(new Set(all).size).toBe(all.length);
  });
});
