import { expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/config/operator/allowlist.ts";
import { Config } from "../../src/config/repository/config.ts";
import { parseConfig } from "../../src/config/repository/repository.ts";
import { restoreSettings } from "../../src/rollback/settings.ts";

function file(text) {
  const parsed = parseConfig(text, "planlock.yml");
  if (!parsed.ok) throw new Error(JSON.stringify(parsed.problems));
  return { text, config: new Config(parsed.value, "planlock.yml", text) };
}

function restored(now, old, id = "app", lost = false) {
  const [path, name] = id.split("@");
  const place = { id, path, target: name ? { name, labels: {} } : null, lost };
  return restoreSettings(file(now), file(old), [place], DEFAULT_LIMITS.prMaySet);
}

const entry = (lines) =>
  `# Top.\nstacks:\n  - path: app\n${lines.replace(/^(?=.)/gm, "    ")}\n  # Next.\n  - path: db\n`;
const source = (digit) =>
  `source:\n  url: https://example.com/app-${digit}.tgz # pinned\n  sha256: "${digit.repeat(64)}"`;

test.each([
  ["a value", "vars:\n  a: 2   # why\n  b: x", "vars:\n  a: 1   # why\n  b: x"],
  ["a number that is text", "vars: {a: 1.20}", "vars: {a: 1.10}"],
  ["a name that was added", "vars:\n  a: 1\n  b: 2 # new", "vars:\n  a: 1"],
  ["a name that was dropped", "vars:\n  a: 1 # one", "vars:\n  a: 1 # one\n  b: 'two'"],
  ["the first name in braces", "vars: { b: 2, a: 1 }", "vars: { a: 1 }"],
  ["the last name in braces", "vars: {a: 1, b: 2}", "vars: {a: 1}"],
  ["a dropped name in braces", "vars: {a: 1}", "vars: {a: 1, b: [x, y]}"],
  ["a renamed only name", "vars:\n  b: 1", "vars:\n  a: 1"],
  ["a key that was added", "approvals: 2\nvars:\n  a: 1", "approvals: 2"],
  ["a key that was dropped", "approvals: 2", "approvals: 2\nvars:\n  a: 1\n  b: 2"],
  ["a list", "var_files:\n  - a.tfvars\n  - b.tfvars", "var_files:\n  - a.tfvars"],
  ["a list in another style", "watch: [a]", "watch:\n  - a # first\n  - b"],
  ["a block of text", "vars:\n  a: |\n    new\n  b: 1", "vars:\n  a: |\n    old\n    lines\n  b: 1"],
  ["a nested value", "vars:\n  tags:\n    x: 2 # kept\n    y: 1", "vars:\n  tags:\n    x: 1 # kept\n    y: 1"],
  ["a package", source("b"), source("a")],
])("%s is put back as it was written", (_, now, old) => {
  expect(restored(entry(now), entry(old))).toMatchObject({ file: { text: entry(old) }, left: [] });
});

test.each([
  [
    "rules, new comments and other stacks stay",
    "approvals: 2 # new\nstacks:\n- {path: app, max_destroy: 0, vars: {a: 2}}\n- {path: db, vars: {a: 2}}\n",
    "approvals: 0\nstacks:\n- {path: db, vars: {a: 1}}\n- {path: app, max_destroy: 9, vars: {a: 1}}\n",
    "approvals: 2 # new\nstacks:\n- {path: app, max_destroy: 0, vars: {a: 1}}\n- {path: db, vars: {a: 2}}\n",
  ],
  [
    "a default that the stack overrides stays",
    "vars: {a: 9}\nstacks:\n- {path: app, vars: {a: 2}}\n",
    "vars: {a: 8}\nstacks:\n- {path: app, vars: {a: 1}}\n",
    "vars: {a: 9}\nstacks:\n- {path: app, vars: {a: 1}}\n",
  ],
  [
    "an anchor is changed where it stands",
    "x-c: &c\n  a: 2\nstacks:\n- path: app\n  vars: {<<: *c, b: 1}\n",
    "x-c: &c\n  a: 1\nstacks:\n- path: app\n  vars: {<<: *c, b: 1}\n",
    "x-c: &c\n  a: 1\nstacks:\n- path: app\n  vars: {<<: *c, b: 1}\n",
  ],
  [
    "an anchor that is also a rule is overridden",
    "vars: {a: &n 0}\nmax_destroy: *n\n",
    "vars: {a: &n 5}\nmax_destroy: *n\n",
    "vars: {a: &n 0}\nmax_destroy: *n\nstacks:\n  - path: app\n    vars:\n      a: 5\n",
  ],
  [
    "an entry that is gone gives way to one for the stack alone",
    "stacks:\n  - path: db # stays\n",
    'stacks:\n  - {path: "a*", vars: {a: 1, b: 2}}\n',
    "stacks:\n  - path: db # stays\n  - path: app\n    vars:\n      a: 1\n      b: 2\n",
  ],
  ["a value with a comma is quoted in braces", "vars: {a: z}\n", "vars:\n  a: x, y\n", 'vars: {a: "x, y"}\n'],
  ["a file that is gone is made", "", "vars:\n  a: 1\n", "vars:\n  a: 1\n"],
])("%s", (_, now, old, expected) => {
  expect(restored(now, old)).toMatchObject({ file: { text: expected }, left: [] });
});

test("a target gets its labels or its item back, and a sibling added since stays", () => {
  const targets = (...items) => entry(`targets:\n${items.map((item) => `  - ${item}`).join("\n")}`);
  const old = targets("{name: eu, labels: {size: small}}");
  expect(restored(targets("{name: eu, labels: {size: large}}", "us"), old, "app@eu").file.text).toBe(
    targets("{name: eu, labels: {size: small}}", "us"),
  );
  const { config } = restored(targets("us"), old, "app@eu", true).file;
  expect(config.keysFor("app").targets).toEqual([
    { name: "us", labels: {} },
    { name: "eu", labels: { size: "small" } },
  ]);
});

test("a setting that a pull request may not set is named and left", () => {
  const now = entry("env: {KEY: new-key}\nbinary: terraform");
  expect(restored(now, entry("env: {KEY: old-key}"))).toMatchObject({
    file: { text: now },
    left: ["binary", "env.KEY"],
  });
});
