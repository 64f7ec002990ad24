import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { CLI } from "../../test/support/installation.mjs";
import { ratioRow, summarize } from "../figures.mjs";
import { cpuSince, cpuTimes } from "../usage.mjs";

const [ACCOUNTS, UNITS_EACH, MODULES] = [20, 50, 10];

const ROOT = `locals {
  account = read_terragrunt_config(find_in_parent_folders("account.hcl"))
}

remote_state {
  backend = "s3"
  config = {
    bucket = "state-\${local.account.locals.name}"
    key    = "\${path_relative_to_include()}/tofu.tfstate"
    region = "us-east-1"
  }
}

inputs = local.account.locals
`;

const MODULE = `terraform {
  backend "s3" {}
}

variable "label" {}
variable "network" { default = null }

resource "terraform_data" "it" {
  input = [var.label, var.network]
}

output "id" {
  value = terraform_data.it.id
}
`;

const DEPENDENCY = `dependency "network" {
  config_path  = "../u0"
  mock_outputs = { id = "mock" }
}
`;

const unit = (label, index) => `include "root" {
  path = find_in_parent_folders("root.hcl")
}

terraform {
  source = "../../../modules/m${index % MODULES}"
}

${index === 0 ? "" : DEPENDENCY}
inputs = {
  label   = "${label}"
  network = ${index === 0 ? "null" : "dependency.network.outputs.id"}
}
`;

/** No two units are alike. In each account all read the outputs of the first, which makes 980 edges. */
function repositoryFiles() {
  const files = { "live/root.hcl": ROOT };
  for (let index = 0; index < MODULES; index++) files[`modules/m${index}/main.tf`] = `# m${index}\n${MODULE}`;
  for (let account = 0; account < ACCOUNTS; account++) {
    files[`live/a${account}/account.hcl`] = `locals {\n  name = "a${account}"\n}\n`;
    for (let index = 0; index < UNITS_EACH; index++)
      files[`live/a${account}/u${index}/terragrunt.hcl`] = unit(`a${account} u${index}`, index);
  }
  return files;
}

/** Each command is a new process, and neither program keeps anything between runs. */
export async function manyUnits({ runs, nodeArgs }) {
  const cwd = await mkdtemp(join(tmpdir(), "planlock-bench-"));
  const env = { PATH: process.env.PATH, HOME: cwd };
  const run = (file, ...args) => promisify(execFile)(file, args, { cwd, env, maxBuffer: Infinity });
  const git = (...args) => run("git", "-c", "user.name=Bench", "-c", "user.email=bench@localhost", ...args);
  async function time(listed, ...command) {
    const [before, startedAt] = [cpuTimes(), performance.now()];
    const { stdout } = await run(...command);
    const sample = { ms: performance.now() - startedAt, cpu: { all: cpuSince(before).children } };
    assert.equal(JSON.parse(stdout).length, listed);
    return sample;
  }
  try {
    for (const [path, text] of Object.entries(repositoryFiles())) {
      await mkdir(join(cwd, dirname(path)), { recursive: true });
      await writeFile(join(cwd, path), text);
    }
    await git("init", "--quiet", "--initial-branch=main");
    await git("add", "--all");
    await git("commit", "--quiet", "--message=Add the units");
    await git("switch", "--quiet", "--create=change");
    await writeFile(join(cwd, "live/a0/u0/terragrunt.hcl"), unit("changed", 0));
    await git("commit", "--quiet", "--all", "--message=Change one unit");

    const [found, affected] = [[], []];
    for (let turn = 0; turn < runs; turn++) {
      const flags = ["--json", "--dependencies", "--reading", "--include"];
      found.push(await time(ACCOUNTS * UNITS_EACH, "terragrunt", "find", ...flags));
      affected.push(await time(UNITS_EACH, process.execPath, ...nodeArgs, CLI, "affected", "--json", "--base=main"));
    }
    const [baselineMs, ms] = [summarize("terragrunt find", found), summarize("planlock affected", affected)];
    const work = "`planlock affected` on 1,000 Terragrunt units";
    return [ratioRow({ work, ms, baseline: "`terragrunt find`", baselineMs, atMost: 0.5 })];
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
}
