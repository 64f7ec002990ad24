import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { runAffected } from "../../src/cli/affected.ts";
import { runStacks } from "../../src/cli/stacks.ts";
import { runValidate } from "../../src/cli/validate.ts";
import { localStacks } from "../../src/discovery/local/local.ts";
import { backend, calls, entries, plainStacks, resource } from "../discovery/change.ts";
import { Origin, scratch, writeFiles } from "../discovery/origin.ts";

const FILES = {
  "live/a/main.tf": backend("a") + calls("../../modules/m"),
  "b/main.tf": backend("b"),
  "modules/m/main.tf": resource(),
  "planlock.yml": "max_destroy: 2\n",
};

async function run(action: () => Promise<number>) {
  const spies = [process.stdout, process.stderr].map((stream) => vi.spyOn(stream, "write").mockReturnValue(true));
  try {
    const exit = await action();
    const [out = "", err = ""] = spies.map((spy) => spy.mock.calls.map(([text]) => text).join(""));
    return { exit, out, err };
  } finally {
    for (const spy of spies) spy.mockRestore();
  }
}

function outsideGit(): string {
  const directory = scratch();
  writeFiles(directory, FILES);
  return directory;
}

function insideGit(): string {
  const origin = new Origin();
  origin.commit(FILES);
  return origin.directory;
}

test.each([insideGit, outsideGit])(
  "stacks, affected --files and validate work from a subdirectory: %o",
  async (make) => {
    const cwd = join(make(), "live");
    expect(JSON.parse((await run(() => runStacks({ json: true, cwd }))).out)).toEqual([
      { id: "live/a", path: "live/a", kind: "module", depends_on: [] },
    ]);
    const affected = async (...files: string[]) =>
      JSON.parse((await run(() => runAffected({ json: true, files, cwd }))).out);
    expect(await affected("../modules/m/main.tf")).toEqual([
      { id: "live/a", path: "live/a", reason: "its module `modules/m/main.tf` changed", direct: true },
    ]);
    expect(await affected("../b/deleted.tf", "README.md")).toMatchObject([{ id: "b" }]);
    expect((await run(() => runAffected({ files: ["../gone/main.tf"], cwd }))).err).toContain("Use `--base`");
    expect(await affected("a")).toMatchObject([{ id: "live/a" }]);
    expect(await affected("../planlock.yml")).toHaveLength(2);
    expect(await run(() => runValidate({ cwd }))).toEqual({
      exit: 0,
      out: "planlock.yml is valid. Found 2 stacks.\n",
      err: "",
    });
  },
);

test("affected --base merges uncommitted work onto the base, and leaves the repository as it was", async () => {
  const origin = new Origin();
  const first = origin.commit({ ...FILES, ".gitignore": "*.log\n" });
  origin.commit({ "c/main.tf": backend("c") + calls("../modules/m"), "d/main.tf": backend("d") });
  origin.commit({ b: null }, first);
  writeFiles(origin.directory, { "modules/m/new.tf": "# new", "live/a/x.log": "" });
  const snapshot = () => [origin.git("status", "--porcelain"), origin.git("count-objects")];
  const before = snapshot();
  expect((await run(() => runAffected({ base: "main", cwd: join(origin.directory, "live") }))).out).toBe(
    [
      "b       removed: its directory was deleted, or moved away from its state",
      "c       its module `modules/m/new.tf` was added",
      "live/a  its module `modules/m/new.tf` was added\n",
    ].join("\n"),
  );
  expect(snapshot()).toEqual(before);
});

test("mistakes exit 1 with a cause", async () => {
  const cwd = insideGit();
  writeFiles(cwd, { "other.yml": "\nmax_destory: 1", "b/bad.tf": "a b c" });
  const cases: [() => Promise<number>, string][] = [
    [
      () => runValidate({ file: "other.yml", cwd }),
      "other.yml:2: `max_destory` is not a known key.\n  Did you mean `max_destroy`?\n",
    ],
    [() => runValidate({ file: "none.yml", cwd }), "none.yml: The file cannot be read."],
    [() => runStacks({ cwd }), "b/bad.tf:1: This is not valid HCL."],
    [() => runAffected({ cwd }), "--base REF"],
    [() => runAffected({ base: "--nope", cwd }), "is not a branch or commit"],
    [() => runAffected({ base: "main", cwd: outsideGit() }), "needs a git repository"],
    [() => runAffected({ files: ["../x"], cwd }), "outside the repository"],
  ];
  for (const [action, message] of cases) {
    expect(await run(action)).toMatchObject({ exit: 1, err: expect.stringContaining(message) });
  }
});

test("the commands show the graph, and refuse a broken one", async () => {
  const cwd = scratch();
  const layers = [
    "path: net, targets: [eu, us], workspace: '{target}'",
    "path: app, inputs: {id: {from: net@eu, output: id}}",
    "path: hosts, targets_from: {from: app, output: names}, workspace: '{target}'",
  ];
  writeFiles(cwd, {
    ...plainStacks("app", "hosts", "net"),
    "unit/terragrunt.hcl": "",
    "unit/main.tf": backend("unit"),
    ...entries(...layers),
  });
  expect(JSON.parse((await run(() => runStacks({ json: true, cwd }))).out)).toEqual([
    { id: "app", path: "app", kind: "module", depends_on: ["net@eu"] },
    { id: "hosts", path: "hosts", kind: "module", depends_on: ["app"] },
    { id: "net@eu", path: "net", kind: "module", depends_on: [] },
    { id: "net@us", path: "net", kind: "module", depends_on: [] },
    { id: "unit", path: "unit", kind: "terragrunt", depends_on: [] },
  ]);
  expect(JSON.parse((await run(() => runAffected({ json: true, files: ["app"], cwd }))).out)).toMatchObject([
    { id: "app", direct: true },
    { id: "hosts", direct: false, reason: "it reads outputs of `app`" },
  ]);

  const first = await localStacks(cwd);
  const state = first.ok ? first.value.stacks[1]!.state : "";
  const listed = await localStacks(cwd, [{ state, output: "names", names: ["a"] }]);
  expect(listed).toMatchObject({
    value: {
      stacks: ["net@eu", "app", "hosts", "hosts@a", "net@us", "unit"].map((id) =>
        id.startsWith("hosts") ? { id, links: { after: [state] } } : { id },
      ),
    },
  });

  writeFiles(cwd, entries(...layers, "path: net, depends_on: [app, unti]"));
  const { exit, err } = await run(() => runValidate({ cwd }));
  expect(exit).toBe(1);
  expect(err).toContain("planlock.yml:3: These stacks need each other in a cycle: `app` → `net@eu` → `app`.");
  expect(err).toContain("Did you mean `unit`?");
});

test("localStacks lists what git would commit, and fills placeholders from the remote", async () => {
  const origin = new Origin();
  origin.commit({ ...FILES, ".gitignore": "*.log\n", "planlock.yml": "max_destroy: 2\nworkspace: '{owner}-{repo}'" });
  writeFiles(origin.directory, { live: null, "b/new.tf": "", "b/x.log": "" });
  expect(await localStacks(origin.directory)).toMatchObject({
    problems: [{ remedy: expect.stringContaining("remote") }],
  });
  origin.git("remote", "add", "origin", "git@example.com:acme/infra.git");
  expect(await localStacks(join(origin.directory, "b"))).toMatchObject({
    value: {
      root: origin.directory,
      files: [".gitignore", "b/main.tf", "b/new.tf", "modules/m/main.tf", "planlock.yml"],
      stacks: [{ id: "b", settings: { workspace: "acme-infra" }, rules: { maxDestroy: 2 } }],
    },
  });
});

test.each([
  ["[liv]", 1, "planlock.yml:5: The freeze `holiday` freezes nothing: `liv` matches no stack."],
  ["[liv, 'c/*']", 1, "none of its `stacks` matches a stack"],
  ["[live, c]", 0, "The freeze for `c` matches no stack."],
  ["[live]", 0, ""],
  ["[]", 0, ""],
])("validate fails on a freeze that freezes nothing: %s", async (stacks, exit, message) => {
  const cwd = outsideGit();
  const freeze = ["- name: holiday", "  cron: 0 17 * * 5", "  duration: 1h", `  stacks: ${stacks}`];
  writeFiles(cwd, { "planlock.yml": ["freezes:", ...freeze].join("\n") });
  expect(await run(() => runValidate({ cwd }))).toMatchObject({
    exit,
    err: message && expect.stringContaining(message),
  });
});
