import fc from "fast-check";
import { expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/config/operator/allowlist.ts";
import { Config } from "../../../src/config/repository/config.ts";
import { compare } from "../../../src/discovery/changes/compare.ts";
import { Codebase } from "../../../src/discovery/modules/codebase.ts";
import { Sources } from "../../../src/discovery/modules/sources.ts";
import { DefaultBranch } from "../../../src/discovery/roots/default-branch.ts";
import { ScanCache } from "../../../src/discovery/roots/scan-cache.ts";
import { discoveryMemory } from "../../../worker/discovery-process/discover.ts";
import { backend, calls, entries, plainStacks, resource, treeOf } from "../change.ts";
import { INCLUDE, ROOT_HCL, source } from "../terragrunt/units.ts";

const PARTIAL = 'terraform {\n  backend "s3" {}\n}\n';
const KEYED = "backend: {bucket: b, key: '{repo}/{stack}/{target}'}";
const READER = 'data "terraform_remote_state" "a" {\n  backend = "s3"\n  config = { bucket = "b", key = "a" }\n}\n';
const LISTED = `path: app, targets_from: {from: b, output: hosts}, ${KEYED}`;
const FILED = "path: d, backend_files: [state.hcl]";

/** What each file may hold. The first is the usual one, and null is no file. */
const CHOICES = {
  "planlock.yml": [
    entries(LISTED, FILED)["planlock.yml"],
    entries(`path: app, targets: [x, y], ${KEYED}`, FILED, "path: c, vars: {key: given}")["planlock.yml"],
    entries(LISTED, FILED, "path: a, workspace: other", "path: c, env_values: {TF_VAR_key: env}")["planlock.yml"],
    "ignore: [b]",
    "stacks: 1",
    null,
  ],
  "a/main.tf": [backend("a") + calls("../modules/m"), backend("moved"), backend("b"), "broken {", null],
  "a/override.tf": [null, backend("overridden"), { link: "../shared/state.tf" }],
  "a/main.tofu": [null, backend("tofu")],
  "b/main.tf": [backend("b") + resource('file("../data/${trimspace(file("name.txt"))}")') + READER, backend("b"), null],
  "b/name.txt": ["one", "two", null],
  "b/src/new.js": [null, "1"],
  "c/main.tf": [`${backend("${var.key}")}variable "key" {\n  default = "c"\n}\n`, backend("c"), null],
  "c/terraform.tfvars": [null, 'key = "set"', 'key = "a"', "key ="],
  "d/main.tf": [PARTIAL, PARTIAL + resource()],
  "d/state.hcl": ['bucket = "b"\nkey = "d"', 'bucket = "b"\nkey = "e"', null],
  "e/state.tf": [{ link: "../shared/state.tf" }, { link: "../shared/none.tf" }, backend("linked"), null],
  "e/main.tf": [resource(), resource('"${path.cwd}"')],
  "shared/state.tf": [backend("linked"), backend("relinked"), null],
  "app/main.tf": [PARTIAL, PARTIAL + resource()],
  "data/one": ["1", "2", null],
  "data/two": ["1", "2"],
  "modules/m/main.tf": [resource(), resource("2"), null],
  "live/root.hcl": [ROOT_HCL, ROOT_HCL.replace('"b"', '"${basename(get_repo_root())}"')],
  "live/u/terragrunt.hcl": [INCLUDE + source("../../modules/m"), INCLUDE, null],
  ".terraform-version": [null, "1.9.0", "1.10.0"],
  "README.md": [null, "# infra"],
};
const USUAL = Object.fromEntries(Object.entries(CHOICES).map(([path, [first]]) => [path, first]));
const edit = fc.constantFrom(...Object.entries(CHOICES).flatMap(([path, all]) => all.map((one) => [path, one])));
const edits = (maxLength) => fc.array(edit, { maxLength }).map(Object.fromEntries);
const seldom = (usual, other) =>
  fc.oneof({ weight: 4, arbitrary: fc.constant(usual) }, { weight: 1, arbitrary: other });

const requests = fc.record({
  merge: seldom({}, edits(3)),
  base: seldom(null, edits(1)),
  change: edits(4),
  repo: seldom("infra", fc.constant("other")),
  hosts: seldom(["x"], fc.subarray(["x", "y"])),
  added: fc.subarray(["a", "b", "c", "d", "e", "app", "live/u"]),
  earlierApplies: seldom(undefined, fc.constant(true)),
});

/** One request: its trees cannot be read once it has ended. */
function startRequest() {
  const ending = new AbortController();
  const open = (files) => {
    const tree = treeOf(files);
    return { ...tree, read: async (paths) => (ending.signal.throwIfAborted(), await tree.read(paths)) };
  };
  return { open, signal: ending.signal, end: () => ending.abort() };
}

test("a run of requests gets the same answers with one memory as with none", async () => {
  const named = { owner: "acme", repo: "infra", sources: new Sources() };
  const { value: plain } = await DefaultBranch.of(
    treeOf(plainStacks("b")),
    new Config(),
    { limits: DEFAULT_LIMITS, lists: [] },
    named,
  );
  const { id: state } = plain.defaultScan.at("b").state;
  const seen = { answers: 0, scans: [] };
  const property = fc.asyncProperty(
    edits(3),
    fc.array(requests, { minLength: 6, maxLength: 6 }),
    async (start, all) => {
      const { sources, last } = discoveryMemory();
      let files = { ...USUAL, ...start };
      for (const { merge, base: stacked, change, repo, hosts, ...more } of all) {
        files = { ...files, ...merge };
        const { open, signal, end } = startRequest();
        const rules = open(files);
        const base = stacked === null ? rules : open({ ...files, ...stacked });
        const lists = [{ state, output: "hosts", names: hosts }];
        const merged = open({ ...files, ...stacked, ...change });
        const question = {
          ...more,
          rules,
          base,
          merged,
          lists,
          held: [],
          limits: DEFAULT_LIMITS,
          comparesStates: true,
        };
        const context = { owner: "acme", repo, signal };
        const alone = await compare(question, { ...context, sources: new Sources() });
        const shared = await last.use(rules, lists, { ...context, sources }, async (cached) => {
          const scanDefaultBranch = async (tree, ...rest) => {
            const scan = await cached.scanDefaultBranch(tree, ...rest);
            if (tree === rules && rest.at(-1).checkout === undefined) seen.scans.push(scan);
            return scan;
          };
          return compare(question, { ...cached, scanDefaultBranch });
        });
        end();
        expect(shared).toEqual(alone);
        seen.answers += Number(alone.ok && alone.value.stacks.length > 0);
      }
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 20 });
  expect(seen.answers).toBeGreaterThan(50);
  expect(seen.scans.length - new Set(seen.scans).size).toBeGreaterThan(25);
});

test("a tree's modules are the same whether or not it shares them with an earlier tree", async () => {
  const reader = { sources: new Sources() };
  const load = async (files, earlier?) => (await Codebase.of(treeOf(files), () => false, reader, [], earlier)).value;
  let shared = 0;
  const property = fc.asyncProperty(edits(8), edits(8), async (start, change) => {
    const earlier = await load({ ...USUAL, ...start });
    const files = { ...USUAL, ...start, ...change };
    const [alone, sharing] = [await load(files), await load(files, earlier)];
    for (const directory of new Set([...alone.directories(), ...earlier.directories()])) {
      for (const dialect of ["tofu", "terraform"]) {
        const module = await sharing.module(directory, dialect);
        expect(module).toEqual(await alone.module(directory, dialect));
        shared += Number(module === (await earlier.module(directory, dialect)));
      }
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
  expect(shared).toBeGreaterThan(500);
});

function cachedScanner() {
  const [last, sources] = [new ScanCache(), new Sources()];
  return (tree, work = (scan) => scan, signal?) =>
    last.use(tree, [], { owner: "acme", repo: "infra", sources, signal }, async (cached) =>
      work((await cached.scanDefaultBranch(tree, new Config(), [], cached)).value),
    );
}

const FILES = { "a/main.tf": backend("a") + resource('file("name.txt")'), "a/name.txt": "one" };
const inputs = (scan) => scan.inputs(scan.roots[0]);

test("a cached scan reads files and heeds the signal of the request that has it, and of no other", async () => {
  const use = cachedScanner();
  const [first, second] = [startRequest(), startRequest()];
  const scan = await use(first.open(FILES), undefined, first.signal);
  first.end();
  await expect(scan.tree.read(["a/name.txt"])).rejects.toThrow("after its request ended");
  expect((await use(second.open(FILES), inputs, second.signal)).files.has("a/name.txt")).toBe(true);
  expect(await use(treeOf(FILES))).toBe(scan);
});

test("a request that fails or is aborted leaves no scan to the next", async () => {
  const use = cachedScanner();
  const [unreachable, aborted] = [startRequest(), startRequest()];
  unreachable.end();
  await use(treeOf(FILES));
  await expect(use(unreachable.open(FILES), inputs)).rejects.toThrow("aborted");
  await use(treeOf(FILES), (scan) => (aborted.end(), inputs(scan).catch(() => {})), aborted.signal);
  expect((await use(treeOf(FILES), inputs)).problems).toEqual([]);
});

test("only the last scan is kept, and two requests at once do not share it", async () => {
  const use = cachedScanner();
  const scan = await use(treeOf(FILES));
  const [first, second] = await Promise.all([use(treeOf(FILES)), use(treeOf(FILES))]);
  expect([first === scan, second === scan]).toEqual([true, false]);
  await use(treeOf(plainStacks("b")));
  expect([first, second]).not.toContain(await use(treeOf(FILES)));
});

test.each([
  ["absent", new Map([["vendor", { summary: "It is private.", remedy: "List it." }]])],
  ["submodules", ["a"]],
  ["lfs", new Set(["a/name.txt"])],
])("a tree that differs only in `%s` is scanned again", async (key, value) => {
  const use = cachedScanner();
  const scan = await use(treeOf(FILES));
  expect(await use({ ...treeOf(FILES), [key]: value })).not.toBe(scan);
});

test("a checkout of another name has a scan of its own", async () => {
  const tree = treeOf({ "live/root.hcl": CHOICES["live/root.hcl"][1], "live/u/terragrunt.hcl": INCLUDE });
  const context = { owner: "acme", repo: "infra", sources: new Sources() };
  const locations = await new ScanCache().use(tree, [], context, async (cached) => {
    const under = async (checkout?) =>
      (await cached.scanDefaultBranch(tree, new Config(), [], { ...cached, checkout })).value.at("live/u").state
        .location;
    return [await under(), await under("tree")];
  });
  expect(locations).toEqual([expect.arrayContaining(["infra"]), expect.arrayContaining(["tree"])]);
});
