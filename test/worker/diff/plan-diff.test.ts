import { readdirSync, readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { DIFF_LIMITS, DiffEntry, DiffHead } from "../../../src/protocol/artifacts/diff.ts";
import { align } from "../../../worker/diff/align.ts";
import { diffOf } from "../../../worker/diff/plan-diff.ts";
import { listChanges } from "../../../worker/drivers/plan/change-list.ts";
import { parsePlanJson } from "../../../worker/drivers/plan/plan-json.ts";
import { Redactor } from "../../../worker/secrets/redactor.ts";

async function diff(json: string, ...secrets: string[]) {
  const redactor = new Redactor();
  redactor.add(...secrets);
  const text = String(await diffOf(json, redactor));
  const [head, ...entries] = text.trimEnd().split("\n");
  return { text, head: DiffHead.parse(JSON.parse(head)), entries: entries.map((e) => DiffEntry.parse(JSON.parse(e))) };
}

function planOf(changes: object[], rest = {}): string {
  const resource_changes = changes.map(({ address, type, ...change }, index) => ({
    address: address ?? `thing.n${index}`,
    type,
    change: { actions: ["update"], ...change },
  }));
  return JSON.stringify({ format_version: "1.2", planned_values: {}, resource_changes, ...rest });
}

function sensitiveVariable(value: unknown) {
  return { variables: { s: { value } }, configuration: { root_module: { variables: { s: { sensitive: true } } } } };
}

/** Each attribute as `path: before -> after`, or as its path and lines. */
function rows({ attributes }: DiffEntry): string[] {
  return attributes.flatMap(({ path, before, after, lines, forcesReplacement, change }) =>
    lines
      ? [`${path}:`, ...lines.map((line) => line.join(""))]
      : `${path}: ${change === "none" ? "" : `${before ?? "∅"} -> `}${after ?? "∅"}${forcesReplacement ? " !" : ""}`,
  );
}

async function rowsOf(change: object, rest = {}, ...secrets: string[]): Promise<string[]> {
  return rows((await diff(planOf([change], rest), ...secrets)).entries[0]);
}

describe.each(["tofu", "terraform"])("the real plans of %s", (binary) => {
  const sample = (name: string) => readFileSync(`test/fixtures/plans/${binary}/${name}`, "utf8");

  test("list what the comment lists, in its order, and show no canary", async () => {
    const names = readdirSync(`test/fixtures/plans/${binary}`);
    expect(names.length).toBeGreaterThan(25);
    for (const name of names) {
      const { entries, text } = await diff(sample(name));
      const { listed } = listChanges(parsePlanJson(sample(name)), new Redactor());
      const actions = entries.map(({ action }) => action).filter((action) => action !== "read");
      expect([name, actions]).toEqual([name, listed.map(({ action }) => action)]);
      expect([name, text.includes("CANARY")]).toEqual([name, false]);
    }
  });

  test("hide the echo of a sensitive input in `output` and in an output that is not sensitive", async () => {
    expect((await diff(sample("sensitive.json"))).entries.map(rows)).toEqual([
      [
        expect.stringMatching(/^id: "[\w-]{36}"$/),
        "input: (sensitive) -> (sensitive)",
        "output: (sensitive) -> (known after apply)",
      ],
      ["value: (sensitive) -> (known after apply)"],
    ]);
    expect((await diff(sample("nonsensitive-key.json"))).entries[0].address).toBe('terraform_data.a["[redacted]"]');
  });

  test("say what forces a replacement, and what is moved, imported, forgotten or read", async () => {
    const first = async (name: string) => (await diff(sample(`${name}.json`))).entries[0];
    const replaced = await first("replace");
    expect(replaced.remarks).toEqual(["forced by `triggers_replace`"]);
    expect(rows(replaced).filter((row) => row.endsWith("!"))).toEqual([expect.stringMatching(/^triggers_replace/)]);
    expect(await first("move-only")).toMatchObject({ action: "move", remarks: [expect.stringMatching(/^moved from/)] });
    for (const name of ["import-only", "forget"]) {
      expect(new Set((await first(name)).attributes.map(({ change }) => change))).toEqual(new Set(["none"]));
    }
    expect((await diff(sample("read.json"))).entries.at(-1).action).toBe("read");
  });
});

describe("a sensitive value that is not marked", () => {
  const secret = 'hunter2 "quoted" <&>';

  test.each([
    ["whole", secret, "x: ∅ -> (sensitive)"],
    ["inside a text", `user:${secret}@db`, 'x: ∅ -> "user:[redacted]@db"'],
    ["URL-encoded", `?p=${encodeURIComponent(secret)}&a`, 'x: ∅ -> "?p=[redacted]&a"'],
    ["in base64", `b ${btoa(secret)}`, 'x: ∅ -> "b [redacted]"'],
    ["as a key", { [secret]: 1 }, 'x["[redacted]"]: ∅ -> 1'],
    ["deep in a list", [{ a: [secret] }], "x[0].a[0]: ∅ -> (sensitive)"],
    ["in JSON", JSON.stringify({ [secret]: [secret] }), 'x:|+{|+  "[redacted]": [|+    "[redacted]"|+  ]|+}'],
    ["in JSON in JSON", JSON.stringify([JSON.stringify([secret])]), 'x:|+[|+  "[\\"[redacted]\\"]"|+]'],
    ["in a script", `a\nPASS=${secret}\nb`, "x:|+a|+PASS=[redacted]|+b"],
  ])("is hidden %s, wherever the plan marks it", async (_, x, shown) => {
    const echo = { actions: ["create"], after: { x } };
    const state = { values: { root_module: { child_modules: [{ resources: [] }] } } };
    state.values.root_module.child_modules[0].resources.push({
      values: { a: [{ b: secret }] },
      sensitive_values: { a: [{ b: true }] },
    });
    const marks = [
      sensitiveVariable({ nested: [secret] }),
      { prior_state: state },
      { output_changes: { o: { actions: ["no-op"], before: secret, after: secret, after_sensitive: true } } },
      { resource_drift: [{ change: { before: { a: secret }, before_sensitive: { a: true } } }] },
    ];
    for (const rest of marks) expect((await rowsOf(echo, rest)).join("|")).toBe(shown);
    expect((await rowsOf(echo, {}, secret)).join("|")).toBe(shown);
    expect((await rowsOf(echo)).join("|")).not.toBe(shown);
  });

  test("that is short is hidden where it is a whole value or key, and not inside others", async () => {
    const after = { a: "abc", b: "abcd", c: { abc: 12 }, d: 120, e: '{"pin":12,"s":"abc"}', f: true, g: "" };
    expect(await rowsOf({ after }, sensitiveVariable([12, true, ""]), "abc")).toEqual([
      "a: ∅ -> (sensitive)",
      'b: ∅ -> "abcd"',
      'c["[redacted]"]: ∅ -> (sensitive)',
      "d: ∅ -> 120",
      "e:",
      "+{",
      '+  "pin": (sensitive)',
      '+  "s": (sensitive)',
      "+}",
      "f: ∅ -> true",
      'g: ∅ -> ""',
    ]);
  });

  test("that is a collection is hidden with its keys, and a flag where `terraform_data` copies it", async () => {
    const map = { "a private key name": true };
    expect(await rowsOf({ after: { x: map, y: JSON.stringify(map) } }, sensitiveVariable(map))).toEqual([
      "x: ∅ -> (sensitive)",
      "y: ∅ -> (sensitive)",
    ]);
    const before = { input: { on: true }, output: { on: true } };
    expect(await rowsOf({ type: "terraform_data", before, before_sensitive: { input: { on: true } } })).toEqual([
      "input.on: (sensitive) -> ∅",
      "output.on: (sensitive) -> ∅",
    ]);
  });

  test("is hidden when only its successor is marked, and an attribute of its name keeps that name", async () => {
    const [before, after] = [{ password: "old-one", copy: "is old-one" }, { password: "password" }];
    expect(await rowsOf({ before, after, after_sensitive: { password: true } })).toEqual([
      'copy: "is [redacted]" -> ∅',
      "password: (sensitive) -> (sensitive)",
    ]);
  });

  test.each([
    ["whole", (key) => key, ["x: (sensitive) -> (sensitive)"]],
    ["inside a text", (key) => `pg://app:${key}@db`, ['x: "pg://app:[redacted]@db" -> "pg://app:[redacted]@db"']],
    [
      "in a list",
      (key, size) => [{ size }, `k=${key}`],
      ['x[0].size: "small" -> "large"', 'x[1]: "k=[redacted]" -> "k=[redacted]"'],
    ],
    [
      "in JSON",
      (key, size) => JSON.stringify({ key, size }),
      [
        "x:",
        " {",
        '-  "key": "[redacted]"',
        '-  "size": "small"',
        '+  "key": "[redacted]"',
        '+  "size": "large"',
        " }",
      ],
    ],
    [
      "in a script",
      (key, size) => `KEY=${key}\nSIZE=${size}`,
      ["x:", "-KEY=[redacted]", "-SIZE=small", "+KEY=[redacted]", "+SIZE=large"],
    ],
  ])("is hidden %s after it has been changed for another, and so are its copies", async (_, wrap, shown) => {
    const [old, fresh] = ["former-password", "present-password"];
    const change = { before: { x: wrap(old, "small"), y: `copy ${old}` }, after: { x: wrap(fresh, "large") } };
    const expected = [...shown, 'y: "copy [redacted]" -> ∅'];
    expect(await rowsOf(change, {}, fresh)).toEqual(expected);
    expect(await rowsOf(change, sensitiveVariable(fresh))).toEqual(expected);
  });

  test("hides no old value where it is only added, or stays", async () => {
    const before = { env: [{ name: "SIZE", value: "small" }], text: "a=first\nb=second", url: "pg://hunter22@east" };
    const after = {
      env: [{ name: "KEY", value: "hunter22" }, ...before.env],
      text: "a=first\nkey=hunter22\nb=second",
      url: "pg://hunter22@west",
    };
    expect(await rowsOf({ before, after }, {}, "hunter22")).toEqual([
      'env[0].name: ∅ -> "KEY"',
      "env[0].value: ∅ -> (sensitive)",
      "text:",
      " a=first",
      "+key=[redacted]",
      " b=second",
      'url: "pg://[redacted]@east" -> "pg://[redacted]@west"',
    ]);
  });

  test("still shows its line as changed, in a text and in JSON with a hidden number", async () => {
    const side = (pin: number) => ({ json: `{"a":1,"pin":${pin}}`, text: `a\npin ${pin}` });
    expect(await rowsOf({ before: side(123456), after: side(654321) }, sensitiveVariable([123456, 654321]))).toEqual([
      "json:",
      " {",
      '   "a": 1',
      '-  "pin": "[redacted]"',
      '+  "pin": "[redacted]"',
      " }",
      "text:",
      " a",
      "-pin [redacted]",
      "+pin [redacted]",
    ]);
  });

  test("is nowhere in the diff of any nesting of it", async () => {
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom("CANARY-1", "x CANARY-1\ny", "plain", 1, null),
        fc.array(tie("value"), { maxLength: 3 }),
        fc.dictionary(fc.constantFrom("a", "CANARY-1", "constructor", "k CANARY-1"), tie("value")),
        fc.array(fc.constantFrom("CANARY-1", { "CANARY-1": 1 })).map((list) => JSON.stringify(list)),
      ),
    }));
    const property = fc.asyncProperty(value, value, fc.boolean(), async (a, b, unknown) => {
      const change = { before: { x: a }, after: { x: b }, after_unknown: { x: unknown } };
      expect((await diff(planOf([change], sensitiveVariable("CANARY-1")))).text).not.toContain("CANARY");
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

describe("a diff", () => {
  test("keeps every digit of a number, and tells a string from what it spells", async () => {
    const plan = planOf([{ before: { n: 1, s: 1 }, after: { n: 2, s: "(sensitive)\u202e" } }]);
    const exact = plan.replace('"n":1', '"n":9007199254740992').replace('"n":2', '"n":9007199254740993');
    expect(rows((await diff(exact)).entries[0])).toEqual([
      "n: 9007199254740992 -> 9007199254740993",
      's: 1 -> "(sensitive)\\u202e"',
    ]);
  });

  test("shows an inserted item alone, unknown members, and the path that forces a replacement", async () => {
    const before = { rules: [{ port: 1 }, { port: 2 }], disk: [{ name: "d", size: 1, type: "a" }], same: 1, l: [] };
    const after = {
      rules: [{ port: 0 }, ...before.rules],
      disk: [{ name: "d", size: 2, type: "b" }],
      same: 1,
      l: [null],
    };
    const change = { before, after, after_unknown: { rules: [{ arn: true }] }, replace_paths: [["disk", 0, "type"]] };
    expect(await rowsOf(change)).toEqual([
      'disk[0].name: "d"',
      "disk[0].size: 1 -> 2",
      'disk[0].type: "a" -> "b" !',
      "l[0]: ∅ -> null",
      "rules[0].arn: ∅ -> (known after apply)",
      "rules[0].port: ∅ -> 0",
    ]);
  });

  test("compares JSON by its contents, and folds the unchanged lines of a long text", async () => {
    const text = (middle: string) => `${"a\n".repeat(50)}${middle}${"\nb".repeat(50)}`;
    const before = { p: '{"b":["x"],"a":1}', q: '{"a":1,"b":2}', t: text("old") };
    const after = { p: '{"a":1,"b":["x","*"]}', q: '{ "b":2, "a":1 }', t: text("new") };
    const [{ attributes }] = (await diff(planOf([{ before, after }]))).entries;
    expect(attributes[0].lines.filter(([mark]) => mark !== " ")).toEqual([["+", '    "*"']]);
    expect(attributes[1].note).toBe("JSON; only its spacing or key order changes");
    expect(attributes[2].lines.map((line) => line.join("")).join("|")).toBe(
      "…46 unchanged lines| a| a| a| a|-old|+new| b| b| b| b|…46 unchanged lines",
    );
  });

  test("says what each limit cut, and leaves no start of a secret at a cut", async () => {
    const long = `${"x".repeat(DIFF_LIMITS.characters - 12)}CANARY-that-is-cut`;
    const many = Object.fromEntries(Array.from({ length: 14_000 }, (_, index) => [`k${index}`, 1]));
    const cut = await diff(planOf([{ after: { long } }, { after: many }, { after: { a: 1 } }]), "CANARY-that-is-cut");
    expect(cut.text).not.toContain("CANARY");
    expect(cut.entries.map((entry) => entry.cut ?? entry.attributes[0].cut)).toEqual([true, "entry", undefined]);
    expect(cut.head).toMatchObject({ partial: 2, bare: 0, withheld: false });

    const secrets = Array.from({ length: 33 }, (_, index) => String(index).padEnd(DIFF_LIMITS.characters, "x"));
    const withheld = await diff(planOf([{ address: 'a.b["key"]', after: { a: 1 } }], sensitiveVariable(secrets)));
    expect(withheld.head).toMatchObject({ bare: 1, withheld: true });
    expect(withheld.entries).toMatchObject([{ address: "a.b[…]", attributes: [], cut: "plan" }]);
  });
});

test("an alignment covers both sequences in order, and pairs only equal items", () => {
  const sequence = fc.array(fc.constantFrom("a", "b", "c"));
  const property = fc.property(sequence, sequence, (before, after) => {
    const hunks = align(before, after);
    expect(hunks.flatMap((hunk) => hunk.before)).toEqual([...before.keys()]);
    expect(hunks.flatMap((hunk) => hunk.after)).toEqual([...after.keys()]);
    expect(hunks.filter((each) => each.same && before[each.before] !== after[each.after])).toEqual([]);
  });
  fc.assert(property, { seed: 1 });
});
