import { expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/config/operator/allowlist.ts";
import { GitUnreachable } from "../../../src/discovery/git/git.ts";
import { Discovery, type DiscoveryRequest } from "../../../src/domain/stacks/discovery.ts";
import type { Code } from "../../../src/domain/stacks/stack.ts";
import { GitCache } from "../../../worker/checkout/git-cache.ts";
import { discover } from "../../../worker/discovery-process/discover.ts";
import { backend, calls, resource } from "../../discovery/change.ts";
import { type Files, Origin, scratch } from "../../discovery/origin.ts";

function repository(files: Files) {
  const origin = new Origin();
  const cache = new GitCache(scratch());
  const main = origin.commit(files);
  const attempt = (code: Code, more: Partial<DiscoveryRequest> = {}) =>
    discover(
      { code, limits: DEFAULT_LIMITS, added: [], held: [], landed: null, lists: [], ...more },
      origin.remote,
      cache,
      new AbortController().signal,
    );
  async function found(code: Code, more?: Partial<DiscoveryRequest>): Promise<Discovery> {
    const outcome = await attempt(code, more);
    if (outcome.kind !== "discovered") throw new Error(JSON.stringify(outcome));
    return Discovery.parse(outcome.discovery);
  }
  const propose = (edits: Files, base = main): Code => ({ rules: base, base, head: origin.commit(edits, base) });
  return { origin, main, attempt, found, propose };
}

const TWO = {
  "a/main.tf": backend("a") + calls("../modules/m"),
  "b/main.tf": backend("b"),
  "modules/m/main.tf": resource(),
};

test("only a merge that touches a stack's inputs changes its digest", async () => {
  const { origin, main, found, propose } = repository(TWO);
  const code = propose({ "a/more.tf": "" });
  const onto = async (edits: Files) => {
    const base = origin.commit(edits, main);
    return (await found({ ...code, rules: base, base })).stacks;
  };
  const { stacks, known } = await found(code);
  expect({ stacks, known }).toMatchObject({ stacks: [{ id: "a", code, removed: false }], known: ["a", "b"] });
  const { digest } = stacks[0]!;
  expect(await onto({ "b/x": "", "planlock.yml": "max_destroy: 3\ntimeout: 5m" })).toMatchObject([
    { digest, rules: { maxDestroy: 3 } },
  ]);
  expect((await onto({ "modules/m/x": "" }))[0]?.digest).not.toBe(digest);
});

test("rules come from the default branch, not from the base", async () => {
  const { origin, main, found, propose } = repository({ ...TWO, "planlock.yml": "max_destroy: 1" });
  const base = origin.commit({ "planlock.yml": "max_destroy: 99\nignore: a" });
  const { stacks } = await found({ ...propose({ "a/x": "" }, base), rules: main });
  expect(stacks).toMatchObject([{ id: "a", rules: { maxDestroy: 1 } }]);
});

test("added and held stacks are affected with no change", async () => {
  const { found, propose } = repository(TWO);
  const applied = propose({ "a/x": "" });
  const { state } = (await found(applied)).stacks[0]!;
  const held = [{ state, stackId: "a", appliedFrom: applied }];
  expect((await found(propose({}), { added: ["b", "gone"], held })).stacks).toMatchObject([
    { id: "a", removed: false, reason: "this pull request holds its state" },
    { id: "b", reason: "it was added with `/plan`" },
  ]);
});

test("a removal comes from the base, and keeps its digest once it has been applied", async () => {
  const { origin, main, found, propose } = repository(TWO);
  const code = propose({ a: null });
  const removal = (await found(code)).stacks[0]!;
  expect(removal).toMatchObject({ id: "a", removed: true, code: { ...code, head: null } });
  const held = [{ state: removal.state, stackId: "a", appliedFrom: removal.code }];
  const base = origin.commit({ "modules/m/x": "" }, main);
  // Its code is no longer the default branch's, whose release it must still have.
  const settings = { ...removal.settings, versionFloors: [{}] };
  expect((await found({ ...code, rules: base, base }, { held })).stacks).toEqual([{ ...removal, settings }]);
});

test("a stack that was applied and then dropped is removed with the code and settings that were applied", async () => {
  const { attempt, found, propose } = repository(TWO);
  const appliedFrom = propose({ "n/main.tf": backend("n"), "planlock.yml": "stacks: [{path: n, workspace: w}]" });
  const { state } = (await found(appliedFrom)).stacks[0]!;
  const hold = { state, stackId: "n", appliedFrom };
  expect((await found(propose({}), { held: [hold] })).stacks).toMatchObject([
    { id: "n", state, removed: true, code: appliedFrom, settings: { workspace: "w" } },
  ]);
  expect((await found(propose({}), { held: [{ ...hold, appliedFrom: null }] })).stacks).toEqual([]);
  expect(await attempt(propose({}), { held: [{ ...hold, state: "0".repeat(16) }] })).toMatchObject({ kind: "failed" });
});

test("a removal from code that was applied is judged by today's policies", async () => {
  const { origin, main, found, propose } = repository(TWO);
  const appliedFrom = propose({ "n/main.tf": backend("n") });
  const held = [{ state: (await found(appliedFrom)).stacks[0]!.state, stackId: "n", appliedFrom }];
  const code = propose({});
  const base = origin.commit({ "planlock.yml": "policies: policy" }, main);
  expect((await found({ ...code, rules: base, base }, { held })).stacks).toMatchObject([
    { id: "n", removed: true, code: appliedFrom, rules: { policies: { commit: base } } },
  ]);
});

test("each of several states that one directory has had gets its own id", async () => {
  const { found, propose } = repository(TWO);
  const appliedFrom = propose({ "b/main.tf": backend("second") });
  const held = [{ state: (await found(appliedFrom)).stacks[0]!.state, stackId: "b", appliedFrom }];
  const { stacks } = await found(propose({ "b/main.tf": backend("third") }), { held });
  expect(stacks.map(({ id }) => id)).toEqual(["b", "b:removed", "b:removed-2"]);
});

test.each(["merge", "squash", "rebase"])(
  "a %s is judged by what it changed, however far the reported base lags",
  async (method) => {
    const { origin, main, found } = repository(TWO);
    const first = origin.commit({ "modules/m/x": "", b: null }, main);
    const head = origin.commit({ "n/main.tf": backend("n"), "planlock.yml": "stacks: [{path: n, workspace: w}]" });
    origin.commit(
      { "later/main.tf": backend("later") + calls("../modules/m"), "other/main.tf": backend("other") },
      main,
    );
    origin.git("commit", "--quiet", "--amend", "--message", "Another pull request");
    const tip = origin.git("rev-parse", "HEAD");
    if (method === "rebase") origin.git("cherry-pick", first, head);
    else origin.git("merge", "--quiet", "--no-commit", method === "squash" ? "--squash" : "--no-ff", head);
    if (method !== "rebase") origin.git("commit", "--quiet", "--message", "Merge");
    const landed = origin.git("rev-parse", "HEAD");

    const digests = ({ stacks }: Discovery) => stacks.map(({ id, digest }) => [id, digest]);
    const before = await found({ rules: tip, base: tip, head });
    expect(before.stacks.map(({ id }) => id)).toEqual(["a", "b", "later", "n"]);
    expect(digests(await found({ rules: tip, base: main, head }, { landed }))).toEqual(digests(before));
  },
);

test("a held stack that the default branch's settings have since hidden is a problem, and not a removal", async () => {
  const { origin, main, found, attempt, propose } = repository(TWO);
  const applied = propose({ "a/x": "" });
  const held = [{ state: (await found(applied)).stacks[0]!.state, stackId: "a", appliedFrom: applied }];
  for (const settings of ["ignore: [a]", "stacks: [{path: a, workspace: other}]"]) {
    const base = origin.commit({ "planlock.yml": settings }, main);
    expect(await attempt({ ...applied, rules: base, base }, { held })).toMatchObject({
      kind: "failed",
      problems: [{ remedy: expect.stringContaining("`/unlock a`") }],
    });
  }
});

test("a new stack cannot waive the default branch's require_lock_file", async () => {
  const { found, propose } = repository({ ...TWO, "planlock.yml": "require_lock_file: true" });
  const { stacks } = await found(propose({ "n/main.tf": backend("n"), "planlock.yml": "require_lock_file: false" }));
  expect(stacks).toMatchObject([{ id: "n", settings: { requireLockFile: true } }]);
});

test("a conflict fails, and a failed fetch is thrown", async () => {
  const { origin, main, attempt, propose } = repository(TWO);
  const code = propose({ "b/main.tf": backend("x") });
  const base = origin.commit({ "b/main.tf": backend("y") }, main);
  expect(await attempt({ ...code, base })).toMatchObject({
    kind: "failed",
    problems: [{ file: "b/main.tf", line: 4 }],
  });
  await expect(attempt({ ...code, head: "f".repeat(40) })).rejects.toThrow(GitUnreachable);
});

test("a submodule fails only the stack that needs it", async () => {
  const { origin, main, attempt, found, propose } = repository(TWO);
  origin.git("update-index", "--add", "--cacheinfo", `160000,${main},vendor`);
  origin.git("commit", "--quiet", "--message", "Add a submodule");
  const base = origin.git("rev-parse", "HEAD");
  expect((await found(propose({ "a/x": "" }, base))).stacks).toHaveLength(1);
  expect(await attempt(propose({ "b/m.tf": calls("../vendor/m") }, base))).toMatchObject({
    problems: [{ summary: expect.stringContaining("needs the git submodule `vendor`") }],
  });
});
