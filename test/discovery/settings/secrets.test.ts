import { describe, expect, test } from "vitest";
import { affected, answer, ask, backend, refused, resource } from "../change.ts";

const stack = backend("a") + resource();
const edit = { "a/more.tf": "" };
const said = ({ notes }: { notes: { summary: string }[] }) => notes.map(({ summary }) => summary);

describe("the names of secrets", () => {
  const file = `stacks:
  - {path: "dev/*", env: {KEY: "{stack}"}, secret_vars: {db: dev-db}, pool: dev}
  - {path: "prod/*", env: {KEY: prod}, apply_env: {KEY: admin}, pool: prod}
`;
  const before = { "planlock.yml": file, "dev/a/main.tf": stack, "prod/b/main.tf": backend("b") };
  const own = { env: { KEY: "dev-a" }, applyEnv: {}, secretVars: { db: "dev-db" } };

  test("of an existing stack come from the default branch, and those of a new one from the pull request", async () => {
    const found = await answer(before, {
      "planlock.yml": `${file}  - {path: "dev/*", env: {KEY: other}, pool: other}`,
      "dev/a/more.tf": "",
      "dev/new/main.tf": backend("new"),
    });
    expect(found.stacks.map(({ id, settings, rules }) => [id, settings.env, rules.pools.apply])).toEqual([
      ["dev/a", { KEY: "dev-a" }, "dev"],
      ["dev/new", { KEY: "other" }, "dev"],
    ]);
    expect(said(found)).toEqual([
      "The change to `pool` for `dev/a`, `dev/new` takes effect after the merge.",
      "The change to `env` for `dev/a` takes effect after the merge.",
    ]);
  });

  test.each(["prod/a", "prod/b", "elsewhere"])("stay with a stack that moves to %s", async (path) => {
    const found = await answer(before, { "dev/a/main.tf": null, [`${path}/main.tf`]: stack });
    const moved = found.stacks.find(({ removed }) => !removed)!;
    expect(moved.path).toBe(path);
    expect(moved.settings).toEqual({ ...moved.settings, ...own });
    expect(moved.rules.pools).toEqual({ plan: "dev", apply: "dev" });
    expect(said(found)).toContainEqual(expect.stringMatching(/keeps the `env`, .*`secret_vars` of `dev\/a` until/));
  });

  test("need no note when a move changes none", async () => {
    const found = await answer(before, { "prod/b/main.tf": null, "prod/c/main.tf": backend("b") });
    expect([found.stacks.map(({ id }) => id), found.notes]).toEqual([["prod/c"], []]);
  });

  test("stay with a removed stack, for its destroy", async () => {
    const { stacks } = await answer(before, { "dev/a/main.tf": null, "planlock.yml": "" });
    expect(stacks).toMatchObject([{ removed: true, settings: own }]);
  });

  test.each(["env", "plan_env", "apply_env", "secret_vars"])("in %s are inputs", async (key) => {
    const files = { "a/main.tf": stack, "planlock.yml": `${key}: {A: one}` };
    const { stacks } = await answer(files, { "planlock.yml": `${key}: {A: two}` }, { prMaySet: [key] });
    expect(stacks.map(({ reason }) => reason)).toEqual([`its \`${key}\` setting changed`]);
  });
});

describe("a variable that a secret gives", () => {
  const declared = 'variable "v" {\n  default = "x.txt"\n}\n';
  const secret = { "planlock.yml": "secret_vars: {v: v}" };

  test("may be any path, whatever its default", async () => {
    const files = { "a/main.tf": backend("a") + declared + resource("file(var.v)") };
    expect(await affected(files, { "far.txt": "" })).toEqual([]);
    expect(await affected({ ...files, ...secret }, { "far.txt": "" })).toEqual(["a"]);
  });

  test("does not say where a state is", async () => {
    const code = backend("${var.v}") + declared;
    const files = { "a/main.tf": code, "b/main.tf": code };
    expect(JSON.stringify(await ask(files, edit))).toContain("share one state");
    expect(await affected({ ...files, ...secret }, edit)).toEqual(["a"]);
  });

  test.each([
    ["two entries", "", "vars: {v: 1}\nstacks: [{path: a, secret_vars: {v: v}}]"],
    ["a pull request over the default branch", "secret_vars: {v: v}", "vars: {v: 1}"],
  ])("cannot also be in vars, through %s", async (_, was, now) => {
    expect(await ask({ "a/main.tf": stack, "planlock.yml": was }, { "planlock.yml": now })).toMatchObject({
      problems: [{ summary: "`v` is in both `vars` and `secret_vars` for `a`." }],
    });
  });

  test("keeps its plain value until the change that makes it a secret is merged", async () => {
    const found = await answer({ "a/main.tf": stack, "planlock.yml": "vars: {v: 1}" }, secret);
    expect(found.stacks).toEqual([]);
    expect(said(found)).toEqual(["The change to `secret_vars` for `a` takes effect after the merge."]);
  });
});

describe("the operator's limits", () => {
  const limits = { maxDestroyCeiling: 5, minApprovals: 2 };
  const before = {
    "planlock.yml": "stacks: [{path: '[ar]', max_destroy: 9, approvals: 0}, {path: b, max_destroy: 5, approvals: 3}]",
    ...Object.fromEntries(["a", "b", "c", "r"].map((path) => [`${path}/main.tf`, backend(path)])),
  };

  test("bound every stack, with a note where the file asks for more", async () => {
    const found = await answer(before, { ...edit, "b/more.tf": "", "c/more.tf": "", "r/main.tf": null }, limits);
    expect(found.stacks.map(({ id, rules }) => `${id} ${rules.maxDestroy} ${rules.approvals}`).join()).toBe(
      "a 5 2,b 5 3,c 0 2,r 5 2",
    );
    expect(said(found)).toEqual([
      expect.stringMatching(/a ceiling of 5 for `max_destroy`.* for `a`, `r`\.$/),
      expect.stringMatching(/a minimum of 2 for `approvals`.* for `a`, `r`\.$/),
    ]);
    expect(said(await answer(before, { "c/more.tf": "" }, limits))).toEqual([]);
    expect((await answer(before, edit, { maxDestroyCeiling: 0 })).stacks[0]?.rules.maxDestroy).toBe(0);
  });

  test("are named when a change to the file would pass them", async () => {
    const files = { "a/main.tf": stack, "planlock.yml": "" };
    expect(said(await answer(files, { "planlock.yml": "max_destroy: 6" }, limits))).toEqual([
      expect.stringContaining("after the merge"),
      expect.stringContaining("a ceiling of 5"),
    ]);
  });

  test.each([
    [[], {}, null, ["max_destroy", "vars", "parallelism"]],
    [["vars"], { v: 1 }, null, ["max_destroy", "parallelism"]],
    [["parallelism", "max_destroy", "targets"], {}, 3, ["max_destroy", "vars"]],
  ])("let a pull request set %j, and never a rule", async (prMaySet, vars, parallelism, waiting) => {
    const proposal = { ...edit, "planlock.yml": "vars: {v: 1}\nparallelism: 3\nmax_destroy: 4" };
    const found = await answer({ "a/main.tf": stack }, proposal, { prMaySet });
    const { settings, rules } = found.stacks[0]!;
    expect([settings.vars, settings.parallelism, rules.maxDestroy]).toEqual([vars, parallelism, 0]);
    expect(said(found)).toEqual(
      waiting.map((key) => `The change to \`${key}\` for \`a\` takes effect after the merge.`),
    );
  });
});

describe("a new stack cannot borrow", () => {
  const file = `stacks:
  - {path: "dev/*", approvals: 0, max_destroy: 9, env: {KEY: dev}}
  - {path: "prod/*", approvals: 2, approvers: acme/sre, identity: aws, env: {KEY: reader, DB: owner}, plan_env: {DB: reader}, apply_env: {KEY: admin}}
  - {path: "later/*", apply_env: {KEY: unused}}
  - {path: "named/*", env: {KEY: "{target}"}}
  - {path: trusted, env: {KEY: admin}}
`;
  const before = { "planlock.yml": file, "dev/a/main.tf": stack, "prod/b/main.tf": backend("b") };
  const adding = (path: string, keys: string) => ({
    "planlock.yml": `${file}  - {path: ${path}, ${keys}}`,
    [`${path}/main.tf`]: backend("new"),
  });

  test.each([
    ["dev/new", "env: {KEY: admin}", "admin"],
    ["prod/new", "plan_env: {OTHER: admin}", "admin"],
    ["dev/new", "env: {KEY: owner}", "owner"],
    ["dev/new", "secret_vars: {v: unused}", "unused"],
    ["named/new", "targets: [admin]", "admin"],
  ])("an apply's secret for its plan: %s with %s", async (path, keys, name) => {
    expect(await refused(before, adding(path, keys))).toEqual([
      expect.stringContaining(`cannot have the secret \`${name}\`, which the default branch gives only to applies`),
    ]);
  });

  test.each([
    ["dev/new", "env: {KEY: reader}", "reader"],
    ["dev/new", "env: {KEY: fresh}", "fresh"],
    ["trusted", "parallelism: 1", "admin"],
  ])("but %s with %s is planned with %s", async (path, keys, name) => {
    expect((await answer(before, adding(path, keys))).stacks).toMatchObject([{ settings: { env: { KEY: name } } }]);
  });

  test.each([
    ["apply_env: {KEY: admin}", { approvals: 2, approvers: ["acme/sre"], maxDestroy: 0 }],
    ["identity: aws", { approvals: 2, approvers: ["acme/sre"], maxDestroy: 0 }],
    ["apply_env: {KEY: fresh}", { approvals: 0, approvers: [], maxDestroy: 9 }],
    ["parallelism: 1", { approvals: 0, approvers: [], maxDestroy: 9 }],
  ])("a strict stack's credentials under lax rules: %s", async (keys, rules) => {
    expect((await answer(before, adding("dev/new", keys))).stacks).toMatchObject([{ id: "dev/new", rules }]);
  });
});
