import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sensitiveValues } from "../../../worker/drivers/plan/sensitive-values.ts";
import { collect } from "../../../worker/policy/collect.ts";
import { evaluate } from "../../../worker/policy/evaluate.ts";
import { RunLog } from "../../../worker/run-log.ts";
import { NO_SANDBOX } from "../../../worker/sandbox/none.ts";
import { Redactor } from "../../../worker/secrets/redactor.ts";
import { treeOf } from "../../discovery/change.ts";
import { scratch } from "../../toolchain/scratch.ts";

const PLAN = JSON.stringify({
  resource_changes: [
    {
      change: {
        after: { name: "plain", dsn: "db://me:HELD_1@CANARY", pin: 987654 },
        after_sensitive: { dsn: true, pin: true },
      },
    },
  ],
});
const AFTER = "input.resource_changes[0].change.after";
const PASSES = 'package fine\ndeny contains "never" if false';

async function judge(files, { paths = ["policy"], PATH = process.env.PATH, ...more } = {}) {
  const redactor = new Redactor();
  redactor.add("HELD_1");
  const host = { kind: "laptop", environment: { PATH, CONFTEST_IGNORE: ".*", CONFTEST_REGO_VERSION: "v0" } };
  const site = { host, redactor, sandbox: NO_SANDBOX, keys: [randomBytes(32)], log: new RunLog(), onErrorDetails() {} };
  return evaluate(await collect(treeOf(files), paths), PLAN, { ...site, ...more }, new AbortController().signal);
}

test("every namespace judges, with its data and libraries, however the paths overlap", async () => {
  const files = {
    "policy/a.rego":
      "\uFEFFpackage a\r\nimport data.lib\r\ndefault on := true\r\ndeny_limit := 3\r\ndeny contains lib.word if on\r\n",
    "policy/deep/b.rego":
      'package b.c\nviolation contains {"msg": data.deep.text} if true\nwarn contains data.level if true',
    "policy/deep/values.json": '{"text": "nested"}',
    "policy/values.yml": "level: top",
    "policy/conftest.yaml": "namespace: [none]",
    "policy/linked.rego": { link: "../elsewhere/fine.rego" },
    "elsewhere/fine.rego": PASSES,
    "lib,1/lib.rego": 'package lib\nword := "library"',
    "single/one.rego": "package one\nwarn contains data.beside if true",
    "single/unnamed.rego": 'package two\ndeny contains "unnamed" if true',
    "single/values.json": '{"beside": "sibling"}',
  };
  expect(await judge(files, { paths: ["lib,1", "policy", "policy/a.rego", "single/one.rego"] })).toEqual({
    passed: 2,
    denials: ["library", "nested"],
    warnings: ["sibling", "top"],
    errors: [],
  });
});

test("messages are redacted, then bounded", async () => {
  const rules = `package main
    warn contains sprintf("%v\\n%v", [${AFTER}, base64.encode(${AFTER}.dsn)]) if true
    warn contains sprintf("%485s%s%600s", ["x", ${AFTER}.dsn, "y"]) if true
    warn contains concat("", [concat("", ["z" | some _ in numbers.range(1, 495)]), ${AFTER}.dsn]) if true
    deny contains sprintf("%d", [n]) if some n in numbers.range(1, 100)`;
  const { denials, warnings } = await judge({ "policy/a.rego": rules });
  expect([denials.length, denials.at(-1)]).toEqual([26, "and 75 more messages"]);
  expect(warnings[2]).toBe('{"dsn": "[redacted]", "name": "plain", "pin": [redacted]} [redacted]');
  expect(warnings[1]).toMatch(/^z{495}\[red…$/);
});

test.each([
  [
    "old syntax",
    "deny[msg] { msg := 1 }",
    [/^policy\/a b.rego:2: rego_parse_error: `contains`/, /:2: rego_parse_error: `if`/],
  ],
  ["an unknown function", "deny contains m if nothing(m)", [/^policy\/a b.rego:2: .*undefined function nothing/]],
  ["`if` without `contains`", "deny[m] if m := 1", [/^policy\/a b.rego:2: rule is using 'if'/]],
  ["a failing function", `deny contains "x" if to_number(${AFTER}.name)`, [/^policy\/a b.rego:2: `to_number` failed/]],
  [
    "a conflict",
    'x := 1 if input\nx := 2 if input\ndeny contains "x" if x',
    [/^policy\/a b.rego:\d: eval_conflict_error/],
  ],
  ["an object with no message", "violation contains {} if true", [/no `msg`/]],
  [
    "rules that give no messages",
    'deny if true\nviolation := "x"\ndeny_n contains 1 if true',
    [/:2: `deny`/, /:3: `violation`/, /:4: `deny_n`/],
  ],
  ["a misspelt rule", 'denny contains "x" if true', [/^`policy` has no `deny`/]],
])("%s is an error", async (_, rules, errors) => {
  const files = { "policy/a b.rego": `package main\n${rules}`, "other/fine.rego": PASSES };
  const result = await judge(files, { paths: ["other", "policy"] });
  expect(result.errors).toEqual(errors.map((error) => expect.stringMatching(error)));
  expect(JSON.stringify(result)).not.toContain("plain");
});

test.each([
  [{}, /^`policy` is missing/],
  [{ "policy/README.md": "" }, /^`policy` has no `deny`/],
  [{ "policy/a.rego": PASSES, "policy/b.rego": { link: "/outside" } }, /^`policy\/b.rego` is missing/],
  [{ "policy/a.rego": PASSES, "policy/sub/b.yaml": "k: [v" }, /^policy\/sub\/b.yaml: .*line 1/],
  [Object.fromEntries(Array.from({ length: 2001 }, (_, n) => [`policy/${n}.rego`, PASSES])), /more than 2,000 files/],
])("unusable files %#", async (files, error) => {
  expect((await judge(files)).errors).toEqual([expect.stringMatching(error)]);
});

test.each([
  [null, /`conftest` is not installed/],
  ["echo PASS", /cannot be read/],
  ["echo []", /no rule to evaluate/],
  ["echo panic: plain >&2; exit 2", /^conftest ended in an error.$/],
  ["kill -KILL $$", /was killed/],
])("a conftest that does `%s` gives an error", async (script, error) => {
  const PATH = await scratch();
  if (script !== null) await writeFile(join(PATH, "conftest"), `#!/bin/sh\n${script}`, { mode: 0o755 });
  expect((await judge({ "policy/a.rego": PASSES }, { PATH })).errors).toEqual([expect.stringMatching(error)]);
});

test("a policy that does not end gives an error", async () => {
  const endless = 'package a\nn := numbers.range(1, 9999)\ndeny contains "x" if { n[_] + n[_] + n[_] < 0 }';
  const { errors } = await judge({ "policy/a.rego": endless }, { timeLimitMs: 200 });
  expect(errors).toEqual([expect.stringContaining("took longer than 0.2 s")]);
});

test("sensitive values are found in every part of a plan, with all their digits", () => {
  const json = `{
    "variables": {"a": {"value": {"k": ["given"]}}, "b": {"value": "open"}},
    "configuration": {"root_module": {"variables": {"a": {"sensitive": true, "default": "usual"}, "b": {}}}},
    "resource_drift": [{"change": {"before": [1, 12345678901234567890123], "before_sensitive": [false, true]}}],
    "prior_state": {"values": {"outputs": {"o": {"sensitive": true, "value": "output"}},
      "root_module": {"child_modules": [{"resources": [{"values": {"x": "stored", "y": "open"}, "sensitive_values": {"x": true}}]}]}}}
  }`;
  expect(sensitiveValues(json).toSorted()).toEqual(["12345678901234567890123", "given", "output", "stored", "usual"]);
  for (const binary of ["tofu", "terraform"]) {
    const real = readFileSync(new URL(`../../fixtures/plans/${binary}/sensitive.json`, import.meta.url), "utf8");
    expect(sensitiveValues(real)).not.toEqual([]);
  }
});
