import { expect, test } from "vitest";
import { coversStack } from "../../../src/config/operator/grants.ts";
import { subjectOf } from "../../../src/server/identity/subject.ts";
import { stackPatterns } from "../../../src/server/identity/subject-patterns.ts";
import { trustPolicies } from "../../../src/server/identity/trust-policies.ts";
import { admits, isLike } from "../../support/aws-policy.mjs";
import { identitiesOf, ROLES } from "./identities.ts";

const REPOSITORY = { owner: "acme", name: "infra" };
const ISSUER = "https://planlock.example.com";
const stack = (path: string, target?: string) => ({ path, target: target === undefined ? null : { name: target } });

const STACKS = [
  ...[".", "live", "live/prod", "live/prod/db", "live/prod/db/main", "live/production", "live/dev/db", "db"].map(
    (path) => stack(path),
  ),
  stack("live/prod", "eu"),
  stack("live/prod", "us"),
  stack("live/prod/db", "eu"),
  stack("live/dev", "eu"),
  ...[
    "live/prod@eu",
    "live/prod%40eu",
    "live/prod:phase:apply",
    "live/prod%3Aphase%3Aapply",
    "dev:stack:live/prod/db",
    "dev:phase:plan:repo:acme/infra:stack:live/prod/db",
    "live/prod/db:removed",
    "live/pro?",
    "live/*",
    "live/Prod",
    "live/pr\u043Ed",
    "live/prod\n",
    "live/prod\uFF1Aphase\uFF1Aapply",
    "live/caf\u00E9",
    "live/${aws:userid}",
    "live/prod/it's",
  ].map((path) => stack(path)),
];

test("the subject is the documented one", () => {
  expect(subjectOf(REPOSITORY, stack("live/prod/db"), "plan")).toBe("repo:acme/infra:stack:live/prod/db:phase:plan");
  expect(subjectOf(REPOSITORY, stack("app", "eu-1"), "apply")).toBe("repo:acme/infra:stack:app@eu-1:phase:apply");
  expect(subjectOf(REPOSITORY, stack("a:b é"), "plan")).toBe("repo:acme/infra:stack:a%3Ab%20%C3%A9:phase:plan");
});

test("no name gives another's subject, a further field, or a plan that passes for an apply", () => {
  const subjects = STACKS.map((each) => subjectOf(REPOSITORY, each, "plan"));
  expect(new Set(subjects).size).toBe(STACKS.length);
  for (const subject of subjects) {
    expect(subject).toMatch(/^repo:acme\/infra:stack:[\w./%@-]+:phase:plan$/);
    expect(isLike("*:phase:apply*", subject), subject).toBe(false);
  }
});

test("a name that is too long for either phase, or is not valid Unicode, has no subject", () => {
  const room = 255 - "repo:acme/infra:stack::phase:apply".length;
  expect(subjectOf(REPOSITORY, stack("a".repeat(room)), "apply")).toHaveLength(255);
  for (const path of ["a".repeat(room + 1), "é".repeat(40), "a\uFFFD", "a\uD800"])
    expect(subjectOf(REPOSITORY, stack(path), "plan")).toBeUndefined();
});

test.each([
  [["**"], true],
  [["live/prod/**"], true],
  [["live/prod"], true],
  [["."], true],
  [["live/prod@eu"], true],
  [["live/{prod,dev}/**", "!live/prod/db/**"], true],
  [["live/**", "!live/prod@us"], true],
  [["live/caf\u00E9"], true],
  [["live/*"], false],
  [["**/db"], false],
  [["live/*/**"], false],
  [["live/**/db@e?"], false],
  [["live/[dp]*/db"], false],
  [["live/**", "!live/*"], false],
  [["live/**", "!live/prod/**", "live/prod/db"], false],
])("AWS's policy for %j admits each granted stack in its own phase, and is exact: %s", async (stacks, isExact) => {
  const identity = (await identitiesOf({ prod: { stacks, aws: ROLES } })).get("prod");
  const [, ...pasted] = trustPolicies({ issuer: ISSUER, name: "prod", identity, repos: identity.repos });
  const policies = pasted.map(({ paste }) => JSON.parse(paste));
  expect(stackPatterns(identity.stacks).isExact).toBe(isExact);
  const admitted = (repository, each, phase, aud = "sts.amazonaws.com") =>
    policies.map((policy) => admits(policy, { iss: ISSUER, aud, sub: subjectOf(repository, each, phase) }));
  expect(STACKS.some((each) => coversStack(identity, each))).toBe(true);
  for (const each of STACKS) {
    const isGranted = coversStack(identity, each);
    if (isGranted || isExact) {
      expect(admitted(REPOSITORY, each, "plan"), JSON.stringify(each)).toEqual([isGranted, false]);
      expect(admitted(REPOSITORY, each, "apply"), JSON.stringify(each)).toEqual([false, isGranted]);
    }
    expect(admitted({ owner: "acme", name: "infra2" }, each, "apply")).toEqual([false, false]);
    expect(admitted(REPOSITORY, each, "apply", "vault")).toEqual([false, false]);
  }
});
