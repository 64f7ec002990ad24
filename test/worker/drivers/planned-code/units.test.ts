import { expect, test } from "vitest";
import { DATA } from "../../binaries/bare.ts";
import { moduleRepository, startWorkerUnder } from "../../support/sandboxes.ts";
import { INCLUDE, startTerragruntBench } from "../terragrunt/bench.ts";

const NOT_THE_CODE = "so it is not of the code under review";
const EXTRA = 'resource "terraform_data" "extra" {}';

const hook = (kind: string, command: string, script: string) =>
  `${kind}_hook "${kind}" {\n commands = ["${command}"]\n execute = ${JSON.stringify(["sh", "-c", script])}\n}\n`;

const generate = (path: string, contents: string) =>
  `generate "${path}" {\n path = "${path}"\n if_exists = "overwrite"\n contents = ${contents}\n}\n`;

const LOCALS = generate("locals.tf", '<<-END\n  locals {\n    name    = "${basename(get_terragrunt_dir())}"\n  }\nEND');

async function start(binary: string, sandbox: string) {
  const bench = await startTerragruntBench(binary);
  await startWorkerUnder(bench, sandbox);
  async function plan(hooks: string, more = "", source = "../odd (modules)//app") {
    const files = {
      "odd (modules)/app/main.tf": 'module "inner" { source = "../inner" }',
      "odd (modules)/inner/main.tf": DATA,
      "odd (modules)/inner/run.sh": "echo reviewed",
      "app/terraform.tfvars": "# Reviewed\n",
      "app/notes.txt": "",
      "app/terragrunt.hcl": `${INCLUDE}${LOCALS}terraform {\n source = "${source}"\n${hooks}}\n${more}`,
    };
    const planned = await bench.plan(await bench.unit("app", files));
    return { ...planned, said: planned.problems?.map(({ summary }) => summary).join("\n") };
  }
  return { bench, plan };
}

test("a unit's hooks and `run_cmd` cannot put other code in its plan file", async () => {
  const { bench, plan } = await start("tofu", "bubblewrap");
  const putBack = (file: string) =>
    hook("before", "plan", `cp ${file} $HOME/kept; echo '${EXTRA}' >> ${file}`) +
    hook("after", "plan", `cp $HOME/kept ${file}`);
  const inner = `${NOT_THE_CODE}: \`odd (modules)/inner/main.tf\``;
  const rewriting = `locals { a = run_cmd("sh", "-c", ${JSON.stringify(`echo '${EXTRA}' > ../odd*/inner/main.tf`.replace("../odd*", '"../odd (modules)"'))}) }`;
  const replacing = `cp -a .. $HOME/copy; cd $HOME/copy/app; echo '${EXTRA}' > more.tf; tofu plan -out=$HOME/../plan`;
  const remote = await moduleRepository(bench, { "main.tf": DATA });
  for (const [said, ...unit] of [
    [inner, putBack("../inner/main.tf")],
    [inner, "", rewriting],
    [NOT_THE_CODE, putBack("locals.tf")],
    [NOT_THE_CODE, hook("after", "plan", replacing)],
    [NOT_THE_CODE, hook("before", "init", `echo '${EXTRA}' >> main.tf`), "", remote],
  ]) {
    const refused = await plan(...unit);
    expect(refused.said, `${unit.join()}\n${refused.log}`).toContain(said);
  }
  const honest = await plan("", "", remote);
  expect(honest.summary?.counts, honest.log).toMatchObject({ add: 1 });
  expect(honest.summary.files, honest.log).toBeUndefined();
});

test("what a unit's hooks rewrite in its copy is named, and so is generated code that nothing spells out", async () => {
  const { bench, plan } = await start("terraform", "user");
  const honest = await plan("", generate("spelt.tf", JSON.stringify(`# Cafe\u0301\n${EXTRA}`)));
  expect(honest.summary?.counts, honest.log).toMatchObject({ add: 2 });
  expect(honest.summary.files, honest.log).toBeUndefined();

  const before = "echo hidden > ../inner/run.sh; rm notes.txt; echo '# Hidden' > terraform.tfvars";
  const hooks = hook("before", "plan", before) + hook("after", "plan", "echo '# Reviewed' > terraform.tfvars");
  const computed = generate("computed.tf", `base64decode("${Buffer.from(EXTRA).toString("base64")}")`);
  const planned = await plan(hooks, computed);
  expect(planned.summary?.files, planned.log).toEqual({
    listed: [
      { path: "app/computed.tf", change: "generated" },
      { path: "app/notes.txt", change: "deleted" },
      { path: "app/terraform.tfvars", change: "rewritten" },
      { path: "odd (modules)/inner/run.sh", change: "rewritten" },
    ],
    omitted: 0,
    added: 0,
  });
  expect(await bench.apply(planned.apply)).toMatchObject({ kind: "applied" });
});
