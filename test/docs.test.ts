import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import MarkdownIt from "markdown-it";
import { expect, test } from "vitest";

const tracked = (...paths) =>
  execFileSync("git", ["ls-files", "--", ...paths], { encoding: "utf8" })
    .trim()
    .split("\n");
const pages = tracked("*.md", ":!test");
const tokensOf = (page) => new MarkdownIt().parse(readFileSync(page, "utf8"), {});
const inlineOf = (page) => tokensOf(page).flatMap(({ children }) => children ?? []);

/** As GitHub makes them from headings. */
function anchorsOf(page) {
  const tokens = tokensOf(page);
  return tokens
    .filter((_, index) => tokens[index - 1]?.type === "heading_open")
    .map(({ content }) =>
      content
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
}

const links = pages.flatMap((page) =>
  inlineOf(page)
    .map((token) => token.attrGet("href") ?? token.attrGet("src"))
    .filter((link) => link !== null && !/^\w+:/.test(link))
    .map((link) => {
      const [path, anchor] = link.split("#");
      return { page, link, anchor, target: path === "" ? page : posix.join(posix.dirname(page), path) };
    }),
);

test("every link leads to a file, and to a heading in it", () => {
  const broken = links.filter(
    ({ target, anchor }) => !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor)),
  );
  expect(links.length).toBeGreaterThan(100);
  expect(broken.map(({ page, link }) => `${page}: ${link}`)).toEqual([]);
});

test("the README lists every page", () => {
  const listed = new Set(links.filter(({ page }) => page === "README.md").map(({ target }) => target));
  expect(pages.filter((page) => page.startsWith("docs/") && !listed.has(page))).toEqual([]);
});

test("the files that pages name in the source, and the pages that the source names, exist", () => {
  const inPages = pages.flatMap((page) =>
    inlineOf(page)
      .filter(
        ({ type, content }) =>
          type === "code_inline" && /^(src|worker|test|scripts)\/[a-z\d./-]*(\/|\.m?[jt]s)$/.test(content),
      )
      .map(({ content }) => [page, content]),
  );
  const inSource = tracked("src", "worker").flatMap((file) =>
    (readFileSync(file, "utf8").match(/(?<![\w/])docs\/[\w/-]+\.md/g) ?? []).map((page) => [file, page]),
  );
  expect([...inPages, ...inSource].filter(([, path]) => !existsSync(path))).toEqual([]);
});
