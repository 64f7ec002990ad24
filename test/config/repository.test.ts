import { readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { pathFilter } from "../../src/config/patterns.ts";
import { jsonSchema, withReference } from "../../src/config/reference.ts";
import { parseConfig, UNSUPPORTED_KEYS } from "../../src/config/repository.ts";
import { Config, rulesOf, settingsOf, watchOf } from "../../src/config/resolve.ts";

function resolve(text: string, stack = "network") {
  const parsed = parseConfig(text, "planlock.yml");
  if (!parsed.ok) throw new Error(JSON.stringify(parsed.problems));
  const keys = new Config(parsed.value).keysFor(stack);
  const names = { stack, owner: "acme", repo: "infra" };
  return { ...rulesOf(keys), ...settingsOf(keys, names), watch: watchOf(keys, names) };
}

function problems(text: string) {
  const parsed = parseConfig(text, "planlock.yml");
  return parsed.ok ? [] : parsed.problems.map(({ line, summary, remedy }) => `${line}: ${summary} ${remedy}`);
}

test("the defaults", () => {
  expect(resolve("")).toEqual({
    maxDestroy: 0,
    approvals: 1,
    approvers: [],
    appliers: [],
    applyBranches: null,
    planTtlMs: 86_400_000,
    binary: "tofu",
    workspace: null,
    backend: {},
    vars: {},
    varFiles: [],
    parallelism: null,
    timeoutMs: 3_600_000,
    requireLockFile: false,
    watch: [],
  });
});

test("later entries win, and mappings merge", () => {
  const text = `
max_destroy: 1
backend: {bucket: b}
var_files: [a.tfvars]
stacks:
  - {path: "live/**", max_destroy: 2, backend: {key: "{owner}/{repo}/{stack}"}}
  - {path: ./live/prod/, max_destroy: "0", var_files: [../b.tfvars, /c.tfvars], watch: ["./data/{stack}/", "!./x"]}
`;
  expect(resolve(text, "live/prod")).toMatchObject({
    maxDestroy: 0,
    backend: { bucket: "b", key: "acme/infra/live/prod" },
    varFiles: ["live/b.tfvars", "c.tfvars"],
    watch: ["data/live/prod", "!x"],
  });
  expect(["live", "live/.dev", "lively", "."].map((path) => resolve(text, path).maxDestroy)).toEqual([2, 2, 1, 1]);
  expect(resolve(text, "live/dev").varFiles).toEqual(["live/dev/a.tfvars"]);
});

test.each([
  ["timeout: 1h30m", { timeoutMs: 5_400_000 }],
  ["approvers: '@Acme/SRE'", { approvers: ["acme/sre"] }],
  ["require_lock_file: yes", { requireLockFile: true }],
  ["workspace: default", { workspace: null }],
  ["version: '1'\nstacks:\nvars:\nignore:", { vars: {} }],
  ["stacks: [{path: 'net*\\', approvals: 2}]", { approvals: 2 }],
  [
    `vars: {a: '{"k": {"n": 1}}', b: "\${HOME}", c: "{{stack}}", d: ["{stack}"], e: "{{ x }}"}`,
    { vars: { a: '{"k": {"n": 1}}', b: "${HOME}", c: "{stack}", d: ["network"], e: "{{ x }}" } },
  ],
])("%s", (text, expected) => {
  expect(resolve(text)).toMatchObject(expected);
});

test.each([
  ["max_destory: 1", "Did you mean `max_destroy`?"],
  ["stacks:\n  - path: a\n    var_file: x", "3: `stacks[0].var_file` is not a known key. Did you mean `var_files`?"],
  ["max_destroy: -1", "whole number"],
  ["max_destroy:", "whole number"],
  ["parallelism: 257", "from 1 to 256"],
  ["timeout: 30", "with a unit"],
  ["version: 2", "only version"],
  ["binary: ./tofu", "absolute path"],
  ["stacks: [{path: ../a}]", "from the repository root"],
  ["stacks: [{max_destroy: 1}]", "`stacks[0].path` is missing"],
  ["workspace: '{stak}'", "Did you mean `{stack}`?"],
  ["workspace: '{target}'", "not supported by this version"],
  ["backend:\n  key: ${stack}.tfstate", "2: `backend.key` has a `$` before a placeholder"],
  ["vars:\n  env: {stack}", "Put quotes around it"],
  ["vars: {'a b': 1}", "Use letters"],
])("%j is refused", (text, message) => {
  expect(problems(text)).toEqual([expect.stringContaining(message)]);
});

test.each(UNSUPPORTED_KEYS)("%s is refused, even when empty", (key) => {
  expect(problems(`${key}:\nstacks:\n  - path: a\n    ${key}: [x]`)).toEqual([
    expect.stringMatching(/^1: .* is not supported by this version/),
    expect.stringMatching(/^4: .* is not supported by this version/),
  ]);
});

test("a filter covers what is below a match, and the last pattern decides", () => {
  const ignored = pathFilter([".", "examples", "**/fixtures/**", "!examples/real", "env[1]"]);
  const paths = [".", "a", "examples/a/b", "examples/real/x", "examples2", "a/fixtures/b", "env[1]/a"];
  expect(paths.filter(ignored)).toEqual([".", "examples/a/b", "a/fixtures/b", "env[1]/a"]);
});

describe("what scripts/generate-configuration.mjs writes", () => {
  const read = (path: string) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");
  const page = read("docs/configuration.md");

  test("is up to date", () => {
    expect(page).toBe(withReference(page));
    expect(read("planlock.schema.json")).toBe(jsonSchema());
  });

  test("agrees with the parser", () => {
    const example = /```yaml\n(.*?)```/s.exec(page)![1]!;
    const valid = new Ajv({ strict: false }).compile(JSON.parse(jsonSchema()));
    const texts = [example, "x-a: 1", "max_destory: 1", "freezes: []", "parallelism: 0", "stacks: [{approvals: 1}]"];
    const verdicts = [true, true, false, false, false, false];
    expect(texts.map((text) => valid(parse(text)))).toEqual(verdicts);
    expect(texts.map((text) => problems(text).length === 0)).toEqual(verdicts);
  });
});
