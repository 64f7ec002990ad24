import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { filePatterns, ownersOf } from "../../../src/domain/approval/code-owners.ts";

const FILES = [
  "a",
  "b/a",
  "b/a.tf",
  "b/c/a/d.tf",
  "c/b/x.tf",
  "c/.hidden",
  "b/c/y.js",
  "{x,y}/z",
  "x/z",
  "my dir/m.tf",
];

test("a ruleset's pattern matches what git ignores", () => {
  const cwd = mkdtempSync(join(tmpdir(), "planlock-ignore-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: "/dev/null" };
  execFileSync("git", ["init", "-q"], { cwd, env });
  const patterns = ["*", "**", "a", "/a", "a/", "b/", "/b/", "b/*", "b/**", "a/**", "**/a", "b/**/a", "b/c", "*.tf"];
  for (const pattern of [
    ...patterns,
    "b/*.tf",
    "**/*.tf",
    "?",
    "*/",
    "b/**/",
    "[ab]/*.tf",
    "{x,y}/",
    "my\\ dir/",
    "B",
  ]) {
    writeFileSync(join(cwd, ".gitignore"), `${pattern}\n/always\n`);
    const input = [...FILES, "always"].join("\0");
    const ignored = execFileSync("git", ["check-ignore", "-z", "--stdin"], { cwd, env, input, encoding: "utf8" });
    expect([pattern, FILES.filter(filePatterns([pattern]))]).toEqual([pattern, ignored.split("\0").slice(0, -2)]);
  }
});

test("a later `!` takes a file back", () => {
  expect(FILES.filter(filePatterns(["b/", "!*.tf", "b/a.tf"]))).toEqual(["b/a", "b/a.tf", "b/c/y.js"]);
});

/** The cases of GitHub's page about code owners, and lines that it skips. */
const CODEOWNERS = [
  "# comment",
  "*  @Everyone @second",
  "*.js @js # was @old",
  "/build/logs/ @logs",
  "docs/* docs@example.com",
  "/apps/ @acme/Apps",
  "/apps/github",
  "my\\ dir/ @spaced",
  "!kept.tf @never",
  "[k]ept.tf @never",
  "kept.tf not-an-owner",
];

test.each([
  ["kept.tf", ["everyone", "second"]],
  ["deep/a.js", ["js"]],
  ["build/logs/deep/a.js", ["logs"]],
  ["other/build/logs/a", ["everyone", "second"]],
  ["docs/start.md", ["docs@example.com"]],
  ["docs/deep/start.md", ["everyone", "second"]],
  ["apps/a", ["acme/apps"]],
  ["Apps/a", ["everyone", "second"]],
  ["apps/github/a", undefined],
  ["my dir/a", ["spaced"]],
])("the owners of %s", (file, names) => {
  for (const text of [CODEOWNERS.join("\n"), `\uFEFF${CODEOWNERS.slice(1).join("\r\n")}\r\n`])
    expect(ownersOf(text, [file, file])).toEqual(names ? [{ names, file }] : []);
});
