import { readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { CLI } from "../../support/installation.mjs";
import { plainStacks } from "../change.ts";
import { Origin, scratch, writeFiles } from "../origin.ts";
import { imported } from "./imported.ts";

test("order groups of hundreds of projects fit in the file", async () => {
  const dirs = Array.from({ length: 300 }, (_, index) => `live/service-${index}`);
  const projects = dirs.map((dir, index) => ({ dir, execution_order_group: index % 2 }));
  const { entries, text } = await imported({ projects }, plainStacks(...dirs));
  expect([entries["live/service-299"].depends_on.length, text.length < 50_000]).toEqual([150, true]);
});

const planlock = (cwd, ...args) => execa(process.execPath, [CLI, ...args], { cwd, reject: false });
const ATLANTIS = "version: 3\nprojects:\n  - {dir: app, workspace: dev}\n";
const REPOSITORY = { ...plainStacks("app"), "app/env/dev.tfvars": "" };

test("the command prints a file that validates, wherever it is run and the atlantis.yaml lies", async () => {
  const [origin, elsewhere] = [new Origin(), scratch()];
  origin.commit({ ...REPOSITORY, "atlantis.yaml": `\uFEFF${ATLANTIS}automerge: yes\n`.replaceAll("\n", "\r\n") });
  writeFiles(elsewhere, { "generated.yaml": ATLANTIS });
  writeFiles(origin.directory, { "planlock.yml": "" });
  const runs = await Promise.all([
    planlock(join(origin.directory, "app"), "import-atlantis"),
    planlock(elsewhere, "import-atlantis", join(origin.directory, "atlantis.yaml")),
    planlock(origin.directory, "import-atlantis", join(elsewhere, "generated.yaml")),
  ]);
  const [{ stdout, stderr }] = runs;
  expect(stdout).toContain("var_files: [env/dev.tfvars]");
  expect(stderr).toMatch(/^..\/atlantis.yaml:4: note: `automerge`/);
  expect(runs.map((run) => [run.exitCode, run.stdout])).toEqual(runs.map(() => [0, stdout]));
  expect(readFileSync(join(origin.directory, "planlock.yml"), "utf8")).toBe("");
  writeFiles(origin.directory, { "planlock.yml": stdout });
  expect((await planlock(origin.directory, "validate")).stdout).toBe("planlock.yml is valid. Found 1 stack.");
});

test.each([
  [{}, "atlantis.yaml: The file cannot be read."],
  [{ "atlantis.yaml": "repos: []" }, "`version` is missing"],
  [{ "atlantis.yaml": "version: 3\nprojects:\n  - dir: ../x" }, "atlantis.yaml:3: `projects[0].dir` is not valid"],
  [{ "atlantis.yaml": ATLANTIS, ".terraform-version": "newest" }, ".terraform-version: "],
])("with %j it prints nothing, and says why", async (files, why) => {
  const directory = scratch();
  writeFiles(directory, { ...REPOSITORY, ...files });
  expect(await planlock(directory, "import-atlantis")).toMatchObject({
    exitCode: 1,
    stdout: "",
    stderr: expect.stringContaining(why),
  });
});
