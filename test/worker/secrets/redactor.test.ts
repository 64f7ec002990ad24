import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Outcome } from "../../../src/domain/runs/outcome.ts";
import { code, shorten } from "../../../src/domain/text/text.ts";
import { MAX_LOG_BYTES } from "../../../src/protocol/artifacts/capped-log.ts";
import { RunLog } from "../../../worker/run-log.ts";
import { Finder } from "../../../worker/secrets/finder.ts";
import { redactOutcome } from "../../../worker/secrets/redact-outcome.ts";
import { REDACTED, Redactor } from "../../../worker/secrets/redactor.ts";
import { scratch } from "../support/bench.ts";

const SECRET = "canary/K7+bPx=Rfi?CY>>>KEY";
const SEEDED = { seed: 4, numRuns: 100 };

function hiding(...values: string[]): Redactor {
  const redactor = new Redactor();
  redactor.add(...values);
  return redactor;
}

const base64 = (text: string) => Buffer.from(text).toString("base64");
const quoted = (text: string) => JSON.stringify(text).slice(1, -1);
const units = (text: string, pattern: RegExp) =>
  text.replace(pattern, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
const wrap = (text: string, width: number) => text.match(new RegExp(`[^]{1,${width}}`, "g")) ?? [];
const left = (text: string) => text.replaceAll(REDACTED, "").replace(/\s/g, "");

const ENCODINGS: Record<string, (text: string) => string> = {
  plain: (text) => text,
  base64,
  base64url: (text) => Buffer.from(text).toString("base64url"),
  "URL-encoded base64": (text) => encodeURIComponent(base64(text)),
  URL: encodeURIComponent,
  "URL in lower case": (text) => encodeURIComponent(text).replace(/%../g, (escape) => escape.toLowerCase()),
  form: (text) => new URLSearchParams({ v: text }).toString().slice(2),
  JSON: quoted,
  "JSON in ASCII": (text) => units(quoted(text), /[<>&\x7f-\uffff]/g).replaceAll("/", "\\/"),
  "JSON twice": (text) => quoted(quoted(text)),
  HCL: (text) => quoted(text).replace(/([$%])\{/g, "$1$1{"),
};
const pieces = fc.constantFrom(...'a Z 7 n % %41 \\ \\n " / + & < ${ %{ é 😀 ? ~'.split(" "), " ", "\n", "\t");
const secrets = fc.array(pieces, { minLength: 4, maxLength: 30 }).map((parts) => `Q${parts.join("")}xyz`);

describe("a secret", () => {
  test.each(Object.entries(ENCODINGS))("is hidden as %s, also when wrapped", (_, encode) => {
    const prefixes = fc.constantFrom("", "  ", "│ ", "\x1b[31m│\x1b[0m ", 'a.b["c"] (local-exec): ', "  12: ");
    const hidden = fc.property(secrets, prefixes, fc.integer({ min: 3, max: 80 }), (secret, prefix, width) => {
      const redactor = hiding(secret);
      expect(left(redactor.redact(`(${encode(secret)})`))).toBe("()");
      const lines = wrap(encode(secret), width).flatMap((line) => line.split("\n"));
      const text = lines.map((line) => prefix + line).join("\n");
      const rest = redactor.redact(text).split("\n");
      expect(rest.length).toBe(lines.length);
      expect(rest.map((line) => left(line).replace(left(prefix), "")).join("")).toBe("");
    });
    fc.assert(hidden, SEEDED);
  });

  test("is hidden inside longer base64, at every alignment", () => {
    const hidden = fc.property(secrets, fc.string(), fc.string(), fc.boolean(), (secret, head, tail, urlSafe) => {
      const text = Buffer.from(head + secret + tail).toString(urlSafe ? "base64url" : "base64");
      const [before = "", after = ""] = hiding(secret).redact(text).split(REDACTED);
      expect(before.length).toBeLessThanOrEqual(Math.ceil((head.length * 4) / 3));
      expect(after.replaceAll("=", "").length).toBeLessThanOrEqual(Math.ceil((tail.length * 4) / 3) + 1);
    });
    fc.assert(hidden, SEEDED);
  });

  test("is hidden after a character that would start an escape", () => {
    expect(hiding("41-canary", "next-canary").redact("%41-canary \\next-canary")).toBe("%[redacted] \\[redacted]");
  });

  test("is hidden line by line, but for lines that say nothing", () => {
    const redactor = hiding("-----BEGIN KEY-----\r\nfirst-canary\r\n}\r\nsecond-canary\r\n-----END KEY-----\r\n");
    expect(redactor.redact("second-canary, } -----BEGIN KEY-----")).toBe("[redacted], } -----BEGIN KEY-----");
  });

  test("is hidden when only its password or its key is printed", () => {
    const key = JSON.stringify({ project: "acme-production", private_key: "first-canary\nsecond-canary\n" });
    const redactor = hiding(key, "postgres://app:can%40ry-pw@db.example.com/app");
    expect(redactor.redact("acme-production: second-canary; can@ry-pw at db.example.com")).toBe(
      "acme-production: [redacted]; [redacted] at db.example.com",
    );
  });

  test("is hidden when it overlaps another, is cut short or is made printable", () => {
    expect(hiding("abcdef", "defghi", "cdef").redact("1abcdefghi2")).toBe("1[redacted]2");
    expect(hiding(SECRET).redact(shorten(`bad ${SECRET}`, 20))).toBe("bad [redacted]…");
    expect(hiding("one\ttwo\x01 three").redact(code("one\ttwo\x01 three"))).toBe("`[redacted]`");
  });

  test("is not looked for under four characters", () => {
    expect(hiding("", " \n ", "1", "yes", "1234").redact("1 yes 1234")).toBe("1 yes [redacted]");
  });

  test("changes no other text", () => {
    const redactor = hiding(SECRET);
    const texts = fc.oneof(fc.string({ unit: "binary" }), secrets);
    fc.assert(
      fc.property(texts, (text) => redactor.redact(text) === text),
      SEEDED,
    );
  });

  test("is hidden in what OpenTofu really prints", async () => {
    const secret = `${SECRET} "quoted" \${x} ${"canary words ".repeat(9)}é\ncanary-second-line`;
    const cwd = await scratch();
    const forms = ["var.v", "jsonencode(var.v)", "urlencode(var.v)", 'base64encode("a${var.v}")'];
    const outputs = forms.map((form, index) => `output "o${index}" {\n value = tonumber(${form})\n}\n`);
    const check =
      'output "p" {\n value = 1\n precondition {\n condition = var.v == ""\n error_message = "No ${var.v}."\n}\n}';
    await writeFile(join(cwd, "main.tf"), `variable "v" {}\n${outputs.join("")}${check}\n`);
    const { all } = await execa("tofu", ["plan"], { cwd, env: { TF_VAR_v: secret }, all: true, reject: false });
    const traces = /canary|bPx|quoted|[A-Za-z\d+/]{40}/;
    expect(all.match(/Error: /g)).toHaveLength(5);
    expect(all).toMatch(traces);
    expect(hiding(secret).redact(all)).not.toMatch(traces);
  });
});

test("a secret is hidden in each letter case that OpenTofu can give it, also when that is then encoded", async () => {
  const values = ["Canary-K7 bPx", "İstanbulı ΟΔΟΣ ς", "Straße ẞ ſ \u212A ǅ ÿµ", "𐐀𐐨 Ünï E\u0301e\u0301"];
  const encoded = ["x", "urlencode(x)", "base64encode(x)", "upper(base64encode(x))"].join();
  const input = `jsonencode([for v in ${JSON.stringify(values)} : flatten([for x in [lower(v), upper(v)] : [${encoded}]])])`;
  const titles = `jsonencode([for v in ${JSON.stringify(values)} : [title(v), lower(upper(v)), upper(lower(v))]])`;
  for (const expression of [input, titles]) {
    const { stdout } = await execa("tofu", ["console"], { cwd: await scratch(), input: expression });
    for (const [index, texts] of JSON.parse(JSON.parse(stdout)).entries()) {
      const redactor = hiding(values[index]);
      expect(texts.map((text) => redactor.redact(`É(${text})İ`))).toEqual(texts.map(() => `É(${REDACTED})İ`));
    }
  }
  expect(hiding("ᾳδω-key").redact("ᾼΔΩ-KEY")).toBe(REDACTED);
  expect(hiding("CanarySecret").safeLength("key = CANARYSEC")).toBe("key = ".length);
});

test("the finder covers what a plain search does", () => {
  const words = fc.string({ unit: fc.constantFrom("a", "b", "c"), minLength: 1, maxLength: 5 });
  const agrees = fc.property(fc.array(words), fc.array(words), (wanted, parts) => {
    const text = parts.join("");
    const [found, expected] = [new Uint8Array(text.length), new Uint8Array(text.length)];
    for (const [start, end] of new Finder(wanted).find(text)) found.fill(1, start, end);
    for (let at = 0; at < text.length; at += 1) {
      for (const word of wanted) if (text.startsWith(word, at)) expected.fill(1, at, at + word.length);
    }
    expect(found).toEqual(expected);
  });
  fc.assert(agrees, { ...SEEDED, numRuns: 500 });
});

test.each([
  ...["p", "o", "u", "s"].map((kind) => `gh${kind}_${"aB3".repeat(12)}`),
  `ghr_${"aB3d".repeat(19)}`,
  `github_pat_${"1A".repeat(11)}_${"b".repeat(59)}`,
  `ghs_12345_eyJ${"a".repeat(33)}.eyJ${"b-_".repeat(120)}.${"c-".repeat(43)}`,
  `v1.${"0f".repeat(20)}`,
])("a GitHub token is hidden without being known (%#)", (token) => {
  expect(new Redactor().redact(`https://x:${token}@host`)).toBe("https://x:[redacted]@host");
  expect(left(new Redactor().redact(`${wrap(token, 17).join("\n│ ")} was refused`))).toBe("wasrefused");
});

// A method that is not linear would not finish these before the test's time limit.
test.each(["a", "\\", "%4", " ", "\n", "ghs_1_", "a…", "İß", "x: ", "\x1b["])("a megabyte of %j is read", (unit) => {
  const text = unit.repeat(2 ** 20 / unit.length);
  const redactor = hiding(`${"a".repeat(20_000)}b`);
  expect(redactor.redact(`${text};${"a".repeat(20_000)}b`).endsWith(`;${REDACTED}`)).toBe(true);
});

describe("an outcome", () => {
  const digest = "abcdef0123456789".repeat(4);
  const redactor = hiding(SECRET, digest.slice(0, 8), "create", "tofu", "failed");
  const problem = { summary: `a ${SECRET}`, remedy: base64(SECRET), file: `a/${SECRET}`, line: 1 };

  test.each<Outcome>([
    { kind: "failed", problems: [problem] },
    { kind: "apply-failed", problems: [problem], erroredState: true },
    { kind: "retry", problem },
    { kind: "plan-unusable", problem },
    { kind: "apply-unknown", problem, erroredState: false },
  ])("of the kind $kind", (outcome) => {
    const clean = { summary: "a [redacted]", remedy: REDACTED };
    const expected = "problem" in outcome ? { problem: clean } : { problems: [clean] };
    expect(redactOutcome(redactor, outcome)).toEqual({ ...outcome, ...expected });
  });

  test("keeps what binds a plan or a discovery", () => {
    const counts = { add: 1, change: 0, destroy: 0, forget: 0, imports: 0, moves: 0, outputs: 0, invocations: 0 };
    const binding = { policy: null, fingerprint: digest, bundleDigest: digest, binaryVersion: "tofu 1.11.5" };
    const planned = (text: string) =>
      Outcome.parse({
        kind: "planned",
        summary: {
          hasChanges: true,
          counts,
          unknownActions: [text],
          mocked: [text],
          outputs: { present: [text], changed: [text], sensitive: [text], known: { [text]: digest } },
          ...binding,
        },
        values: {},
        changes: {
          listed: [
            { address: `a.b["${text}"]`, action: "create", attributes: [text], forcedBy: [text], remarks: [text] },
          ],
          omitted: 0,
        },
      });
    expect(redactOutcome(redactor, planned(SECRET))).toEqual(planned(REDACTED));
    const discovery = { stacks: [], known: ["tofu", digest], notes: [] };
    expect(redactOutcome(redactor, structuredClone({ kind: "discovered", discovery }))).toEqual({
      kind: "discovered",
      discovery,
    });
  });

  test("loses each output that holds a secret", () => {
    const secret = 'a"b\\c\nd';
    const values = {
      id: "vpc-1",
      deep: { a: [`x${secret}`] },
      key: { [secret]: 1 },
      json: JSON.stringify(secret),
      pin: 987654,
      [secret]: 1,
    };
    const outputs = Object.fromEntries(
      Object.entries(values).map(([name, value]) => [name, { type: "dynamic", value }]),
    );
    expect(redactOutcome(hiding(secret, "987654"), Outcome.parse({ kind: "applied", outputs }))).toEqual({
      kind: "applied",
      outputs: { id: { type: "dynamic", value: "vpc-1" } },
    });
  });
});

describe("a run log", () => {
  const noon = new Date("2026-01-01T12:00:00Z");

  test("hides a secret that spans writes or is added later, and keeps its layout", () => {
    const redactor = new Redactor();
    const log = new RunLog(redactor);
    expect(log.contents().length).toBe(0);
    log.write(`a\t\x07\r\n\nkey ${SECRET.slice(0, 9)}`, noon);
    log.write(`${SECRET.slice(9)} end`, noon);
    redactor.add(SECRET);
    const expected = "12:00:00  a    \\u0007\n\n          key [redacted]\n12:00:00  [redacted] end\n";
    expect([log.contents().toString(), log.contents().toString()]).toEqual([expected, expected]);
  });

  test.each([
    ["many writes", (text: string) => wrap(text, 997)],
    ["one line", (text: string) => [text]],
  ])("keeps no piece of a secret at a batch's edge or at its cap, in %s", (_, split) => {
    const secret = "SECRET".repeat(10) + "Z";
    const log = new RunLog(hiding(secret));
    for (const text of split(`${secret}${"-".repeat(240)}`.repeat(19_000))) log.write(text, noon);
    const contents = log.contents().toString();
    expect(contents.length).toBeLessThanOrEqual(MAX_LOG_BYTES);
    expect(contents).toContain("bytes left out");
    expect(contents.search(/[A-Z]/)).toBe(-1);
  });

  test("loses and repeats no line between batches", () => {
    const log = new RunLog();
    const lines = Array.from({ length: 3000 }, (_, index) => String(index).padEnd(1000, "-"));
    for (const line of lines) log.write(line, noon);
    expect(log.contents().toString() === lines.map((line) => `12:00:00  ${line}\n`).join("")).toBe(true);
  });
});

test("hides the fields of a secret that are named like credentials, and no ordinary word beside them", () => {
  const names = [
    "passwd",
    "pw",
    "db_pass",
    "passphrase",
    "SecretString",
    "connectionString",
    "key_pem",
    "password_admin",
  ];
  const ordinary = {
    type: "service_account",
    region: "eu-central-1",
    username: "postgres",
    token_uri: "https://oauth2.example.com/token",
    key_name: "deployer",
    password_policy: "standard",
    bypass: "AzureServices",
  };
  const redactor = new Redactor();
  redactor.add(
    JSON.stringify({
      ...ordinary,
      ...Object.fromEntries(names.map((name, index) => [name, `named-${index}-canary`])),
      nested: JSON.stringify({ pwd: "in-json-canary", url: "postgres://app:in-url-canary@db/orders" }),
      tokens: ["in-list-canary"],
      passwords: { admin: "in-map-canary", region: "us-east-1" },
    }),
    "Server=database;User Id=reporting;Password=in-pairs-canary;",
    '{ zone = "europe-west1", pw = "in-hcl-canary" }',
  );
  const inner = ["json", "url", "list", "map", "pairs", "hcl"].map((place) => `in-${place}-canary`);
  const parts = [...names.map((_, index) => `named-${index}-canary`), ...inner];
  expect(parts.filter((part) => redactor.redact(part) !== "[redacted]")).toEqual([]);
  const words = [...Object.values(ordinary), "us-east-1", "database", "reporting", "europe-west1"].join(" ");
  expect(redactor.redact(words)).toBe(words);
});
