import { readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { DEFAULT_LIMITS } from "../../src/config/operator/allowlist.ts";
import { jsonSchema, withReference } from "../../src/config/reference.ts";
import { Config } from "../../src/config/repository/config.ts";
import { pathFilter } from "../../src/config/repository/patterns.ts";
import { parseConfig } from "../../src/config/repository/repository.ts";
import { rulesOf, settingsOf, watchOf } from "../../src/config/repository/resolve.ts";

const SHA = "ab".repeat(32);

function resolve(text: string, stack = "network") {
  const parsed = parseConfig(text, "planlock.yml");
  if (!parsed.ok) throw new Error(JSON.stringify(parsed.problems));
  const keys = new Config(parsed.value).keysFor(stack);
  const names = { stack, owner: "acme", repo: "infra" };
  return { ...rulesOf(keys, DEFAULT_LIMITS), ...settingsOf(keys, names), watch: watchOf(keys, names) };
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
    drift: null,
    pools: { plan: "default", apply: "default" },
    env: {},
    planEnv: {},
    applyEnv: {},
    secretVars: {},
    binary: "tofu",
    workspace: null,
    backend: {},
    vars: {},
    varFiles: [],
    parallelism: null,
    timeoutMs: 3_600_000,
    requireLockFile: false,
    source: null,
    watch: [],
  });
});

test.each([
  ["env_values: {PATH: /bin}", "would change how Planlock runs the binary"],
  ["env_values: {TF_CLI_ARGS_plan: -target=a}", "would change how Planlock runs the binary"],
  ["env_values: {A: [b]}", "Give text"],
  ["env_values: [A=b]", "`env_values`"],
  ["env_values: {A: b}\nenv: {A: c}", "is also in `env`"],
  ["env_values: {TF_WORKSPACE: a}\nworkspace: b", "is not the same as `workspace`"],
  ["backend_files: '{taget}.hcl'", "Did you mean `{target}`"],
  ["targets_from: workspace", "`workspaces`"],
  ["targets_from: {workspaces: '(a|b)'}", "`{a,b}`"],
  ["targets_from: {workspaces: a, from: b, output: c}", "`workspaces`"],
])("%j is refused", (text, message) => {
  expect(problems(text)).toEqual([expect.stringContaining(message)]);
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
  ["env_values: {ENV: dev, TF_VAR_a-b: '{stack}', GONE: null}", { envValues: { ENV: "dev", "TF_VAR_a-b": "network" } }],
  [
    "env_values: {A: 012345678901, B: 1.10, C: no, D: true, E: 2026-01-02, F: 1e3, G: 0x1F, H: ''}",
    { envValues: { A: "012345678901", B: "1.10", C: "no", D: "true", E: "2026-01-02", F: "1e3", G: "0x1F", H: "" } },
  ],
  ["env_values: {TF_WORKSPACE: blue}", { workspace: "blue" }],
  ["backend_files: ..\\env\\prod.hcl", { backendFiles: ["env/prod.hcl"] }],
  ["backend_files: [/a.hcl, './{repo}.hcl']", { backendFiles: ["a.hcl", "network/infra.hcl"] }],
  ["timeout: 1h30m", { timeoutMs: 5_400_000 }],
  ["approvers: '@Acme/SRE'", { approvers: ["acme/sre"] }],
  ["require_lock_file: yes", { requireLockFile: true }],
  ["pool: prod", { pools: { plan: "prod", apply: "prod" } }],
  ["pool: {plan: read-only, apply: 2}", { pools: { plan: "read-only", apply: "2" } }],
  ["env:\nsecret_vars:", { env: {}, secretVars: {} }],
  ["env: {TF_TOKEN_example_com: a, TF_ENCRYPTION: b, GIT_TOKEN: c}", { env: { TF_ENCRYPTION: "b" } }],
  ["vars: {a: 1}\nsecret_vars: {a: null}", { vars: { a: 1 } }],
  [
    "backend: {password: '', kms_key_id: k, secret_suffix: s, conn_str: 'postgres://me@db:5432/a', key: 'token/a@b'}",
    { backend: { kms_key_id: "k" } },
  ],
  [
    `source: {url: 'http://[::1]:80/a.tgz', sha256: ${SHA.toUpperCase()}, module_dir: ./dns/}`,
    { source: { url: "http://[::1]:80/a.tgz", sha256: SHA, moduleDir: "dns" } },
  ],
  [`source: {url: 'https://example.com/a', sha256: ${"1".repeat(64)}}`, { source: { sha256: "1".repeat(64) } }],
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
  ["backend:\n  key: ${stack}.tfstate", "2: `backend.key` has a `$` before a placeholder"],
  ["vars:\n  env: {stack}", "Put quotes around it"],
  ["vars: {'a b': 1}", "Use letters"],
  ["targets: [a, 'b c']", "`targets[1].name` is not valid"],
  ["targets:\n  - a\n  - name: a", "3: `targets[1]` has the name of an earlier target"],
  ["targets: [{name: a, label: {}}]", "Did you mean `labels`?"],
  ["targets: [{name: a, labels: {stack: x}}]", "a built-in placeholder"],
  [`targets: [${Array.from({ length: 501 }, (_, n) => `t${n}`).join()}]`, "at most 500"],
  [
    "targets: [{name: a, labels: {region: x}}]\nvars:\n  r: '{regoin}'",
    "3: `vars.r` has the unknown placeholder `{regoin}`. Did you mean `{region}`?",
  ],
  ["targets: [{name: a, labels: {region: x}}]\nvars:\n  r: {region}", "Put quotes around it"],
  ["targets: [a]\ntargets_from: {from: b, output: c}", "2: `targets_from` stands beside `targets`"],
  ["stacks: [{path: a@b, targets: [c]}]", "is in the entry for a target"],
  ["depends_on: ['a@{traget}']", "Did you mean `{target}`?"],
  ["depends_on: [../a]", "from the repository root"],
  ["inputs: {a: {from: '{nope}', output: o}}", "`inputs.a.from` has the unknown placeholder"],
  ["inputs: {a: network.vpc_id}", "Write `{from: STACK, output: NAME}`"],
  ["inputs: {a: {from: 'n*', output: o}}", "without wildcards"],
  ["inputs: {a: {from: n}}", "`inputs.a.output` is missing"],
  ["inputs: {a: {from: n, output: o}}\nvars: {a: 1}", "2: `vars.a` is also in `inputs`"],
  ["inputs: {a: {from: n, output: o}}\nsecret_vars: {a: s}", "1: `inputs.a` is also in `secret_vars`"],
  ["outputs: [a.b]", "the name of an output"],
  [`source: {url: 'http://example.com/a.tgz', sha256: ${SHA}}`, "loopback alone"],
  [`source: {url: 'http://127.0.0.1.example.com/a.tgz', sha256: ${SHA}}`, "loopback alone"],
  [`source: {url: 'file:///a.tgz', sha256: ${SHA}}`, "`https://`"],
  ["source: {url: 'https://example.com/a.tgz', sha256: abc}", "64 hexadecimal digits"],
  ["source: {url: 'https://example.com/a.tgz'}", "`source.sha256` is missing"],
  [`source: {url: 'https://example.com/a.tgz', sha256: ${SHA}, module_dir: a/../..}`, "a directory in the package"],
  ["pool: Prod", "lower-case"],
  ["pool: {apply: prod}", "`{plan: NAME, apply: NAME}`"],
  ["pool: [a]", "`{plan: NAME, apply: NAME}`"],
  ["env: {A-B: a}", "Use letters"],
  ["env: [A]", "a mapping"],
  ["env: {A: 'a-{stak}'}", "Did you mean `{stack}`?"],
  ["plan_env:\n  TF_VAR_a: a", "2: `plan_env.TF_VAR_a` is not valid. Give an input variable under `secret_vars`"],
  ["secret_vars: {TF_VAR_a: a}", "Remove `TF_VAR_`"],
  ["secret_vars: {a: a}\nvars: {a: 1}", "2: `vars.a` is also in `secret_vars`"],
  ["stacks:\n  - {path: a, secret_vars: {a: a}, vars: {a: null}}", "2: `stacks[0].vars.a` is also in"],
])("refusal %#", (text, message) => {
  expect(problems(text)).toEqual([expect.stringContaining(message)]);
});

test("secret names merge by variable, null takes one away, and placeholders are filled", () => {
  const text = `
env: {A: a, B: b}
secret_vars: {db: "{repo}.{stack}.db"}
stacks:
  - {path: "live/**", env: {B: null, C: c}, plan_env: {A: reader}, apply_env: {A: writer}}
  - {path: live/dev, env: {B: again}, apply_env: {A: ~}}
`;
  const { env, planEnv, applyEnv, secretVars } = resolve(text, "live/prod");
  expect([env, planEnv, applyEnv]).toEqual([{ A: "a", C: "c" }, { A: "reader" }, { A: "writer" }]);
  expect(secretVars).toEqual({ db: "infra.live-prod.db" });
  expect(resolve(text, "live/dev").env).toEqual({ A: "a", B: "again", C: "c" });
  expect(resolve(text, "live/dev").applyEnv).toEqual({});
});

test.each(
  [
    "PATH HOME TMPDIR TF_DATA_DIR TF_CLI_ARGS_plan TF_CLI_CONFIG_FILE TF_WORKSPACE TF_PLUGIN_CACHE_DIR TF_LOG",
    "TF_LOG_PATH TF_REATTACH_PROVIDERS LD_PRELOAD DYLD_LIBRARY_PATH NODE_OPTIONS GIT_CONFIG_COUNT GIT_SSH_COMMAND",
  ].flatMap((names) => names.split(" ")),
)("%s cannot be given a secret", (name) => {
  const found = problems(["env", "plan_env", "apply_env"].map((key) => `${key}: {${name}: a}`).join("\n"));
  expect(found).toEqual(Array.from({ length: 3 }, () => expect.stringContaining("how Planlock runs")));
});

test.each([
  ["env: {A: 'canary/K7+x'}", "Values do not belong"],
  ["env: {A: 'p!{canary}'}", "Values do not belong"],
  ["env: {A: [canary]}", "Values do not belong"],
  ["env: {A: 12345}", "Values do not belong"],
  ["env: {A: ''}", "Values do not belong"],
  [`env: {A: AKIA${"CANARY00".repeat(2)}}`, "Values do not belong"],
  [`secret_vars: {a: ghp_${"canary".repeat(6)}}`, "Values do not belong"],
  [`source: {url: 'https://me:canary@example.com/a.tgz', sha256: ${SHA}}`, "holds a credential"],
  [`source: {url: 'https://example.com/a.tgz?private_token=canary', sha256: ${SHA}}`, "holds a credential"],
  ["backend: {access_key: canary}", "`AWS_ACCESS_KEY_ID`"],
  ["backend: {secret_key: 'a{canary}'}", "`AWS_SECRET_ACCESS_KEY`"],
  ["backend: {token: canary}", "`AWS_SESSION_TOKEN`"],
  ["backend: {password: 12345}", "`TF_HTTP_PASSWORD`"],
  ["backend: {sas_token: canary}", "`ARM_SAS_TOKEN`"],
  ["backend: {client_secret: canary}", "`ARM_CLIENT_SECRET`"],
  ["backend: {credentials: {private_key: canary}}", "`GOOGLE_BACKEND_CREDENTIALS`"],
  ["backend: {access_token: canary}", "`GOOGLE_OAUTH_ACCESS_TOKEN`"],
  ["backend: {encryption_key: canary}", "`GOOGLE_ENCRYPTION_KEY`"],
  ["backend: {headers: {Authorization: Bearer canary}}", "`backend.headers.Authorization` is a credential"],
  ["backend: {conn_str: 'postgres://me:canary@db/a'}", "`PGPASSWORD`"],
  ["backend: {conn_str: 'host=db password = canary'}", "`PGPASSWORD`"],
  ["backend: {conn_str: 'postgres://db/a?sslmode=require&password=canary'}", "`PGPASSWORD`"],
  ["stacks: [{path: a, backend: {lock_address: 'https://me:canary@example.com/a'}}]", "`TF_HTTP_PASSWORD`"],
])("%s is refused without its value", (text, message) => {
  expect(problems(text)).toEqual([expect.stringContaining(message)]);
  expect(problems(text).join()).not.toMatch(/canary|12345/i);
});

test("a filter covers what is below a match, and the last pattern decides", () => {
  const ignored = pathFilter([".", "examples", "**/fixtures/**", "!examples/real", "env[1]"]);
  const paths = [".", "a", "examples/a/b", "examples/real/x", "examples2", "a/fixtures/b", "env[1]/a"];
  expect(paths.filter(ignored)).toEqual([".", "examples/a/b", "a/fixtures/b", "env[1]/a"]);
});

describe("what scripts/generate-configuration.mjs writes", () => {
  const read = (path: string) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");
  const page = read("docs/reference/configuration.md");

  test("is up to date", () => {
    expect(page).toBe(withReference(page));
    expect(read("planlock.schema.json")).toBe(jsonSchema());
  });

  test("agrees with the parser", () => {
    const example = /```yaml\n(.*?)```/s.exec(page)![1]!;
    const valid = new Ajv({ strict: false }).compile(JSON.parse(jsonSchema()));
    const texts = [
      example,
      "x-a: 1",
      "targets: [a, {name: b}]",
      "max_destory: 1",
      "engine: {}",
      "parallelism: 0",
      "stacks: [{approvals: 1}]",
    ];
    const verdicts = [true, true, true, false, false, false, false];
    expect(texts.map((text) => valid(parse(text)))).toEqual(verdicts);
    expect(texts.map((text) => problems(text).length === 0)).toEqual(verdicts);
  });
});
