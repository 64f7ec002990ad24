/// <reference types="node" />
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { parseYaml } from "../../src/config/yaml/yaml.ts";

const schema = z.strictObject({
  name: z.string().optional(),
  data: z.json().optional(),
  items: z.array(z.strictObject({ path: z.string(), max_size: z.int().optional() })).default([]),
});
const parse = (text: string | Buffer) => parseYaml(text, "a.yml", schema);
const problems = (text: string | Buffer) => {
  const result = parse(text);
  return result.ok ? [] : result.problems;
};

describe("files as they are saved", () => {
  const text = "name: café\nitems:\n  - path: a\n";
  test.each([
    ["a BOM", Buffer.from(`\uFEFF${text}`)],
    ["CRLF", Buffer.from(text.replaceAll("\n", "\r\n"))],
    ["CR", Buffer.from(text.replaceAll("\n", "\r"))],
    ["UTF-16", Buffer.from(`\uFEFF${text}`, "utf16le")],
    ["big-endian UTF-16", Buffer.from(`\uFEFF${text}`, "utf16le").swap16()],
    ["a Latin-1 comment", Buffer.concat([Buffer.from("# é\n", "latin1"), Buffer.from(text)])],
  ])("%s", (_, bytes) => {
    expect(parse(bytes)).toEqual({ ok: true, value: { name: "café", items: [{ path: "a" }] } });
  });

  test("UTF-16 without a byte order mark is refused with the remedy", () => {
    expect(problems(Buffer.from(text, "utf16le"))).toMatchObject([{ remedy: "Save the file as UTF-8.", line: 1 }]);
  });

  test.each(["", "# nothing\n", "---\n"])("an empty file: %j", (text) => {
    expect(parse(text)).toEqual({ ok: true, value: { items: [] } });
  });

  test("anchors and merge keys", () => {
    expect(parse("x-base: &base {max_size: 3, path: z}\nitems:\n  - <<: *base\n    path: a\n")).toEqual({
      ok: true,
      value: { items: [{ path: "a", max_size: 3 }] },
    });
  });

  test("numbers that would lose digits stay text", () => {
    expect(parse("data: [1.10, 012345678901, 12345678901234567890, 1.5, 7]")).toMatchObject({
      value: { data: ["1.10", "012345678901", "12345678901234567890", 1.5, 7] },
    });
  });
});

describe("problems", () => {
  test("all come at once, each with its line", () => {
    expect(problems("nmae: x\nitems:\n  - path: a\n    maxSize: 1\n  - max_size: big\n")).toMatchObject([
      { file: "a.yml", line: 1, summary: "`nmae` is not a known key.", remedy: "Did you mean `name`?" },
      { line: 4, summary: "`items[0].maxSize` is not a known key.", remedy: "Did you mean `max_size`?" },
      { line: 5, summary: "`items[1].path` is missing." },
      { line: 5, summary: "`items[1].max_size` is not valid." },
    ]);
  });

  test("a merged key is reported where it is written", () => {
    expect(problems("x-base: &base\n  max_size: big\nitems:\n  - {<<: *base, path: a}\n")).toMatchObject([{ line: 2 }]);
  });

  test.each([
    ["name: a\nname: b\n", 2, "set twice"],
    ["items:\n\t- path: a\n", 2, "Tabs"],
    ["name: a\n---\nname: b\n", 2, "more than one"],
    ["name: a\ndata: [*.md]\n", 2, "alias"],
    ["data: &self [*self]\n", 1, "alias"],
    ["name: a\ndata: {<<: 1}\n", 2, "merge key"],
    ["name: a\ndata:\u00A01\n", 2, "no-break space"],
    ["- a\n", 1, "The file is not valid"],
    [Buffer.from("name: café\n", "latin1"), 1, "UTF-8"],
  ])("%j", (text, line, summary) => {
    expect(problems(text)[0]).toMatchObject({ line, summary: expect.stringContaining(summary) });
  });

  test.each(["name: [CANARY]", 'name: "\\CANARY"', "name: !CANARY x", "name: |CANARY\n", "name: *CANARY"])(
    "never quote a value: %j",
    (text) => {
      expect(problems(text)).not.toEqual([]);
      expect(JSON.stringify(problems(text))).not.toContain("CANARY");
    },
  );

  test("size, alias expansion and depth are limited", () => {
    const levels = Array.from({ length: 30 }, (_, n) => `x-${n + 1}: &a${n + 1} [*a${n}, *a${n}]\n`);
    expect(problems(`x-0: &a0 [1]\n${levels.join("")}`)[0]?.summary).toContain("expands to more than");
    expect(problems("#".repeat(600_000))[0]?.summary).toContain("larger than");
    expect(problems(`data: ${"[".repeat(100)}${"]".repeat(100)}`)[0]?.summary).toContain("nested");
    expect(problems(`data: ${"[".repeat(20_000)}${"]".repeat(20_000)}`)).not.toEqual([]);
  });
});
