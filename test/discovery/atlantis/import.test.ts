import { expect, test } from "vitest";
import { answer, backend, plainStacks, resource } from "../change.ts";
import { imported } from "./imported.ts";

const PARTIAL = 'terraform {\n  backend "s3" {}\n}\n';
const UNIT = `terraform {\n  source = "git::https://example.com/m.git"\n}\n`;
const APP = { "app/main.tf": PARTIAL };

/** One project in `app`, whose workflow has these plan steps. */
async function withSteps(steps, files = {}, project = {}) {
  const workflows = { w: { plan: { steps } } };
  const result = await imported(
    { projects: [{ dir: "app", workflow: "w", ...project }], workflows },
    { ...APP, ...files },
  );
  return { ...result, keys: result.entries["app"], said: result.notes.join("\n") };
}
const init = (...args) => [{ init: { extra_args: args } }, "plan"];
const plan = (...args) => ["init", { plan: { extra_args: args } }];

test("projects become entries, and those that share a directory its targets", async () => {
  const { entries, config, notes } = await imported(
    `version: 3
projects:
  - &app {name: app-dev, dir: ./app/, workspace: dev, terraform_version: v1.5.7, depends_on: [net]}
  - {<<: *app, name: app-prod, workspace: prod, apply_requirements: [approved]}
  - {name: net, dir: net, terraform_distribution: opentofu, terraform_version: 1.10, autoplan: {when_modified: ["*.tf"]}}
  - {dir: pinned, workspace: one}
`,
    {
      ...plainStacks("app", "net", "unlisted"),
      "app/env/prod.tfvars": "",
      "net/env/default.tfvars": "",
      "pinned/main.tf": `${backend("p")}terraform {\n  required_version = "= 1.6.2"\n}\n`,
    },
  );
  expect(config).toMatchObject({ binary: "terraform", autodiscover: false });
  expect(entries).toEqual({
    app: { targets: ["dev", "prod"], workspace: "{target}", binary_version: "1.5.7", depends_on: ["net"] },
    "app@dev": { project: "app-dev" },
    "app@prod": { project: "app-prod", approvals: 1, var_files: ["env/prod.tfvars"] },
    net: {
      project: "net",
      binary: "tofu",
      binary_version: "1.10.0",
      when_modified: ["*.tf"],
      var_files: ["env/default.tfvars"],
    },
    pinned: { workspace: "one", binary_version: "1.6.2" },
  });
  expect(notes).toEqual([]);
});

test.each([
  [init("-backend-config=key=a/b", "--backend-config", "bucket=b"), { backend: { key: "a/b", bucket: "b" } }],
  [init(`-backend-config="key=\${WORKSPACE}/x" -reconfigure`), { backend: { key: "default/x" } }],
  [init("-backend-config='assume_role={role_arn=\"r\"}'"), { backend: { assume_role: { role_arn: "r" } } }],
  [plan("-var-file", "a.tfvars", "-var-file=$DIR/../b.tfvars"), { var_files: ["a.tfvars", "../b.tfvars"] }],
  [plan("-var 'text=[a b]'", "-var='zones=[\"x\", 1]'"), { vars: { text: "[a b]", zones: ["x", 1] } }],
  [plan("-var=size=1", "-var=text=1", "-var-file=a.tfvars"), { vars: { text: "1" }, var_files: ["a.tfvars"] }],
  [plan("-var", "text=a|b c", '-var=zones=["x"]'), { vars: { text: "a|b c", zones: ["x"] } }],
  [plan("-parallelism=4", "-no-color"), { parallelism: 4 }],
])("the steps %j give %j, and nothing to report", async (steps, expected) => {
  const variables = 'variable "text" {}\nvariable "zones" {\n  type = list(string)\n}\n';
  const { keys, notes } = await withSteps(steps, { "app/a.tfvars": "size = 2", "b.tfvars": "", "app/v.tf": variables });
  expect([keys, notes]).toEqual([expected, []]);
});

test("a backend file is copied in, later arguments win, and the implied variable file comes last", async () => {
  const steps = [
    init("-backend-config=../b.hcl", "-backend-config=key=late")[0],
    plan("-var-file=env/x.tfvars", "-var-file=a.tfvars")[1],
  ];
  const files = {
    "b.hcl": 'bucket = "b"\r\nkey = "early"\r\nencrypt = true\r\n',
    "app/env/x.tfvars": "",
    "app/a.tfvars": "",
  };
  const { keys, said } = await withSteps(steps, files, { workspace: "x" });
  expect(keys).toEqual({
    workspace: "x",
    backend: { bucket: "b", key: "late", encrypt: true },
    var_files: ["a.tfvars", "env/x.tfvars"],
  });
  expect(said).toContain("is not read again");
});

test("braces in a value stay text", async () => {
  const { files } = await withSteps([init("-backend-config=key={stack}")[0], plan("-var 'a=${b} {{c}} {d}'")[1]]);
  const [{ settings }] = (await answer(files, { "app/x.tf": resource() })).stacks;
  expect([settings.backend, settings.vars]).toEqual([{ key: "{stack}" }, { a: "${b} {{c}} {d}" }]);
});

test("plain commands in a run step give their arguments, and select no workspace unless they say so", async () => {
  const steps = [
    { env: { name: "KEY", command: 'echo "$BASE_REPO_NAME/$REPO_REL_DIR"' } },
    { run: "rm -rf .terraform && tofu init \\\n  -backend-config=key=$KEY/$WORKSPACE > /dev/null 2>&1" },
    {
      run: { command: "tofu plan -out $PLANFILE $COMMENT_ARGS -var-file=$WORKSPACE.tfvars | tee log", output: "hide" },
    },
  ];
  const files = { "app/dev.tfvars": "", "app/env/dev.tfvars": "" };
  const { keys, said } = await withSteps(steps, files, { workspace: "dev" });
  expect(keys).toEqual({ binary: "tofu", backend: { key: "infra/app/dev" }, var_files: ["dev.tfvars"] });
  expect(said).toContain("the workflow plans in `default`");
  const selecting = await withSteps([{ run: "tofu workspace select -or-create $WORKSPACE" }, ...steps], files, {
    workspace: "dev",
  });
  expect(selecting.keys.workspace).toBe("dev");
});

test.each([
  [init("-backend-config=key=$STATE_KEY"), "`key` is not in the file"],
  [init("-backend-config=/etc/atlantis/b.hcl"), "not in the repository"],
  [init("-backend-config=missing.hcl"), "`app/missing.hcl`, which cannot be read"],
  [init("-backend-config=key=$(cat key)"), "`key` is not in the file"],
  [init("$INIT_ARGS"), "an argument of its `init`"],
  [[{ run: "if true; then terraform init -backend-config=key=a; fi" }, "plan"], "runs a script"],
  [[{ run: "./setup.sh" }, "plan"], "runs a script"],
  [[{ run: "./plan.sh" }], "runs a script"],
  [[{ env: { name: "TF_CLI_ARGS_init", value: "-backend-config=key=a" } }, "init", "plan"], "runs a script"],
])("after %j, the entry and the report say that the state is in doubt", async (steps, why) => {
  const { keys, text, said } = await withSteps(steps);
  expect(keys).toEqual({});
  expect(text).toMatch(/# Check where its state is: .*\n {2}- path: app/);
  expect(said).toContain(why);
});

test("a credential is reported, and printed nowhere", async () => {
  const steps = [
    { env: { name: "TOKEN", value: "CANARY" } },
    { run: "curl -u CANARY example.com" },
    init("-backend-config=secret_key=CANARY", "-backend-config=b.hcl", "-odd=CANARY", "CANARY")[0],
    plan("-var=password=$FROM_SERVER", "-var=token=$TOKEN")[1],
  ];
  const { text, said } = await withSteps(steps, { "app/b.hcl": 'access_key = "CANARY"\nbucket = "b"' });
  expect(text + said).not.toContain("CANARY");
  for (const name of ["secret_key", "access_key", "-odd", "password", "token", "TOKEN"])
    expect(said).toContain(`\`${name}\``);
});

test("a workspace that terragrunt-atlantis-config made up is not selected", async () => {
  const projects = [
    { dir: "live/a", workspace: "live_a", workflow: "on-the-server" },
    { dir: "live/b", workspace: "real", workflow: "on-the-server" },
    { dir: "live/c", workspace: "live_c" },
  ];
  const files = { "live/a/terragrunt.hcl": UNIT, "live/b/terragrunt.hcl": UNIT, ...plainStacks("live/c") };
  const { entries, notes, files: converted } = await imported({ projects }, files);
  expect(entries).toEqual({ "live/a": {}, "live/b": { workspace: "real" }, "live/c": { workspace: "live_c" } });
  expect(notes.join()).toMatch(/makes up.*`on-the-server` is not in this file/);
  const added = await answer(converted, { "live/d/terragrunt.hcl": UNIT });
  expect(added.notes[0].summary).toContain("`live/d`, so it is not planned");
});

test("every key that is not carried over is listed, with its lines", async () => {
  const { notes } = await imported(
    `version: 3
automerge: true
delete_source_branch_on_merge: false
projects:
  - dir: a
    repo_locks: {mode: disabled}
    workspce: x
    apply_requirements: [undiverged]
    workflow: w
  - dir: b
    repo_locks: {mode: disabled}
    terraform_version: newest
    autoplan: {when_modified: ["[", "*.tf"]}
    depends_on: [nobody]
  - dir: gone
workflows:
  unused: {}
  w:
    apply:
      steps: [{multienv: x}, {apply: {extra_args: [-lock=false]}}]
    import: {steps: [import]}
`,
    plainStacks("a", "b"),
  );
  expect(notes).toEqual(
    [
      /^2: `automerge`/,
      /^6: `repo_locks` is not carried over. Also on line 11\./,
      /^7: `workspce`.*Did you mean `workspace`/,
      /^8: .*`approvals: 0`/,
      /^8: .*`undiverged`/,
      /^12: `binary_version` is not carried over/,
      /^13: `\[`/,
      /^14: .*`nobody`/,
      /^15: `gone` holds no root module/,
      /^17: .*`unused`/,
      /^20: .*`multienv`/,
      /^20: `-lock` of `apply`/,
      /^21: `import`/,
    ].map((note) => expect.stringMatching(note)),
  );
});

test.each([
  ["/main/", ["main"]],
  ["/^(dev|v1\\.2)$/", ["dev", "v1.2"]],
  ["/^release\\/.*/", ["release/**"]],
  ["/.*/", ["**"]],
  ["/^v[0-9]+$/", undefined],
])("the branch %s applies on %j", async (branch, names) => {
  const { entries, notes } = await imported({ projects: [{ dir: "a", branch }] }, plainStacks("a"));
  expect([entries["a"].apply_branches, notes.length]).toEqual([names, 1]);
});

test("what would fail validation is left out, and the file says so, but stacks that read each other stay", async () => {
  const reads = (key) =>
    `data "terraform_remote_state" "r" {\n backend = "s3"\n config = { bucket = "b", key = "${key}" }\n}\n`;
  const projects = [
    { name: "one", dir: "app" },
    { name: "two", dir: "app" },
    { name: "low", dir: "low", execution_order_group: -1, depends_on: ["two"] },
    { dir: "x" },
    { dir: "y" },
  ];
  const files = {
    ...APP,
    "low/main.tf": backend("low") + reads("y"),
    "x/main.tf": backend("x") + reads("y"),
    "y/main.tf": backend("y") + reads("x"),
  };
  const { entries, text, notes } = await imported({ projects }, files);
  expect(entries).toEqual({ app: { project: "one", depends_on: ["low"] }, low: { project: "low" }, x: {}, y: {} });
  expect(text).toMatch(/# `two` is left out.*same state as `one`/);
  expect(notes.join()).toContain("That `y` goes after `low` is not carried over");
});
