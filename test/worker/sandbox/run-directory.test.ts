import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdtemp, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { HTTP_BACKEND, startBench, TOKEN } from "../support/bench.ts";
import { moduleRepository, startWorkerUnder } from "../support/sandboxes.ts";

const GIT = {
  head: "git rev-parse HEAD",
  name: 'basename "$(git rev-parse --show-toplevel)"',
  subject: "git log -1 --format=%s",
  changed: "git status --porcelain --untracked-files=no",
  tracked: "git ls-files main.tf",
  credentials: `grep -rl ${TOKEN.slice(0, -1)}[${TOKEN.at(-1)}] "$(git rev-parse --show-toplevel)" "$HOME"; true`,
};

/** Where each archive goes. `name` keeps tests apart in the machine's /tmp. */
function placesFor(name: string) {
  return {
    data: ".terraform/build/a.zip",
    module: "${module.fetched.path}/a.zip",
    sibling: "../dist/a.zip",
    beside: "../../a.zip",
    home: '${pathexpand("~/build/a.zip")}',
    cache: '${pathexpand("~/.cache/build/a.zip")}',
    hidden: '${pathexpand("~/.a.zip")}',
    temporary: "${data.external.facts.result.temporary}/a.zip",
    tmp: `/tmp/${name}.zip`,
    below: `/tmp/${name}/deep/a.zip`,
  };
}

describe.each(["bubblewrap", "user", "none"])("under %s", (sandbox) => {
  it("a stack has a clone at one path, and its apply gets what its plan wrote anywhere", async () => {
    const bench = await startBench();
    await startWorkerUnder(bench, sandbox, ["archive", "external"]);
    const name = `archive-${randomBytes(6).toString("hex")}`;
    const inTmp = [`/tmp/${name}.zip`, `/tmp/${name}`];
    const clearTmp = () => Promise.all(inTmp.map((path) => rm(path, { recursive: true, force: true })));
    onTestFinished(clearTmp);
    const source = await moduleRepository(bench, { "main.tf": 'output "path" { value = path.module }' });
    const facts = Object.entries({ ...GIT, temporary: "echo $TMPDIR" })
      .map(([key, command]) => `\\"${key}\\": \\"$({ ${command}; } 2>&1)\\"`)
      .join(", ");
    const places = Object.entries(placesFor(name)).map(([key, path]) => `${key} = "${path}"`);
    const stack = await bench.stack(
      {
        "app/facts.sh": `echo "{${facts}}"`,
        "app/main.tf": `${HTTP_BACKEND}
          module "fetched" { source = "${source}" }
          data "external" "facts" { program = ["sh", "facts.sh"] }
          data "archive_file" "all" {
            for_each    = { ${places.join(", ")} }
            type        = "zip"
            output_path = each.value
            source {
              filename = "place"
              content  = each.key
            }
          }
          resource "terraform_data" "upload" {
            for_each = data.archive_file.all
            input    = [path.cwd, abspath(path.root), module.fetched.path]
            provisioner "local-exec" {
              command = "echo '\${each.value.output_sha256}  \${each.value.output_path}' | sha256sum -c && git diff --quiet HEAD"
            }
          }
          output "facts" { value = merge(data.external.facts.result, { cwd = path.cwd, module = module.fetched.path }) }`,
      },
      { requireLockFile: false },
    );
    const job = await bench.planned(stack);
    // As on another machine.
    await clearTmp();
    const run = await bench.offer(job);
    const outcome = await bench.outcomeOf(run);
    expect(outcome, String(await bench.artifacts.readLog(run.id))).toMatchObject({ kind: "applied" });
    const { outputs, resources } = bench.states.state("app");
    expect(resources.find((resource) => resource.name === "upload").instances).toHaveLength(places.length);
    expect(outputs.facts.value).toMatchObject({
      cwd: expect.stringMatching(/^\/tmp\/planlock-\w{12}\/work\/infra\/app$/),
      module: ".terraform/modules/fetched",
      head: stack.code.base,
      name: "infra",
      subject: "Change",
      changed: "",
      tracked: "main.tf",
      credentials: "",
    });
    expect(inTmp.some((path) => existsSync(path))).toBe(sandbox === "none");

    const again = await bench.run({ kind: "plan", stack, preview: true, given: {} });
    expect(again).toMatchObject({ summary: { hasChanges: false } });
  });
});

it("keeps a stack's own `TF_DATA_DIR`, and takes no backend or workspace from a committed data directory", async () => {
  const bench = await startBench();
  await startWorkerUnder(bench, "bubblewrap");
  const source = await moduleRepository(bench, { "main.tf": 'output "path" { value = path.module }' });
  const backend = { type: "http", config: { address: bench.states.address("other") } };
  const files = {
    "app/main.tf": `${HTTP_BACKEND}module "m" { source = "${source}" }\noutput "path" { value = module.m.path }`,
    "app/.terraform/environment": "prod",
    "data/app/terraform.tfstate": JSON.stringify({ version: 3, backend }),
  };
  const stack = await bench.stack(files, { envValues: { TF_DATA_DIR: "../data/app" } });
  expect(await bench.run(await bench.planned(stack))).toMatchObject({ kind: "applied" });
  expect(bench.states.state("app").outputs.path.value).toBe("../data/app/modules/m");

  for (const [envValues, cause] of [
    [{}, "selects a workspace"],
    [{ TF_DATA_DIR: "/tmp/data" }, "inside the checkout"],
  ] as const) {
    const refused = await bench.run({ kind: "plan", stack: await bench.stack({}, { envValues }), preview: true });
    expect(refused).toMatchObject({ problems: [{ summary: expect.stringContaining(cause) }] });
  }
});

it("starts no apply that lacks a file which its plan wrote elsewhere on the machine", async () => {
  const bench = await startBench();
  await bench.worker();
  const elsewhere = await mkdtemp("/var/tmp/worker-test-");
  onTestFinished(() => rm(elsewhere, { recursive: true }));
  const main = `${HTTP_BACKEND}
    data "archive_file" "a" {
      type        = "zip"
      source_file = "main.tf"
      output_path = "${elsewhere}/a.zip"
    }
    resource "terraform_data" "a" {}`;
  const job = await bench.planned(await bench.stack({ "app/main.tf": main }, { requireLockFile: false }));
  await rename(join(elsewhere, "a.zip"), join(elsewhere, "away"));
  expect(await bench.run(job)).toMatchObject({
    kind: "plan-unusable",
    problem: { summary: expect.stringContaining("has no such file") },
  });
  await rename(join(elsewhere, "away"), join(elsewhere, "a.zip"));
  expect(await bench.run(job)).toMatchObject({ kind: "applied" });
});
