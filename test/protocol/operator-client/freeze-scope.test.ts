import { expect, test } from "vitest";
import { reachOf } from "../../../src/protocol/operator-client/freeze-scope.ts";
import { splitPatterns } from "../../../src/protocol/operator-client/freezes.ts";

const IDS = ["live/prod/app", "live/prod/db", "live/test/app", "web@eu", "web@us"];

test.each([
  ["live/a, live/b,", ["live/a", "live/b"]],
  ["live/{a,{b,c}}/x,web", ["live/{a,{b,c}}/x", "web"]],
  ["a[,]b", ["a[,]b"]],
  [",", [","]],
])("`--stacks %s` is %j", (text, patterns) => {
  expect(splitPatterns(text)).toEqual(patterns);
});

test("a directory covers its targets and all below it", () => {
  expect(reachOf("db", ["live/prod", "web"], IDS)).toEqual({
    summary: "The freeze `db` covers 4 stacks: `live/prod/app`, `live/prod/db`, `web@eu`, `web@us`.",
    unmatched: [],
  });
});

test.each([
  ["live/prdo/**", "Did you mean `live/prod/**`?"],
  ["live/prdo", "Did you mean `live/prod`?"],
  ["web@ue", "Did you mean `web@"],
  ["acme/infra", "`planlock inventory` lists"],
])("%s covers nothing, beside a pattern that does", (pattern, remedy) => {
  expect(reachOf("db", ["web@eu", pattern], IDS).unmatched).toEqual([
    { summary: expect.stringContaining(pattern), remedy: expect.stringContaining(remedy) },
  ]);
});
