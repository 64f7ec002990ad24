import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { components } from "../../../src/discovery/graph/components.ts";
import { affected, answer, backend, calls, entries, linked, plainStacks, refused, yml } from "../change.ts";
import type { Files } from "../origin.ts";

const touch = (...paths: string[]): Files => Object.fromEntries(paths.map((path) => [`${path}/more.tf`, ""]));
const input = (path: string, from: string, output = "o"): string =>
  `path: ${path}, inputs: {${output}: {from: '${from}', output: ${output}}}`;
const remote = (config: string, use = "data.terraform_remote_state.r.outputs.x", more = ""): string =>
  `data "terraform_remote_state" "r" {\n backend = "s3"\n config = { ${config} }\n ${more}\n}\noutput "o" {\n value = ${use}\n}\n`;
const reads = (key: string): string => remote(`bucket = "b", key = "${key}"`);
const needs = (unit: string): string => `dependency "d" {\n  config_path = "../${unit}"\n}\n`;
const abcd = plainStacks("a", "b", "c", "d");

describe("links", () => {
  const chain = {
    ...abcd,
    ...entries("path: a, outputs: [p, o]", input("b", "a"), input("c", "b"), "path: d, depends_on: c"),
  };

  test("readers come in however far downstream, and order brings nobody in", async () => {
    const { stacks, upstreams } = await linked(chain, touch("a"));
    expect([Object.keys(stacks), upstreams]).toEqual([["a", "b", "c"], {}]);
    expect(stacks.a).toMatchObject({ direct: true, links: { promised: ["o", "p"], exported: ["o"] } });
    expect(stacks.c).toMatchObject({ direct: false, reason: "it reads outputs of `b`" });
    expect(stacks.c.links).toEqual({
      after: ["b"],
      formerlyAfter: [],
      reads: [{ state: "b", outputs: ["o"] }],
      inputs: [{ variable: "o", from: "b", output: "o", states: ["b"] }],
      targetsFrom: null,
      promised: [],
      exported: [],
      listed: [],
    });
  });

  test("an upstream that is read is given, and no further one", async () => {
    expect(Object.keys((await linked(chain, touch("c"))).upstreams)).toEqual(["b"]);
  });

  test("order passes through stacks that are not affected", async () => {
    const before = {
      ...abcd,
      ...entries("path: b, depends_on: a", "path: c, depends_on: ./b/", "path: d, depends_on: c"),
    };
    const { stacks } = await linked(before, touch("a", "c", "d"));
    expect([stacks.c.links.after, stacks.d.links.after]).toEqual([["a"], ["c"]]);
  });

  test.each([
    ["path: b, depends_on: a", "b", ["a@p", "a@q"]],
    ["path: b, depends_on: a@q", "b", ["a@q"]],
    ["path: b, depends_on: ['*@p', c]", "b", ["a@p", "c"]],
    ["path: b, depends_on: '**'", "b", ["a@p", "a@q", "c", "d"]],
    ["path: '*', depends_on: a", "a@p", []],
    ["path: a, depends_on: a@p", "a@q", ["a@p"]],
    ["path: b, targets: [q], workspace: q, depends_on: 'a@{target}'", "b@q", ["a@q"]],
    [input("b", "a"), "b", ["a@p", "a@q"]],
  ])("%s", async (entry, id, after) => {
    const before = { ...abcd, ...entries("path: a, targets: [p, q], workspace: '{target}'", entry) };
    expect((await linked(before, touch("a", "b", "c", "d"))).stacks[id].links.after.toSorted()).toEqual(after);
  });

  test.each([
    ["path: b, depends_on: a", undefined],
    [input("b", "a"), "its `inputs` setting changed"],
    ["path: b, outputs: o", "its `outputs` setting changed"],
  ])("adding %s gives the reason %s", async (entry, reason) => {
    expect((await answer({ ...abcd, ...yml("") }, entries(entry))).stacks[0]?.reason).toBe(reason);
  });

  test("a name that leads to another state affects its reader", async () => {
    const config = (p: number, q: number): Files =>
      entries(
        `path: a, targets: [{name: p, labels: {w: ${p}}}, {name: q, labels: {w: ${q}}}], workspace: '{w}'`,
        input("b", "a@p"),
      );
    expect((await linked({ ...abcd, ...config(1, 2) }, config(2, 1))).stacks.b.direct).toBe(true);
  });

  test("removed stacks keep their places, and wait for those that let go of them", async () => {
    const { stacks, upstreams } = await linked(chain, {
      "b/main.tf": null,
      "c/main.tf": null,
      ...touch("d"),
      ...yml(""),
    });
    expect(stacks).toMatchObject({
      b: { removed: true, links: { inputs: [{ states: ["a"] }], exported: ["o"] } },
      c: { removed: true, links: { after: ["b"] } },
      d: { links: { after: [], formerlyAfter: ["c"] } },
      a: { links: { exported: ["o"] } },
    });
    expect(upstreams).toEqual({});
  });
});

describe("terraform_remote_state", () => {
  const R = "data.terraform_remote_state.r";
  test.each<[string, string, Record<string, string[] | null>]>([
    ["by key", reads("a"), { a: ["x"] }],
    ["elsewhere", reads("other"), {}],
    ["its own", reads("d"), {}],
    ["in another workspace", remote('bucket = "b", key = "a"', undefined, 'workspace = "w"'), {}],
    ["a workspace by its key", reads("env:/w/c"), { c: ["x"] }],
    [
      "index and lookup",
      remote('bucket = "b", key = "a"', `[${R}.outputs["y"].z, lookup(${R}.outputs, "x", ${R}.outputs.w)]`),
      { a: ["w", "x", "y"] },
    ],
    ["all outputs", remote('bucket = "b", key = "a"', `merge(${R}.outputs)`), { a: null }],
    ["an output by a variable", remote('bucket = "b", key = "a"', `${R}.outputs[var.n]`), { a: null }],
    [
      "for_each",
      remote('bucket = "b", key = each.key', `${R}["a"].outputs.x`, 'for_each = toset(["a", "b"])'),
      { a: ["x"], b: ["x"] },
    ],
    ["an unknown bucket", remote('bucket = var.bucket, key = "b"'), { b: ["x"] }],
    ["part of a key", reads("env:/${var.w}/c"), { c: ["x"] }],
    ["an unknown key", remote('bucket = "b", key = var.key'), { a: ["x"], b: ["x"], c: ["x"] }],
    ["in a module", calls("../modules/m", 'key = "b"'), { b: ["x"] }],
  ])("%s", async (_, text, expected) => {
    const before = { ...abcd, ...entries("path: c, workspace: w"), "modules/m/a.tf": reads("${var.key}") };
    const { stacks } = await linked(before, { "d/r.tf": text });
    expect(stacks.d.links.reads).toEqual(Object.entries(expected).map(([state, outputs]) => ({ state, outputs })));
  });

  test.each([
    ["http", 'address = "https://h/state/a"', 'address = "${var.base}/state/a"'],
    ["http", 'address = "https://h/state/a"', 'address = "https://h/${var.dir}/a"'],
    ["local", "", 'path = "../a/terraform.tfstate"'],
    ["local", "", 'path = "${path.module}/../a/terraform.tfstate"'],
    ["s3", 'key = "a"', 'bucket = "b", key = "a"'],
    ["s3", 'bucket = "b"\nkey = "a"\nendpoint = "https://minio"', 'bucket = "b", key = "a"'],
    ["http", 'address = "https://h/state/a"', 'address = "https://10.0.0.1/state/a"'],
    ["pg", 'conn_str = "postgres://h/db"', 'conn_str = "postgres://replica:6432/db"'],
    ["pg", 'schema_name = "a"', 'conn_str = "postgres://${var.host}/db", schema_name = "a"'],
    ["remote", 'organization = "o"\nworkspaces {\nname = "w"\n}', 'organization = "o", workspaces = { name = "w" }'],
  ])("%s {%s} is read by {%s}", async (type, own, config) => {
    const before = {
      "a/main.tf": `terraform {\n backend "${type}" {\n${own}\n}\n}\n`,
      "d/main.tf": backend("d") + remote(config).replace('"s3"', `"${type}"`),
    };
    expect(await affected(before, touch("a"))).toEqual(["a", "d"]);
  });

  test("a reader's `env_values` say which server it reads, as a stack's say where it writes", async () => {
    const servers = entries(
      ...["a", "b", "c"].map(
        (path) => `path: ${path}, env_values: {AWS_ENDPOINT_URL_S3: 'https://${path === "a" ? "x" : "y"}'}`,
      ),
    );
    const before = { ...servers, "a/main.tf": backend("k"), "b/main.tf": backend("k"), ...plainStacks("c") };
    expect((await linked(before, { "c/r.tf": reads("k") })).stacks.c.links.reads).toEqual([
      { state: "b", outputs: ["x"] },
    ]);
  });

  test("a guess gives way to a sure edge, and gets a note", async () => {
    const vague = remote('bucket = "b", key = var.key');
    const before = { ...plainStacks("a", "b"), "a/r.tf": vague, "b/r.tf": vague, ...entries("path: b, depends_on: a") };
    const { stacks, notes } = await answer(before, touch("a"));
    expect(stacks.map(({ links }) => links.reads.length)).toEqual([0, 1]);
    expect(notes.map(({ summary }) => summary)).toEqual([
      expect.stringContaining("not linked to `b`, which would make a cycle"),
      expect.stringContaining("taken to come after `a`"),
    ]);
  });

  test("the reader of a removed stack comes in", async () => {
    expect((await linked({ ...abcd, "b/r.tf": reads("a") }, { "a/main.tf": null })).stacks.b).toMatchObject({
      direct: false,
      links: { reads: [{ state: "a", outputs: ["x"] }], after: [], formerlyAfter: ["a"] },
    });
  });
});

describe("faults", () => {
  const cycle = entries("path: a, depends_on: c", input("b", "a"), "path: c, depends_on: b");

  test.each<[Files, Files, string]>([
    [{}, cycle, "planlock.yml:2: These stacks need each other in a cycle: `a` → `c` → `b` → `a`."],
    [{}, entries("path: a, depends_on: a"), "`a` → `a`"],
    [
      { "a/terragrunt.hcl": needs("b") },
      { "b/terragrunt.hcl": needs("a") },
      "`a` → `b` → `a`. Remove one of the edges, which come from Terragrunt's dependencies.",
    ],
    [
      { "a/terragrunt.hcl": needs("b"), "b/terragrunt.hcl": "", ...yml("") },
      entries("path: b, depends_on: a"),
      "`a` → `b` → `a`",
    ],
    [
      plainStacks("network"),
      entries("path: b", input("a", "netwrok")),
      "planlock.yml:3: `a` names `netwrok` in `inputs`, and there is no stack of that name. Did you mean `network`?",
    ],
    [{}, entries("path: a, depends_on: 'x/*'"), "`a` names `x/*` in `depends_on`"],
    [entries(input("b", "a")), { "a/main.tf": null }, "`b` names `a` in `inputs`, and this change removes it."],
    [entries(input("b", "a")), yml("ignore: a", `stacks: [{${input("b", "a")}}]`), "`b` names `a`"],
    [{}, entries("path: a, targets_from: {from: b, output: o}, depends_on: c", input("c", "a")), "`a` → `c` → `a`"],
    [cycle, touch("d"), "in a cycle"],
  ])("refusal %#", async (before, edits, message) => {
    expect(await refused({ ...abcd, ...before }, edits)).toEqual([expect.stringContaining(message)]);
  });

  test("a change that only takes effect after the merge is checked all the same", async () => {
    expect(await refused({ ...abcd, ...yml("") }, cycle, { prMaySet: [] })).toEqual([
      expect.stringContaining("in a cycle"),
    ]);
  });

  test.each([[{}], [{ prMaySet: [] }]])("planlock.yml can be repaired, with limits %j", async (limits) => {
    expect(await refused({ ...abcd, ...cycle }, entries(input("b", "a")), limits)).toEqual([]);
    expect(await refused({ ...abcd, ...yml("depends_on: x") }, yml(""), limits)).toEqual([]);
  });

  test("a placeholder that had no value led to no state, so its repair removes none", async () => {
    expect(
      await affected(
        { ...plainStacks("a"), ...yml("workspace: '{target}'") },
        yml("workspace: '{target}'", "targets: [p]"),
      ),
    ).toEqual(["a@p"]);
  });

  test("a cycle in the code blocks only what touches it", async () => {
    const before = { ...abcd, "a/terragrunt.hcl": needs("b"), "b/terragrunt.hcl": needs("a") };
    expect(await answer(before, touch("c"))).toMatchObject({
      stacks: [{ id: "c" }],
      notes: [{ summary: expect.stringContaining("cycle") }],
    });
    expect(await refused(before, touch("a"))).toHaveLength(1);
    expect(await affected(before, { "a/terragrunt.hcl": "" })).toEqual(["a", "b"]);
  });
});

describe("stacks that read each other's states", () => {
  const before = { ...abcd, "a/r.tf": reads("b"), "b/r.tf": reads("a") };

  test("are both listed, bound to what they read and in no order", async () => {
    const { stacks } = await linked(before, touch("a"));
    expect([stacks.a.links, stacks.b.links]).toMatchObject([
      { after: [], reads: [{ state: "b", outputs: ["x"], circular: true }] },
      { after: [], reads: [{ state: "a", outputs: ["x"], circular: true }] },
    ]);
    expect((await answer(before, touch("a"))).notes).toMatchObject([
      { summary: expect.stringContaining("`a`, `b` go round in a circle") },
    ]);
    expect((await answer(before, touch("c"))).notes).toEqual([]);
  });

  test("take their order from `depends_on`", async () => {
    const { stacks } = await linked({ ...before, ...entries("path: b, depends_on: a") }, touch("a"));
    expect([stacks.a.links.after, stacks.b.links.after]).toEqual([[], ["a"]]);
  });

  test("can be removed together", async () => {
    const { stacks } = await linked(before, { "a/r.tf": null, "a/main.tf": null, "b/r.tf": null, "b/main.tf": null });
    expect([stacks.a.links.after, stacks.b.links.after]).toEqual([[], []]);
  });
});

test("a chain of 1,000 stacks", async () => {
  const paths = Array.from({ length: 1000 }, (_, n) => `s${n}`);
  const chain = paths.slice(1).map((path, n) => input(path, `s${n}`));
  const files = Object.fromEntries(paths.map((path) => [`${path}/main.tf`, 'terraform {\n backend "s3" {}\n}\n']));
  const before = { ...files, ...entries(...chain) };
  expect((await answer(before, touch("s0"))).stacks.filter(({ links }) => links.after.length === 1)).toHaveLength(999);
});

test("a long cycle is shown by its ends", async () => {
  const paths = Array.from({ length: 20 }, (_, n) => `s${n}`);
  const ring = entries(...paths.map((path, n) => `path: ${path}, depends_on: s${(n + 1) % 20}`));
  expect(await refused(plainStacks(...paths), ring)).toEqual([
    expect.stringContaining("`s10` → 9 other stacks → `s0`."),
  ]);
});

test("components are the stacks that reach each other, upstream first, at any depth", () => {
  expect(components([0], (n) => (n < 50_000 ? [n + 1] : []))).toHaveLength(50_001);
  fc.assert(
    fc.property(fc.array(fc.array(fc.nat(6), { maxLength: 3 }), { minLength: 7, maxLength: 7 }), (edges) => {
      const found = components(edges.keys(), (n) => edges[n]!);
      const rank = (n: number) => found.findIndex((members) => members.includes(n));
      const reach = edges.map((_, start) => {
        const seen = new Set([start]);
        for (const n of seen) for (const next of edges[n]!) seen.add(next);
        return seen;
      });
      return reach.every((seen, a) =>
        reach.every((back, b) =>
          seen.has(b) ? (back.has(a) ? rank(a) === rank(b) : rank(b) < rank(a)) : rank(a) !== rank(b),
        ),
      );
    }),
  );
});
