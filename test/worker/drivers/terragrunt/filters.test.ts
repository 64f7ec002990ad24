import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { expect, it } from "vitest";
import { scratch, writeFiles } from "../../support/bench.ts";
import { INCLUDE, startTerragruntBench } from "./bench.ts";

const EXCLUDES = ".terragrunt-excludes";
const FILTERS = ".terragrunt-filters";
const GENERATED = "live/s/.terragrunt-stack/made";

const unit = (path, hcl = "") => ({
  [`${path}/terragrunt.hcl`]: INCLUDE + hcl,
  [`${path}/main.tf`]: 'resource "terraform_data" "a" {}',
});
const NEEDS_DB = 'dependencies { paths = ["../db"] }\n';
const FILES = {
  ...unit("live/db"),
  ...unit("live/app", `${NEEDS_DB}locals { read = mark_as_read("\${get_terragrunt_dir()}/../note") }`),
  ...unit("catalog/made", 'dependencies { paths = ["../../../db"] }'),
  "live/note": "",
  "live/s/terragrunt.stack.hcl": 'unit "made" {\n source = "../../catalog/made"\n path = "made"\n}\n',
  // Commits build on each other.
  ...Object.fromEntries([EXCLUDES, FILTERS, `live/${EXCLUDES}`, `live/${FILTERS}`].map((file) => [file, ""])),
};

async function start() {
  const bench = await startTerragruntBench("tofu");
  await bench.worker();
  const stack = async (path, files, settings = {}) => ({
    ...(await bench.unit(path, { ...FILES, ...files }, settings)),
    generatedBy: path === GENERATED ? "live/s/terragrunt.stack.hcl" : null,
  });
  return { ...bench, stack };
}

/** Whether the real `run --all` plans the unit. A script notes its calls in place of the binary. */
async function isPlannedByTerragrunt(path, files, directory) {
  const root = await scratch();
  await writeFiles(root, { ...FILES, ...files, "root.hcl": "" });
  const script = `#!/bin/sh\necho OpenTofu v1.11.5\necho "$1 $PWD" >> ${root}/calls\n`;
  await writeFile(join(root, "binary"), script, { mode: 0o755 });
  const env = { TG_TF_PATH: join(root, "binary"), TG_NON_INTERACTIVE: "true", HOME: root };
  await execa("terragrunt", ["run", "--all", "--", "plan"], { cwd: join(root, directory), env });
  return (await readFile(join(root, "calls"), "utf8")).includes(`plan ${root}/${path}/`);
}

it("skips the units that filter files keep out of `run --all`, and names the file", async () => {
  const bench = await start();
  const rows = [
    [EXCLUDES, "# [old]\r\n\r\ncatalog/**\r\n  db \r\n", "live/db", false],
    [FILTERS, "!./catalog/**\n!./db\n!./live\n", "live/db", true],
    [FILTERS, "./live/a*\n", "live/db", false],
    [`live/${FILTERS}`, "!{./[d]b}\n", "live/db", false],
    [`live/${FILTERS}`, "nothing\n", "live/db", false],
    [`live/${FILTERS}`, "!reading=note\n", "live/app", false],
    [`live/${FILTERS}`, "made...\n", "live/db", true],
    [`live/${FILTERS}`, "!...db\n", GENERATED, false],
    [`live/${FILTERS}`, "!./s | type=stack\n", GENERATED, false],
    [`live/${FILTERS}`, "!app...\n", GENERATED, true],
    [`live/${EXCLUDES}`, "s/**\n", GENERATED, false],
  ] as const;
  for (const [file, text, path, isPlanned] of rows) {
    const files = { [file]: text };
    expect(await isPlannedByTerragrunt(path, files, join(file, "..")), text).toBe(isPlanned);
    const { summary, log, apply } = await bench.plan(await bench.stack(path, files));
    expect(summary?.hasChanges, text + log).toBe(isPlanned);
    expect(summary.skipped, text).toBe(isPlanned ? undefined : `it is filtered out by \`${file}\``);
    if (isPlanned && path === GENERATED) expect(await bench.apply(apply)).toMatchObject({ kind: "applied" });
  }
  const removed = { ...(await bench.stack("live/db", { [EXCLUDES]: "db" })), removed: true };
  expect((await bench.plan(removed)).summary).toMatchObject({ skipped: expect.any(String), bundleDigest: null });
}, 240_000);

it("gives no say to the `exclude_dependencies` of a unit that is filtered out", async () => {
  const bench = await start();
  const block = 'exclude {\n if = true\n actions = ["all"]\n exclude_dependencies = true\n}\n';
  const files = { ...unit("live/app", NEEDS_DB + block), [`live/${EXCLUDES}`]: "app" };
  expect(await isPlannedByTerragrunt("live/db", files, "live")).toBe(true);
  const excludedBy = [{ path: "live/app", generatedBy: null }];
  const { apply, log } = await bench.plan(await bench.stack("live/db", files, { excludedBy }));
  expect(await bench.apply(apply), log).toMatchObject({ kind: "applied" });
});

it("refuses what it cannot decide, with the cause", async () => {
  const bench = await start();
  const broken = unit("live/app", 'dependencies { paths = [get_env("UNSET")] }');
  for (const [files, settings, cause] of [
    [{ [FILTERS]: "./live/** | [main...HEAD]" }, {}, "has the Git filter"],
    [{ [EXCLUDES]: "\uFEFFdb" }, {}, "byte order mark"],
    [{ [FILTERS]: "!db |" }, {}, "cannot parse a filter in `.terragrunt-filters`"],
    [{ ...broken, [`live/${FILTERS}`]: "!app..." }, {}, "could not work out which units"],
    [{}, { envValues: { TG_QUEUE_EXCLUDE_DIR: "live/db" } }, "sets `TG_QUEUE_EXCLUDE_DIR`"],
    [{}, { envValues: { TG_FILTER: "!db" } }, "sets `TG_FILTER`"],
  ] as const) {
    const { problems, log } = await bench.plan(await bench.stack("live/db", files, settings));
    expect(problems?.[0].summary, cause + log).toContain(cause);
  }
});

it("heeds TG_NO_FILTERS_FILE, and starts no apply that only its own variables filter out", async () => {
  const bench = await start();
  const files = { [FILTERS]: "!db", [EXCLUDES]: "app" };
  const planned = await bench.stack("live/db", files, { envValues: { TG_NO_FILTERS_FILE: "true" } });
  const { apply } = await bench.plan(planned);
  const stack = { ...planned, settings: { ...planned.settings, envValues: {} } };
  expect(await bench.apply({ ...apply, stack })).toMatchObject({
    started: false,
    problems: [{ summary: expect.stringContaining("it is filtered out by") }],
  });
});
