import { isDeepStrictEqual } from "node:util";
import { expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/config/operator/allowlist.ts";
import { footprintOfMove } from "../../../src/discovery/changes/branch-move.ts";
import { Sources } from "../../../src/discovery/modules/sources.ts";
import { overlap } from "../../../src/domain/stacks/footprint.ts";
import { GitCache } from "../../../worker/checkout/git-cache.ts";
import { discover } from "../../../worker/discovery-process/discover.ts";
import { ask, backend, calls, entries, plainStacks, resource, treeOf } from "../change.ts";
import { Origin, scratch } from "../origin.ts";
import { RandomRepository } from "./random-repository.ts";

const SEED = Number(process.env.PLANLOCK_MODEL_SEED ?? 1);
const REPOSITORIES = Number(process.env.PLANLOCK_FOOTPRINT_REPOSITORIES ?? 20);
const context = { owner: "acme", repo: "infra", sources: new Sources() };

/** `known` and `projects` name every stack. Only a command reads them, and a command has discovery run again. */
async function discovered(base, edits, rules?) {
  const more = { history: Object.keys(edits), comparesStates: true as const, ...(rules && { rules: treeOf(rules) }) };
  const answer = await ask(base, edits, {}, more);
  if (!answer.ok) return { footprint: undefined, result: answer.problems };
  const { footprint, known: _, projects: __, ...result } = answer.value;
  return { footprint, result };
}

function moved(base, edits, rules?) {
  const move = { from: treeOf(base), to: treeOf({ ...base, ...edits }), limits: DEFAULT_LIMITS };
  return footprintOfMove({ ...move, ...(rules && { rules: treeOf(rules) }) }, context);
}

test(
  `a pull request that merges leave alone has the same discovery after them (seed ${SEED})`,
  async () => {
    const counts = { leftAlone: 0, changed: 0, wokenInVain: 0 };
    for (let seed = SEED; seed < SEED + REPOSITORIES; seed++) {
      const random = new RandomRepository(Math.imul(seed, 2_654_435_761));
      let base = random.repository();
      // In every third repository the pull requests go to another branch, and either branch moves.
      let rules = seed % 3 === 0 ? { ...base, ...random.change() } : undefined;
      const pulls = [];
      for (const edits of Array.from({ length: 8 }, () => random.change()))
        pulls.push({ edits, ...(await discovered(base, edits, rules)) });
      for (let merges = 0; merges < 6; merges++) {
        const [merge, before] = [random.change(), { base, rules }];
        const ofDefault = rules !== undefined && random.below(2) === 0;
        const move = await (ofDefault ? moved(rules, merge) : moved(base, merge, rules));
        if (ofDefault) rules = { ...rules, ...merge };
        else base = { ...base, ...merge };
        for (const pull of pulls) {
          const now = await discovered(base, pull.edits, rules);
          const isSame = isDeepStrictEqual(now.result, pull.result);
          if (overlap(pull.footprint, move)) {
            counts[isSame ? "wokenInVain" : "changed"]++;
            Object.assign(pull, now);
            continue;
          }
          counts.leftAlone++;
          const story = isSame ? "" : JSON.stringify({ seed, ...before, ofDefault, merge, pull: pull.edits }, null, 1);
          expect(now.result, story).toEqual(pull.result);
        }
      }
    }
    if (process.env.PLANLOCK_MODEL_SEED) console.log(counts);
    expect(Math.min(counts.leftAlone, counts.changed)).toBeGreaterThan(3 * REPOSITORIES);
  },
  6000 * REPOSITORIES + 60_000,
);

const reads = (key) =>
  `data "terraform_remote_state" "r" {\n  backend = "s3"\n  config = { bucket = "b", key = "${key}" }\n}\n`;
const stack = (path, ...blocks) => ({ [`${path}/main.tf`]: backend(path) + blocks.join("") });
const unit = (path, more = "") => ({
  [`${path}/terragrunt.hcl`]: `include {\n  path = find_in_parent_folders("root.hcl")\n}\nterraform {\n  source = "../../modules/m"\n}\n${more}`,
});
const BASE = {
  ...plainStacks("network", "lone", "lone/inner"),
  ...stack("a", calls("../modules/m"), reads("network")),
  ...stack("b", calls("../modules/m"), reads("network")),
  ...unit("tg/u"),
  ...unit("tg/v"),
  "root.hcl": 'remote_state {\n  backend = "s3"\n  config = { bucket = "b", key = path_relative_to_include() }\n}\n',
  "modules/m/main.tf": resource(),
  "modules/unused/main.tf": resource(),
  "policy/main.rego": "package main\n",
  ...entries("path: lone, policies: [policy]"),
};
const edit = (path) => ({ [`${path}/more.tf`]: "# more\n" });
const globbing = stack("new", resource('fileset("${path.module}/../data", "*.json")'));

test.each([
  ["another user of its module and its upstream", edit("a"), edit("b")],
  ["a new user of both", edit("a"), stack("c", calls("../modules/m"), reads("network"))],
  ["the removal of such a user", edit("a"), { "b/main.tf": null }],
  ["another new stack", stack("c", calls("../modules/m")), stack("d", calls("../modules/m"), reads("elsewhere"))],
  ["Markdown in its directories", edit("a"), { "a/README.md": "", "modules/m/README.md": "" }],
  ["a new file at the root", unit("tg/w"), { "notes.txt": "" }],
  ["a stack inside its own", edit("lone"), edit("lone/inner")],
  ["another Terragrunt unit", unit("tg/u", "inputs = {}"), unit("tg/w")],
])("a pull request is left alone by %s", async (_, pull, merge) => {
  expect(overlap((await discovered(BASE, pull)).footprint, await moved(BASE, merge))).toBe(false);
});

test.each([
  ["its module", edit("a"), edit("modules/m")],
  ["its upstream", edit("a"), edit("network")],
  ["a first user of the module that it changes", edit("modules/unused"), stack("c", calls("../modules/unused"))],
  ["a new reader of its outputs", edit("lone"), stack("c", reads("lone"))],
  ["a reader of the stack that it adds", stack("c"), stack("d", reads("c"))],
  ["the stack that its new one reads", stack("d", reads("c")), stack("c")],
  [
    "the loss of an upstream, whose readers may then read its new stack",
    { "new/main.tf": 'terraform {\n  backend "s3" {}\n}\n' },
    { "network/main.tf": null },
  ],
  ["a stack with the state of its new one", stack("c"), { "d/main.tf": backend("c") }],
  ["a file that its new glob matches", globbing, { "data/x.json": "{}" }],
  ["a first version file above its new stack", stack("new/c"), { "new/.opentofu-version": "1.9.0" }],
  ["a nearer root.hcl for its new unit", unit("more/w"), { "more/root.hcl": BASE["root.hcl"] }],
  ["a policy", edit("lone"), { "policy/main.rego": "package main\n# stricter\n" }],
  ["planlock.yml", edit("a"), entries("path: a, max_destroy: 7")],
])("a pull request is woken, and has to be, by %s", async (_, pull, merge) => {
  const [before, after] = [await discovered(BASE, pull), await discovered({ ...BASE, ...merge }, pull)];
  expect(after.result).not.toEqual(before.result);
  expect(before.footprint).toBeDefined();
  expect(overlap(before.footprint, await moved(BASE, merge))).toBe(true);
});

test("what only git's history shows wakes a pull request too", async () => {
  const [origin, cache] = [new Origin(), new GitCache(scratch())];
  async function footprint(base, head, more = {}) {
    const request = { code: { rules: base, base, head }, limits: DEFAULT_LIMITS, added: [], held: [], lists: [] };
    const signal = new AbortController().signal;
    const outcome = await discover({ ...request, landed: null, ...more }, origin.remote, cache, signal);
    if (outcome.kind !== "discovered") throw new Error(JSON.stringify(outcome));
    return outcome.discovery.footprint;
  }
  const wakes = async (head, from, to) =>
    overlap(await footprint(from, head), await footprint(from, to, { moved: "default-branch" }));
  const main = origin.commit({ ...plainStacks("a", "b", "c"), "old/one.txt": "1\n" });
  const first = origin.commit(edit("a"));
  const second = origin.commit({ "a/more.tf": null, ...edit("b") });
  const copy = origin.commit({ ...edit("a"), "notes.txt": "" }, main);
  const reverted = origin.commit({ "a/more.tf": null });
  const other = origin.commit(edit("c"), main);
  const adding = origin.commit({ "old/two.txt": "2\n" }, main);
  const renamed = origin.commit({ old: null, "new/one.txt": "1\n" }, main);
  origin.git("checkout", "--quiet", "--detach", other);
  origin.git("merge", "--quiet", "--no-commit", first);
  const amended = origin.commit({ "notes.txt": "" });
  const undone = origin.commit({ "notes.txt": null }, copy);
  expect({
    "the revert of what its merge commit has too": await wakes(amended, copy, undone),
    "an unrelated merge": await wakes(second, main, other),
    "the merge of a commit that it undoes": await wakes(second, main, first),
    "the revert of a change that it has too": await wakes(first, copy, reverted),
    "the rename of a directory that it adds to": await wakes(adding, main, renamed),
    "a force push that drops one of its commits": await wakes(second, first, other),
  }).toEqual({
    "the revert of what its merge commit has too": true,
    "an unrelated merge": false,
    "the merge of a commit that it undoes": true,
    "the revert of a change that it has too": true,
    "the rename of a directory that it adds to": true,
    "a force push that drops one of its commits": true,
  });
});
