import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test, vi } from "vitest";
import { prepareClone } from "../../../worker/checkout/clone.ts";
import { GitCache } from "../../../worker/checkout/git-cache.ts";
import { SharedTrees } from "../../../worker/checkout/shared-trees.ts";
import { copySparsely, MIN_SPARED_FILES, sparseFiles } from "../../../worker/checkout/sparse-copy.ts";
import { Origin, scratch } from "../../discovery/origin.ts";
import { checkOut, gitIn, listing } from "./checkouts.ts";

const never = new AbortController().signal;

function site() {
  const [origin, cache, trees] = [new Origin(), new GitCache(scratch()), new SharedTrees([randomBytes(32)])];
  const loans: { release(): void }[] = [];
  onTestFinished(async () => {
    for (const borrowed of loans) borrowed.release();
    await trees.prune(Infinity);
  });
  async function borrow(commit: string, id = origin.remote.id) {
    const borrowed = await cache.use({ ...origin.remote, id }, never, async (repository) => {
      const clone = await prepareClone(repository, { rules: commit, base: commit, head: null });
      return clone.ok ? trees.borrow(id, clone.value) : clone;
    });
    if (!borrowed.ok) throw new Error(borrowed.problems[0]!.summary);
    loans.push(borrowed.value);
    return borrowed.value;
  }
  async function fresh(base: string) {
    return (await checkOut(cache, origin.remote, { base })).directory;
  }
  return { origin, trees, borrow, fresh };
}

test("a checkout that nobody reads becomes exactly the next tree, by the difference alone", async () => {
  const { origin, borrow, fresh } = site();
  const files = { kept: "1", edited: "1", "gone/deep/a": "1", "was-dir/a": "1", "was-file": "1", mode: "true" };
  const first = origin.commit({ ...files, "was-link": { link: "gone" } });
  origin.commit({ "gone/deep/a": null, "was-dir/a": null, "was-file": null, "was-link": null });
  const second = origin.commit({
    edited: "2",
    "was-dir": { link: "kept" },
    "was-file/a": "2",
    "was-link/a": "2",
    mode: { script: "true" },
  });
  const before = await borrow(first);
  const stamp = () => statSync(join(before.path, "kept"), { bigint: true }).ctimeNs;
  const written = stamp();
  before.release();
  for (const commit of [second, first]) {
    const after = await borrow(commit);
    expect([after.path, stamp()]).toEqual([before.path, written]);
    expect(listing(after.path)).toEqual(listing(await fresh(commit)));
    expect(await gitIn(after.path, "log", "--format=%H")).toBe(origin.git("log", "--format=%H", commit));
    expect(await gitIn(after.path, "status", "--porcelain")).toBe("");
    after.release();
  }
});

test("git answers in a checkout that is shown read-only at another path, beside a copy of one directory", async () => {
  const { origin, borrow } = site();
  const commit = origin.commit({ "app/main.tf": "", other: "" });
  origin.git("tag", "v1");
  const [{ path }, tree, own] = [await borrow(commit), scratch(), scratch()];
  await copySparsely(["app/main.tf"], path, own);
  const mounts = ["--dev-bind", "/", "/", "--ro-bind", path, tree, "--bind", join(own, "app"), join(tree, "app")];
  const script =
    "git status --porcelain && git diff HEAD && git describe --tags --dirty && git log --format=%H && git ls-files";
  const args = [
    ...mounts,
    "--tmpfs",
    path,
    "--chdir",
    join(tree, "app"),
    "sh",
    "-c",
    `${script} && git rev-parse --show-toplevel`,
  ];
  expect((await execa("bwrap", args)).stdout).toBe(`v1\n${commit}\nmain.tf\n${tree}`);
});

test("a change of attributes alone reaches the files that did not change", async () => {
  const { origin, borrow } = site();
  const [first, second] = [origin.commit({ a: "1\n" }), origin.commit({ ".gitattributes": "a eol=crlf\n" })];
  for (const [commit, text] of [
    [first, "1\n"],
    [second, "1\r\n"],
    [first, "1\n"],
  ]) {
    const borrowed = await borrow(commit!);
    expect(readFileSync(join(borrowed.path, "a"), "utf8")).toBe(text);
    borrowed.release();
  }
});

test("a checkout does not change or go while it is read, and never serves another repository", async () => {
  const { origin, trees, borrow } = site();
  const [first, second] = [origin.commit({ a: "1" }), origin.commit({ a: "2" })];
  const [one, same] = await Promise.all([borrow(first), borrow(first)]);
  expect(same.path).toBe(one.path);
  same.release();
  same.release();
  const other = await borrow(second);
  expect([one, other].map(({ path }) => readFileSync(join(path, "a"), "utf8"))).toEqual(["1", "2"]);
  other.release();
  expect([one.path, other.path]).not.toContain((await borrow(second, 999)).path);

  await trees.prune(Date.now());
  expect(existsSync(other.path)).toBe(true);
  await trees.prune(Date.now() + 2 * 3_600_000);
  expect([existsSync(one.path), existsSync(other.path)]).toEqual([true, false]);
});

test("a busy checkout is written afresh before a cleaner of /tmp can take its files, and when it has gone", async () => {
  const { origin, borrow } = site();
  const commit = origin.commit({ a: "1" });
  const old = await borrow(commit);
  rmSync(join(old.path, "a"));
  vi.setSystemTime(Date.now() + 3_600_000);
  onTestFinished(() => void vi.useRealTimers());
  const renewed = await borrow(commit);
  expect(readFileSync(join(renewed.path, "a"), "utf8")).toBe("1");
  rmSync(renewed.path, { recursive: true });
  expect(readFileSync(join((await borrow(commit)).path, "a"), "utf8")).toBe("1");
});

test.each([
  ["app", ["env.tfvars"], ["app/main.tf", "app/deep/x", "env.tfvars"]],
  [".", [], undefined],
  ["missing", [], undefined],
  ["linked", [], undefined],
  ["app", ["linked/main.tf"], undefined],
  ["app", ["missing.tfvars"], undefined],
  ["other", [], undefined],
])("the sparse copy of %s with %j is %j", (stackPath, varFiles, expected) => {
  const others = Array.from({ length: MIN_SPARED_FILES }, (_, index) => `other/${index}`);
  const paths = ["app/main.tf", "app/deep/x", "app2/main.tf", "env.tfvars", "linked/main.tf", ...others];
  const kindOf = (path: string) => (path.startsWith("linked") ? ("symlink" as const) : ("file" as const));
  const entries = new Map(paths.map((path) => [path, { kind: kindOf(path), hash: "", size: 1 }]));
  expect(sparseFiles(entries, stackPath, varFiles)).toEqual(expected);
});
