import { describe, expect, test } from "vitest";
import { affected, answer, backend, entries, linked, plainStacks, refused, yml } from "../change.ts";
import type { Files } from "../origin.ts";

const PARTIAL = 'terraform {\n  backend "s3" {}\n}\n';
const KEYED = "backend: {bucket: b, key: '{stack}'}";
const net = (targets: string, ...more: string[]): Files => ({
  "net/main.tf": PARTIAL,
  ...entries(`path: net, targets: [${targets}], ${KEYED}`, ...more),
});

describe("targets", () => {
  test("each is a stack, with its placeholders filled and its own entry", async () => {
    const { stacks, known } = await answer(
      net(
        "{name: eu, labels: {region: eu-1}}, {name: 2, labels: {region: 1.10}}",
        "path: net, workspace: '{target}', vars: {r: '{region}'}, var_files: '{target}.tfvars', env: {A: '{stack}'}",
        "path: '*@e*', max_destroy: 5, pool: europe",
        "path: '*2', max_destroy: 9",
      ),
      { "net/more.tf": "" },
    );
    expect(known).toEqual(["net@2", "net@eu"]);
    expect(stacks).toMatchObject([
      { id: "net@2", settings: { vars: { r: "1.10" } }, rules: { maxDestroy: 0, pools: { plan: "default" } } },
      {
        path: "net",
        target: { name: "eu", labels: { region: "eu-1" } },
        settings: { workspace: "eu", backend: { key: "net@eu" }, varFiles: ["net/eu.tfvars"], env: { A: "net-eu" } },
        rules: { maxDestroy: 5, pools: { plan: "europe" } },
      },
    ]);
  });

  const outside = "path: net, var_files: '/envs/{target}.tfvars'";
  test.each<[string, Files, Files, string[]]>([
    ["added", net("a"), net("a, b"), ["net@b"]],
    ["removed", net("a, b"), net("a"), ["-net@b"]],
    ["the last removed", net("a"), net(""), ["-net@a"]],
    ["renamed, with its state", net("a"), net("b"), ["-net@a", "net@b"]],
    ["given a label that nothing uses", net("a"), net("{name: a, labels: {l: v}}"), []],
    ["one's vars", net("a, b"), net("a, b", "path: net@b, vars: {v: 1}"), ["net@b"]],
    ["one's file", net("a, b", outside), { "envs/a.tfvars": "" }, ["net@a"]],
    [
      "a plain stack becomes two",
      { "net/main.tf": backend("k"), ...yml("") },
      entries("path: net, targets: [default, b], workspace: '{target}'"),
      ["net@b", "net@default"],
    ],
  ])("%s", async (_, before, edits, expected) => {
    expect(await affected(before, edits)).toEqual(expected);
  });

  test.each<[Files, string]>([
    [entries("path: x", "path: a, targets: [p, q]"), "planlock.yml:3: `a@p`, `a@q` share one state"],
    [yml("", "workspace: '{target}'"), "planlock.yml:2: `a` has no value for `{target}`, which `workspace` uses"],
    [
      entries(
        "path: a, targets: [{name: p, labels: {zone: z}}, {name: q, labels: {zoen: y}}]",
        "path: a, workspace: '{zone}'",
      ),
      "planlock.yml:3: `a@q` has no value for `{zone}`, which `workspace` uses. Did you mean `{zoen}`?",
    ],
    [{ ...entries("path: a, targets: [p]"), ...plainStacks("a@p") }, "`a@p` is the name of both"],
    [
      entries("path: '*', vars: {v: 1}", "path: a, inputs: {v: {from: a, output: o}}"),
      "planlock.yml:2: `v` is in both `vars` and `inputs`",
    ],
  ])("refusal %#", async (edits, message) => {
    expect((await refused(plainStacks("a"), edits))[0]).toContain(message);
  });
});

describe("a pull request gains nothing", () => {
  const config = (targets: string, ...more: string[]): Files =>
    entries(
      `path: net, targets: [${targets}], backend: {bucket: b, key: '{key}'}, apply_env: {A: 'aws-{account}'}`,
      "path: '*@dev*', max_destroy: 50, approvals: 0",
      "path: net@prod, approvals: 2, approvers: acme/sre, pool: prod",
      ...more,
    );
  const target = (name: string, key = name, account = key): string =>
    `{name: ${name}, labels: {key: ${key}, account: ${account}}}`;
  const both = `${target("dev")}, ${target("prod")}`;
  const before = { "net/main.tf": PARTIAL, ...config(both) };
  const STRICT = { maxDestroy: 0, approvals: 2, approvers: ["acme/sre"] };

  test.each<[string, Files, object[]]>([
    [
      "by renaming",
      config(`${target("dev")}, ${target("dev2", "prod")}`),
      [{ id: "net@dev2", reason: "it was renamed from `net@prod`", rules: { ...STRICT, pools: { apply: "prod" } } }],
    ],
    [
      "by trading states",
      config(`${target("dev", "prod")}, ${target("prod", "dev")}`),
      [{ id: "net@dev", rules: STRICT }, { settings: { applyEnv: { A: "aws-dev" } } }],
    ],
    ["by a label in a secret's name", config(`${target("dev", "dev", "prod")}, ${target("prod")}`), []],
    [
      "by a label that also leads to a new state",
      config(`${target("dev", "new", "prod")}, ${target("prod")}`),
      [{ id: "net@dev", settings: { applyEnv: { A: "aws-dev" } } }, { id: "net@dev:removed" }],
    ],
    [
      "by adding a lax name with a strict target's secret",
      config(`${both}, ${target("dev2", "new", "prod")}`),
      [{ id: "net@dev2", rules: STRICT }],
    ],
    [
      "by naming a secret or a rule for a new target",
      config(
        `${both}, ${target("dev2", "new", "dev")}`,
        "path: net@dev2, env: {B: admin}, max_destroy: 99, workspace: w",
      ),
      [
        {
          rules: { maxDestroy: 50, approvals: 0 },
          settings: { workspace: "w", env: expect.not.objectContaining({ B: "admin" }) },
        },
      ],
    ],
  ])("%s", async (_, edits, expected) => {
    expect((await answer(before, edits)).stacks).toMatchObject(expected);
  });

  test("targets wait for the merge where the operator does not let them be set", async () => {
    const { stacks, notes } = await answer(net("a"), net("a, b"), { prMaySet: [] });
    expect([stacks, notes[0]?.summary]).toEqual([
      [],
      "The change to `targets` for `net@a` takes effect after the merge.",
    ]);
  });
});

describe("targets_from", () => {
  const app = `path: app, targets_from: {from: vms, output: hosts}, ${KEYED}, var_files: '/envs/{target}.tfvars'`;
  const reader = "path: z, inputs: {v: {from: app, output: o}}";
  const before = { ...plainStacks("vms", "z"), "app/main.tf": PARTIAL, ...entries(app, reader) };
  const edit = { "app/more.tf": "" };
  const listing = async (...names: string[]) => {
    const [{ state }] = (await answer(before, edit)).upstreams;
    return { lists: [{ state, output: "hosts", names }] };
  };
  const ids = async (edits: Files, more = {}) =>
    (await answer(before, edits, {}, more)).stacks.map(({ id, removed }) => (removed ? `-${id}` : id));

  test("one stack stands for the list until it is given", async () => {
    const list = {
      targetsFrom: { from: "vms", output: "hosts", states: ["vms"] },
      reads: [{ state: "vms", outputs: ["hosts"] }],
    };
    expect(await linked(before, edit)).toMatchObject({
      stacks: { app: { kind: "targets", direct: true, links: list }, z: { links: { after: ["app"] } } },
      upstreams: { vms: { links: { listed: ["hosts"] } } },
    });
    expect((await linked(before, edit, await listing("a", "b"))).stacks).toMatchObject({
      app: { kind: "targets" },
      "app@a": { kind: "module", settings: { backend: { key: "app@a" } }, links: { ...list, exported: ["o"] } },
      z: { links: { inputs: [{ states: ["app@a", "app@b"] }] } },
    });
  });

  test.each<[string, Files]>([
    ["variable file", { "envs/b.tfvars": "" }],
    ["entry", entries(app, reader, "path: app@b, vars: {v: 1}")],
  ])("a change to one target's %s has the list read", async (_, edits) => {
    expect(await ids(edits)).toEqual(["app", "z"]);
    expect(await ids(edits, await listing("a", "b"))).toEqual(["app", "app@b", "z"]);
  });

  test("a reader brings what it takes to read the list", async () => {
    expect(Object.keys((await linked(before, { "z/more.tf": "" })).upstreams)).toEqual(["app", "vms"]);
    expect(Object.keys((await linked(before, { "z/more.tf": "" }, await listing("a"))).upstreams)).toEqual([
      "app",
      "app@a",
      "vms",
    ]);
  });

  test("a `targets` stack that is read brings all that it reads", async () => {
    const files = {
      ...before,
      ...plainStacks("net"),
      ...entries(app, reader, "path: app, inputs: {v: {from: net, output: o}}"),
    };
    expect(Object.keys((await linked(files, { "z/more.tf": "" })).upstreams)).toEqual(["app", "net", "vms"]);
  });

  test("a target that the list does not have gets a note", async () => {
    const { notes } = await answer(before, entries(app, reader.replace("app", "app@c")), {}, await listing("a"));
    expect(notes).toMatchObject([{ summary: "`z` needs a target of `app` that its list does not have.", line: 3 }]);
  });

  test("a held target is removed only once the list is known to lack it", async () => {
    const { stacks } = await answer(before, edit, {}, await listing("a", "b"));
    const held = stacks
      .filter(({ id }) => id === "app@b")
      .map(({ id, state }) => ({ state, stackId: id, applied: null }));
    expect(await ids({}, { held })).toEqual(["app", "z"]);
    expect(await ids({}, { held, ...(await listing("a", "b")) })).toEqual(["app", "app@b", "z"]);
    expect(await ids({}, { held, ...(await listing("a")) })).toEqual(["app", "-app@b"]);
  });

  test("a directory that is deleted has its list read, to find what is removed", async () => {
    const deleted = { "app/main.tf": null, ...yml("") };
    expect(await linked(before, deleted)).toMatchObject({
      stacks: { app: { removed: true } },
      upstreams: { vms: { links: { listed: ["hosts"] } } },
    });
    expect(await ids(deleted, await listing("a"))).toEqual(["-app", "-app@a", "z"]);
  });

  test("the list's upstream moves to another state only with the targets written out", async () => {
    const moved = { "vms/main.tf": backend("elsewhere") };
    expect(await refused(before, moved)).toEqual([
      expect.stringMatching(/^planlock.yml:2: `app` takes its targets from `vms`, which this change moves/),
    ]);
    const written = { ...moved, ...entries(`path: app, targets: [a], ${KEYED}`) };
    expect(await ids(written, await listing("a", "b"))).toEqual(expect.arrayContaining(["-app@b", "-vms:removed"]));
    expect(await refused(before, { "vms/main.tf": backend("${var.k}") })).toEqual([]);
  });

  test("written targets are not removed before the list that replaces them is read", async () => {
    const written = { ...before, ...entries(`path: app, targets: [a, b], ${KEYED}`) };
    expect(await affected(written, entries(app))).toEqual(["app"]);
    const { stacks } = await answer(written, entries(app), {}, await listing("a"));
    expect(stacks.filter(({ removed }) => removed).map(({ id }) => id)).toEqual(["app@b"]);
  });
});

describe("source", () => {
  const dns = (version: number, settings = "bucket: b, key: dns", path = "dns"): Files =>
    entries(
      `path: ${path}, source: {url: 'https://example.com/dns-${version}.tgz', sha256: ${`a${version}`.repeat(32)}}, backend: {${settings}}`,
    );

  test.each(["bucket: b, key: dns", ""])(
    "a new version is the same state, with backend settings {%s}",
    async (settings) => {
      expect((await answer(dns(1, settings), dns(2, settings))).stacks).toMatchObject([
        {
          id: "dns",
          reason: "its package changed from `dns-1.tgz` to `dns-2.tgz`",
          settings: { source: { moduleDir: null } },
        },
      ]);
    },
  );

  test.each<[string, Files, Files, string[]]>([
    ["added", yml(""), dns(1), ["dns"]],
    ["removed", dns(1), yml(""), ["-dns"]],
    ["on a glob", yml(""), dns(1, "", "'d*'"), []],
    ["moved", dns(1), dns(1, undefined, "zone"), ["zone"]],
    ["moved, with only its path to go by", dns(1, ""), dns(1, "", "zone"), ["-dns", "zone"]],
    [
      "moved, and given a setting that locates nothing",
      dns(1),
      dns(1, "bucket: b, key: dns, encrypt: true", "zone"),
      ["zone"],
    ],
    ["given a block for the same state", dns(1), { "dns/backend.tf": PARTIAL }, ["dns"]],
    ["given a file", dns(1), { "dns/terraform.tfvars": "" }, ["dns"]],
  ])("%s", async (_, before, edits, expected) => {
    expect(await affected(before, edits)).toEqual(expected);
  });
});
