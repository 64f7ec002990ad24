import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { jsonSchema } from "../../src/config/reference.ts";
import { parseConfig } from "../../src/config/repository/repository.ts";

function read(text: string) {
  const parsed = parseConfig(text, "planlock.yml");
  if (!parsed.ok) throw new Error(JSON.stringify(parsed.problems));
  return parsed.value;
}

function problems(text: string) {
  const parsed = parseConfig(text, "planlock.yml");
  return parsed.ok ? [] : parsed.problems.map(({ line, summary, remedy }) => `${line}: ${summary} ${remedy}`);
}

const freeze = (keys: string) => `freezes:\n  - {name: f, ${keys}}`;

test.each([
  ["from: 2026-12-20T00:00:00Z, until: 2027-01-04T01:00+01:00", "2026-12-20T00:00Z", "2027-01-04T00:00Z"],
  ["from: 2026-12-20 9:00 UTC, until: 2026-12-20 10:00:00 -0530", "2026-12-20T09:00Z", "2026-12-20T15:30Z"],
  ["from: 2026-07-01, until: 2026-07-01, timezone: Europe/London", "2026-06-30T23:00Z", "2026-07-01T23:00Z"],
  ["from: 2026-03-29, until: 2026-03-29, timezone: europe/london", "2026-03-29T00:00Z", "2026-03-29T23:00Z"],
  [
    "from: 2026-10-25 01:30, until: 2026-10-25 01:30, timezone: Europe/London",
    "2026-10-25T00:30Z",
    "2026-10-25T01:30Z",
  ],
  [
    "from: 2026-03-29 01:30, until: 2026-03-30T00:00Z, timezone: Europe/London",
    "2026-03-29T01:30Z",
    "2026-03-30T00:00Z",
  ],
])("a freeze with %s", (keys, from, until) => {
  const when = { kind: "dated", from: Date.parse(from), until: Date.parse(until) };
  expect(read(freeze(keys)).freezes).toEqual([{ name: "f", stacks: [], when }]);
});

test("the keys are read with their defaults, and the editors' schema takes them", () => {
  const text = `
targets: [{name: a, labels: {tier: "1"}}]
waves: [{name: canary, match: {tier: 1, target: [a, b]}, bake: 15m}, {name: rest, manual: true}]
probes: ["{output.url}", {url: "http://10.0.0.{tier}:{output.port}/{target}", status: 204, retries: 0, timeout: 1m}]
policies: [./policy/, 'rules\\tags.rego']
drift: "0  6 * * THU"
stacks: [{path: a, drift: false}, {path: b, drift: {cron: "0 0 29 2 *", timezone: Asia/Tokyo}}, {path: c, drift: null}]
freezes: [{name: weekend, cron: "0 17 * * 5", duration: 63h, stacks: [./live/**]}]`;
  expect(read(text)).toMatchObject({
    waves: [
      { name: "canary", match: { tier: ["1"], target: ["a", "b"] }, bake: 900_000, manual: false },
      { name: "rest", manual: true },
    ],
    probes: [
      { url: "{output.url}", status: 200, retries: 3, intervalMs: 10_000, timeoutMs: 10_000 },
      { status: 204, retries: 0, timeoutMs: 60_000 },
    ],
    policies: ["policy", "rules/tags.rego"],
    drift: { cron: "0 6 * * THU", timezone: "UTC" },
    stacks: [{ drift: null }, { drift: { cron: "0 0 29 2 *", timezone: "Asia/Tokyo" } }, { drift: null }],
    freezes: [{ stacks: ["live/**"], when: { kind: "recurring", timezone: "UTC", durationMs: 63 * 3_600_000 } }],
  });
  const valid = new Ajv({ strict: false }).compile(JSON.parse(jsonSchema()));
  expect([valid(parse(text)), valid.errors]).toEqual([true, null]);
});

test.each([
  ["waves:\n- {name: a, match: {target: x}}\n- {name: a}", /^3: .* has the name of an earlier wave/],
  ["waves:\n- {name: a}\n- {name: b, match: {target: x}}", /^3: .* can have no targets/],
  ["targets: [{name: a, labels: {region: x}}]\nwaves: [{name: a, match: {regoin: x}}]", /^2: .* no target .*`region`/],
  ["waves: [{name: a, match: {target: []}}]", /Give a value/],
  ["waves: [{name: a, match: }]", /a mapping/],
  ["waves: [{name: a, bakes: 1m}]", /`bake`/],
  ["stacks: [{path: a@b, waves: [all]}]", /is in the entry for a target/],
  ["probes: [{url: {output.url}}]", /in quotes/],
  ["probes: [example.com/healthz]", /`https:\/\/` address/],
  ["probes: ['ftp://example.com']", /`https:\/\/` address/],
  ["probes: ['{outputs.url}']", /`\{output.NAME\}`/],
  ["probes: ['{output.urls[0]}']", /`\{output.NAME\}`/],
  ["probes: ['https://${output.host}']", /Remove the `\$`/],
  ["probes: ['https://{targte}.example.com']", /unknown placeholder .*`\{target\}`/],
  ["probes: ['https://me:pw@example.com']", /holds a credential/],
  ["probes: [{url: 'https://example.com', retries: 31}]", /from 0 to 30/],
  ["probes: [{url: 'https://example.com', timeout: 3m}]", /from 1s to 2m/],
  ["policies: [../policy]", /from the repository root/],
  ["policies: ['policy/*.rego']", /without wildcards/],
  ["drift: true", /Give a cron/],
  ["drift: '@daily'", /five fields/],
  ["drift: '0 0 6 * * *'", /five fields/],
  ["drift: 'H 6 * * *'", /five fields/],
  ["drift: '0 25 * * *'", /five fields/],
  ["drift: '*/30 * * * *'", /more often than hourly/],
  ["drift: '0 0 30 2 *'", /never fires/],
  ["drift: '0 0 31 4,6 *'", /never fires/],
  ["drift: {cron: '0 6 * * *', timezone: BST}", /not a known time zone/],
  [freeze("cron: '0 6 * * *', duration: 1h, timezone: Europe/Londn"), /^2: .* not a known time zone/],
  [freeze("cron: '0 6 * * *'"), /^2: .*duration` is missing/],
  [freeze("cron: '0 6 * * *', duration: 1h, until: 2026-01-01"), /stands beside `cron`/],
  [freeze("from: 2026-01-01T00:00Z"), /until` is missing/],
  [freeze("from: 2026-01-01, until: 2026-01-02"), /has no time zone/],
  [freeze("from: 2026-02-30, until: 2026-03-02, timezone: UTC"), /Write a date as/],
  [freeze("from: 01/02/2026, until: 2026-03-02, timezone: UTC"), /Write a date as/],
  [freeze("from: 2026-01-01T00:00Z, until: 2026-01-01T01:00+01:00"), /is not after `from`/],
  [`freezes:${"\n- {name: f, cron: '0 6 * * *', duration: 1h}".repeat(2)}`, /^3: .* earlier freeze/],
  [
    `freezes:${Array.from({ length: 51 }, (_, n) => `\n- {name: f${n}, cron: 0 6 * * *, duration: 1h}`).join("")}`,
    /at most 50/,
  ],
])("refusal %#", (text, message) => {
  expect(problems(text)).toEqual([expect.stringMatching(message)]);
});
