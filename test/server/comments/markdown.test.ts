import fc from "fast-check";
import MarkdownIt from "markdown-it";
import { expect, test } from "vitest";
import { prose } from "../../../src/domain/text/markdown.ts";
import { code } from "../../../src/domain/text/text.ts";
import { blockerList } from "../../../src/server/comments/blockers.ts";
import { changeBlock } from "../../../src/server/comments/changes.ts";
import { boundedTable } from "../../../src/server/comments/table.ts";

const markdown = new MarkdownIt({ html: true, linkify: true });
const PIECES = [
  "`",
  "``",
  "```",
  "|",
  "\\",
  " ",
  "a",
  "*",
  "_",
  "~~",
  "<b>",
  "<!--",
  "&amp;",
  "@team",
  "[x](y)",
  "![x](y)",
  "\n",
  "\r",
  "# ",
  "- ",
  "1. ",
  "> ",
  "http://x.io",
  "\u202E",
  "\u001B",
];
const hostile = fc.string({ unit: fc.constantFrom(...PIECES), minLength: 1, maxLength: 8 });
const holds = (check) => fc.assert(fc.property(hostile, check), { seed: 7, numRuns: 2000 });

function tagsOf(text) {
  return [...markdown.render(text).matchAll(/<([a-z!][\w-]*)/g)].map(([, tag]) => tag).filter((tag) => tag !== "code");
}

test("a message renders as one line of text and code, and mentions nobody", () => {
  holds((text) => {
    const list = blockerList([{ code: "x", summary: text, remedy: `See ${code(text)}.`, stackId: text }], 1000);
    expect(tagsOf(list)).toEqual(["ul", "li", "strong"]);
    expect(markdown.render(list).replace(/<code>.*?<\/code>/g, "")).not.toMatch(/@\w/);
  });
});

test("a name in a message comes out as it went in", () => {
  holds((text) => {
    fc.pre(!/[\p{Cc}\u202E]|^ +$/u.test(text));
    const [, span] = markdown.parseInline(prose(`The ${code(text)} stack.`), {})[0].children;
    expect([span.type, span.content]).toEqual(["code_inline", text]);
  });
});

test("no name adds or removes a table's cells", () => {
  const plain = tagsOf(boundedTable([{ id: "a", counts: null, status: "fine" }], 1000));
  holds((text) => {
    const table = boundedTable([{ id: text, counts: null, status: `by ${code(text)} indeed` }], 1000);
    expect(tagsOf(table)).toEqual(plain);
    expect(markdown.render(table)).toContain(" indeed</td>");
  });
});

test("no address leaves its code block", () => {
  holds((text) => {
    const change = { address: text, action: "create", attributes: [text], forcedBy: [], remarks: [text] };
    expect(tagsOf(`${changeBlock({ listed: [change], omitted: 0 }, 1000)}\n\nAfter.`)).toEqual(["pre", "p"]);
  });
});

test("a reference to another pull request stays a link", () => {
  expect(prose("#12 holds it, as does #3.")).toBe("#12 holds it, as does #3.");
});
