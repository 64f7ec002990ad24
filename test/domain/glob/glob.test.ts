import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { execa } from "execa";
import fc from "fast-check";
import picomatch from "picomatch";
import { expect, onTestFinished, test } from "vitest";
import { isAllowedSource } from "../../../src/config/repository/engine-source.ts";
import { pathFilter } from "../../../src/config/repository/patterns.ts";
import { modifiedFilter } from "../../../src/config/repository/when-modified.ts";
import { applyBranch } from "../../../src/domain/approval/pull-request-rules.ts";
import { toMessage } from "../../../src/domain/blockers/blocker.ts";
import { select } from "../../../src/domain/commands/selection.ts";
import { automaton } from "../../../src/domain/glob/automaton.ts";
import { doublestar, filesetGlob, glob, globFault, grantFault, grantGlob } from "../../../src/domain/glob/glob.ts";
import { stackGlob } from "../../../src/domain/glob/stacks.ts";
import { coverage } from "../../../src/domain/rollouts/freeze-rules.ts";

const frozen = (stacks, id) => coverage({ stacks })({ id, path: id.split("@")[0], rules: { knownAs: null } });
const chosen = (name, ids) => [...select([name], ids, "stack").chosen];
const applies = (pattern, baseRef) => applyBranch({ baseRef }, { rules: { applyBranches: [pattern] } }).length === 0;

test.each([
  ["live", ["live"], ["live/a", "lively", "."]],
  ["*", ["a", ".github"], [".", "a/b", "..", ""]],
  ["**", [".", "a", "a/.b/c", "a\nb"], ["..", "../a", "a/"]],
  ["live/**", ["live", "live/a/b"], ["lively", "live/../x"]],
  ["live/prod-*/**", ["live/prod-eu", "live/prod-eu/a"], ["live", "live/dev"]],
  ["**/fixtures/**", ["fixtures", "a/b/fixtures/c"], ["myfixtures"]],
  ["a/**/b", ["a/b", "a/x/y/b"], ["a/xb"]],
  ["a**b", ["ab", "axb"], ["a/b"]],
  ["**.json", ["a.json", "x/y/a.json"], ["a.jsonl"]],
  ["a?c", ["abc", "a😀c"], ["ac", "a/c"]],
  ["[a-c][^x]", ["ay", "c-"], ["ax", "dy", "a/"]],
  ["{live/**,dev/{a,b},}x", ["live/ax", "dev/bx", "x"], ["live/a/bx", "dev/cx"]],
  ["{live/**,dev}", ["live", "live/a/b", "dev"], ["dev/a"]],
  ["{**,a}", [".", "b/c"], []],
  ["env[1]/**", ["env[1]", "env[1]/a", "env1/a"], ["env2"]],
  ["{a}*", ["{a}b"], ["ab"]],
  ["[a{b,c*", ["[a{b,cd"], ["ab"]],
  ["!*", ["!a"], ["a"]],
  ["a+(b).$*", ["a+(b).$"], ["aab"]],
])("%j matches %j and not %j", (pattern, matching, others) => {
  expect([...matching, ...others].filter(glob(pattern))).toEqual(matching);
});

test("`**` takes in the repository's root, wherever it is written", () => {
  for (const pattern of ["**", "./**", "**/**", "{**,live}"]) {
    expect([frozen([pattern], "."), frozen([pattern], ".@prod"), frozen([pattern], ".:removed")]).not.toContain(false);
    expect(chosen(pattern, [".", ".@prod", "a/b"])).toEqual([".", ".@prod", "a/b"]);
    expect([pathFilter([pattern])("."), stackGlob(pattern)(".", "prod")]).toEqual([true, true]);
  }
  expect(stackGlob("**", grantGlob)(".", null)).toBe(true);
  expect(frozen(["*"], ".")).toBe(false);
});

test("a freeze and a command read `dir@target` as planlock.yml does", () => {
  const ids = [".@prod-1", "live@prod-1", "live/a/b@prod-1", "live/a/b@dev", "other@prod-1"];
  expect(ids.filter((id) => frozen(["live/**@prod-*"], id))).toEqual(["live@prod-1", "live/a/b@prod-1"]);
  expect(chosen("live/**@prod-*", ids)).toEqual(["live@prod-1", "live/a/b@prod-1"]);
  expect(chosen("**@{dev,test}", ids)).toEqual(["live/a/b@dev"]);
  expect(chosen("!live*", ids)).toEqual([]);
  expect(frozen(["live/*/**"], "live/prod")).toBe(true);
});

test.each(["[!a]*", "[[:digit:]]", "v{1..3}", "live/(a|b)/**", "@(main)", "release/[0-9]+", "a\\*"])(
  "%j is another dialect's: it selects nothing, and a stored freeze with it stays on",
  (pattern) => {
    expect(select([pattern], ["a", "b"], "stack").blockers.map(toMessage)).toMatchObject([
      { remedy: globFault(pattern) },
    ]);
    expect(grantFault(pattern)).toMatch(/^(Write|List|Use) /);
    expect(frozen([pattern], "any")).toBe(true);
  },
);

const joined = (pieces, maxLength, between = "") =>
  fc.array(pieces, { minLength: 1, maxLength }).map((all) => all.join(between));
const names = joined(fc.constantFrom("a", "b", "c", ".a", "*", "?", "[ab]", "[^a]", "[a-b]", "{a,b}", "{a*,bc}"), 3);
const patterns = joined(
  fc.oneof(names, fc.constantFrom("*", "**", "{a/**,b}", "{**/a,b}", "{**,a}", "{a/b,c}", "{a/*/**,b}")),
  3,
  "/",
).filter((pattern) => !/\*\*[^/,}]|[^/{,]\*\*/.test(pattern));
const NAMES = ["a", "b", "c", ".a", "ab", "bc"];
const below = (paths) => paths.flatMap((path) => NAMES.map((name) => `${path}/${name}`));
const PATHS = [...NAMES, ...below(NAMES), ...below(below(NAMES))];

test("no grant reaches further, and no other pattern less far, than under picomatch", () => {
  fc.assert(
    fc.property(patterns, (pattern) => {
      const before = picomatch(pattern, { dot: true, noextglob: true, nonegate: true });
      const [now, granted] = [glob(pattern), grantGlob(pattern)];
      expect(PATHS.filter((path) => granted(path) && !before(path))).toEqual([]);
      if (!pattern.includes("{**,")) expect(PATHS.filter(granted)).toEqual(PATHS.filter((path) => before(path)));
      expect(PATHS.filter((path) => before(path) && !now(path))).toEqual([]);
    }),
    { seed: 13, numRuns: 1500 },
  );
});

test("branches and engine sources are grants", () => {
  expect(["release", "release/1", "release/1/a"].map((name) => applies("release/*/**", name))).toEqual([
    false,
    false,
    true,
  ]);
  expect(applies("{main,release/*}", "release/1")).toBe(true);
  const sources = ["/opt/engines/", "/opt/engines/a", "/opt/engines/a/b"];
  expect(sources.filter((source) => isAllowedSource(["/opt/engines/*"], source))).toEqual(["/opt/engines/a"]);
  expect(sources.filter((source) => isAllowedSource(["/opt/engines/*/**"], source))).toEqual(["/opt/engines/a/b"]);
});

test("`filesetGlob` finds the files that OpenTofu's `fileset` finds", async () => {
  const root = mkdtempSync(join(tmpdir(), "planlock-glob-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const files = [..."ab bc .a a/ab a/bc a/a/ab a/b/.a a/b/c b/a b/c/a c/a/b/c".split(" "), "{a}", "[a]", "*", "!"];
  for (const file of files) {
    mkdirSync(dirname(join(root, "files", file)), { recursive: true });
    writeFileSync(join(root, "files", file), "");
  }
  const tried = [
    "[!a]*",
    "[^a]",
    "{ab}",
    "\\{a\\}",
    "\\[a\\]",
    "\\*",
    "[*!]",
    "[\\!]",
    "**c",
    "a/**c",
    "{,a/}ab",
    "{a,{b,c}}/*",
    ...fc.sample(patterns, { seed: 13, numRuns: 300 }),
  ];
  const input = `jsonencode([for each in ${JSON.stringify(tried)} : fileset("files", each)])`;
  const found = JSON.parse(JSON.parse((await execa("tofu", ["console"], { cwd: root, input })).stdout));
  for (const [index, pattern] of tried.entries())
    expect(files.filter(filesetGlob(pattern)).toSorted(), pattern).toEqual(found[index].toSorted());
});

test("a character visits each token at most once", () => {
  let visits = 0;
  const counted = (accepts) => (character) => ++visits > 0 && accepts(character);
  const wildcard = [
    { kind: "many", accepts: counted(() => true) },
    { kind: "one", accepts: counted((character) => character === "a") },
  ];
  const tokens = [...Array.from({ length: 200 }, () => wildcard).flat(), { kind: "text", character: "b" }];
  expect(automaton(tokens)("a".repeat(1000))).toBe(false);
  expect(visits).toBeLessThanOrEqual(tokens.length * 1000);
});

test("patterns that would take a backtracking or expanding matcher for ever get their answer", () => {
  const [name, deep] = ["a".repeat(200), Array.from({ length: 200 }, () => "a").join("/")];
  for (const [pattern, path] of [
    [`${"*a".repeat(100)}b`, name],
    [`${"**/a/".repeat(60)}b`, deep],
    [`${"{a,aa}".repeat(80)}b`, name.slice(0, 120)],
    [`${"{,}".repeat(150)}*b`, name],
  ]) {
    const both = (matches) => [matches(path), matches(`${path}${path === deep ? "/" : ""}b`)];
    expect(both(glob(pattern))).toEqual([false, true]);
    expect(both(doublestar(pattern))).toEqual([false, true]);
    expect(both(pathFilter([pattern]))).toEqual([false, true]);
    expect(both((id) => frozen([pattern], id))).toEqual([false, true]);
    expect(both((id) => chosen(pattern, [id]).length > 0)).toEqual([false, true]);
    expect(both((branch) => applies(pattern, branch))).toEqual([false, true]);
    if (!pattern.includes("{")) expect(both(modifiedFilter(".", [pattern]).matches)).toEqual([false, true]);
  }
  expect(doublestar(`${"{a,".repeat(20_000)}b${"}".repeat(20_000)}`)("b")).toBe(true);
  expect(doublestar("[".repeat(50_000))("[")).toBe(false);
});

test("a pattern with more states than are remembered still matches rightly", () => {
  const matches = glob(`*a${"?".repeat(16)}`);
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom("a", "b"), minLength: 17, maxLength: 60 }), (name) => {
      expect(matches(name)).toBe(name.at(-17) === "a");
    }),
    { seed: 13, numRuns: 500 },
  );
});

test("a command whose patterns would keep a server busy is refused whole, and many plain ones are not", () => {
  const ids = fc.sample(fc.string({ unit: fc.constantFrom("a", "b"), minLength: 240, maxLength: 240 }), {
    seed: 13,
    numRuns: 500,
  });
  expect(select([ids[0], `*a${"?".repeat(200)}x`], ids, "stack")).toEqual({
    chosen: new Set(),
    blockers: [{ code: "unknown-stack", why: "too-costly" }],
  });
  const estate = Array.from({ length: 5000 }, (_, index) => `live/account-${index % 50}/eu-west-1/app-${index}@prod`);
  const accounts = Array.from({ length: 25 }, (_, index) => `**/account-${index}/**`);
  expect(select(accounts, estate, "stack").chosen.size).toBe(2500);
});
