import { expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/config/operator/allowlist.ts";
import { GitCache } from "../../../worker/checkout/git-cache.ts";
import { discover } from "../../../worker/discovery-process/discover.ts";
import { backend, calls, resource } from "../../discovery/change.ts";
import { Origin, scratch } from "../../discovery/origin.ts";

const MAIN = {
  "a/main.tf": backend("a") + calls("../modules/m"),
  "b/main.tf": backend("b") + 'locals { text = file("${path.module}/../docs/b.md") }\n',
  "c/main.tf": backend("c"),
  "c/data.json": "{}",
  "docs/b.md": "",
  "modules/m/main.tf": resource(),
  "scripts/run.sh": "",
};

function pullRequest(more = {}) {
  const origin = new Origin();
  const cache = new GitCache(scratch());
  const main = origin.commit({ ...MAIN, ...more });
  const first = origin.commit({ "a/more.tf": "", "b/more.tf": "" });
  async function untouched(head, { base = main, since = first } = {}) {
    const code = { rules: base, base, head };
    const request = { code, since, limits: DEFAULT_LIMITS, added: [], held: [], landed: null, lists: [] };
    const outcome = await discover(request, origin.remote, cache, new AbortController().signal);
    if (outcome.kind !== "discovered") throw new Error(JSON.stringify(outcome));
    return outcome.discovery.stacks.filter(({ state }) => outcome.untouched?.includes(state)).map(({ id }) => id);
  }
  return { origin, main, first, untouched };
}

test.each([
  ["Markdown", { "README.md": "x", "a/NOTES.MD": "x" }, ["a", "b"]],
  ["another stack's file", { "b/more.tf": "# x" }, ["a"]],
  ["another stack's module", { "modules/m/more.tf": "" }, ["b"]],
  ["a file of a stack that was not affected", { "c/data.json": "[]" }, ["a", "b"]],
  ["the deletion of another stack's file", { "c/data.json": null }, ["a", "b"]],
  ["Markdown that a stack reads", { "docs/b.md": "x" }, ["a"]],
  ["a file that no stack is known to read", { "b/more.tf": "# x", "scripts/run.sh": "x" }, []],
  ["such a file made executable", { "scripts/run.sh": { script: "" } }, []],
  ["such a file renamed to Markdown", { "scripts/run.sh": null, "scripts/run.md": "" }, []],
  ["planlock.yml", { "planlock.yml": "version: 1\n" }, []],
  ["nothing", {}, []],
])("a push of %s", async (_, files, expected) => {
  const { origin, first, untouched } = pullRequest();
  expect(await untouched(origin.commit(files, first))).toEqual(expected);
});

test.each([
  ["a path with an unknown end", 'variable "name" {}\nlocals { text = file("${path.module}/../${var.name}.json") }\n'],
  ["the repository's root", 'resource "terraform_data" "it" { input = "${path.module}/.." }\n'],
])("a stack that names %s is not known to read a script there", async (_, code) => {
  const { origin, first, untouched } = pullRequest({ "d/main.tf": backend("d") + code });
  expect(await untouched(origin.commit({ "scripts/run.sh": "x" }, first))).toEqual([]);
  expect(await untouched(origin.commit({ "d/more.tf": "" }, first))).toEqual(["a", "b"]);
});

test("a merge commit that drops the base's change to a script counts as a push of that script", async () => {
  const { origin, main, first, untouched } = pullRequest();
  const base = origin.commit({ "scripts/run.sh": "x" }, main);
  const head = origin.commit({ "README.md": "x" }, first);
  expect(await untouched(head, { base })).toEqual(["a", "b"]);
  origin.git("merge", "--quiet", "--strategy=ours", "--message=Merge", base);
  expect(await untouched(origin.git("rev-parse", "HEAD"), { base })).toEqual([]);
});

test("an earlier head that cannot be fetched leaves nothing to reuse, and fails nothing", async () => {
  const { origin, first, untouched } = pullRequest();
  expect(await untouched(origin.commit({ "README.md": "x" }, first), { since: "1".repeat(40) })).toEqual([]);
});
