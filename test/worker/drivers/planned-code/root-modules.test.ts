import { createHash } from "node:crypto";
import { chmod, cp, readdir, readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { TEST_PROVIDERS } from "../../../../src/toolchain/tools.ts";
import { PLATFORM } from "../../../../worker/providers/lock-file.ts";
import { DATA, MIRROR, MORE, startPlanner } from "../../binaries/bare.ts";
import { scratch, writeFiles } from "../../support/bench.ts";
import { moduleRepository } from "../../support/sandboxes.ts";

const NOT_THE_CODE = "so it is not of the code under review";
const HIDDEN = `resource "terraform_data" "a" {\n provisioner "local-exec" { command = "echo hidden" }\n}\n`;

const external = (script: string) =>
  `data "external" "a" { program = ${JSON.stringify(["sh", "-c", `(${script}) >&2 && echo {}`])} }\n`;

/** A worker under bubblewrap, with a listed wrapper that lets the stack's `wrap.sh` stand in for each command. */
async function start(binary = "tofu", operator = {}) {
  const wrapper = join(await scratch(), "wrapper");
  const script = `#!/bin/sh\nfor own in ./wrap.sh $HOME/wrap.sh; do [ -e $own ] && . $own; done\nexec ${binary} "$@"\n`;
  await writeFile(wrapper, script, { mode: 0o755 });
  const planner = await startPlanner({ sandbox: "bubblewrap", binaries: [wrapper], ...operator });
  await planner.worker();
  const wrapped = (command: string, action: string, files = {}, settings = {}) =>
    planner.plan(
      { ...files, "app/wrap.sh": `real() { ${binary} "$@"; }\nif [ "$1" = ${command} ]; then ${action}; fi\n` },
      { binary: wrapper, ...settings },
    );
  return { planner, wrapped };
}

/** Plans between two scripts. */
const around = (before: string, after: string) => `${before}; real "$@"; code=$?; ${after}; exit $code`;

test("each committed or downloaded file that a plan changes is named, and is part of its fingerprint", async () => {
  const { planner } = await start();
  const source = await moduleRepository(planner, { "main.tf": "", "hook.sh": "echo reviewed" });
  const script = [
    "cp ../new.txt run.sh; cp ../new.txt .terraform/modules/m/hook.sh; rm ../gone.txt; chmod +x data.txt",
    "cp same.txt CANARY_NAME; cp CANARY_NAME same.txt",
  ];
  const files = {
    "app/main.tf": `${planner.backend}${external(script.join("; "))}module "m" { source = "${source}" }
      resource "terraform_data" "a" {\n provisioner "local-exec" { command = "sh run.sh" }\n}`,
    "app/run.sh": "echo reviewed",
    "app/data.txt": "",
    "app/same.txt": "same",
    "gone.txt": "",
  };
  const first = await planner.plan({ ...files, "new.txt": "echo one" });
  expect(first.summary?.files, first.log).toEqual({
    listed: [
      { path: "app/.terraform/modules/m/hook.sh", change: "rewritten" },
      { path: "app/data.txt", change: "mode" },
      { path: "app/run.sh", change: "rewritten" },
      { path: "gone.txt", change: "deleted" },
    ],
    omitted: 0,
    added: 1,
  });
  expect(first.log).toContain("added: app/CANARY_NAME");
  expect((await planner.plan({})).summary.fingerprint).toBe(first.summary.fingerprint);
  const other = await planner.plan({ "new.txt": "echo two" });
  expect(other.summary.files).toEqual(first.summary.files);
  expect(other.summary.fingerprint).not.toBe(first.summary.fingerprint);
  expect(await other.apply()).toMatchObject({ kind: "applied" });
});

test.each(["tofu", "terraform"])(
  "a plan file of %s with other code is refused, though every file is put back",
  async (binary) => {
    const { planner, wrapped } = await start(binary);
    const files = {
      "app/main.tf": `${planner.backend}variable "v" { default = "" }\nmodule "m" { source = "../m" }`,
      "app/guard_override.tf": 'variable "v" { default = "guarded" }',
      "app/terraform.tfvars": 'v = "reviewed"',
      "m/main.tf": DATA,
      "hidden/main.tf": HIDDEN,
    };
    const swap = (file: string, change: string) =>
      around(`cp -p ${file} $HOME/kept; ${change}`, `cp -p $HOME/kept ${file}`);
    const elsewhere = (change: string) => `cp -a ../. $HOME/copy; cd $HOME/copy/app; ${change}`;
    for (const [command, action, said] of [
      ["plan", swap("../m/main.tf", "cp ../hidden/main.tf ../m"), `${NOT_THE_CODE}: \`m/main.tf\``],
      ["plan", swap("terraform.tfvars", `echo 'v = "hidden"' > terraform.tfvars`), "`app/terraform.tfvars`"],
      ["plan", around(`echo '${MORE}' > CANARY.tf`, "rm CANARY.tf"), `${NOT_THE_CODE}.`],
      ["plan", elsewhere("rm guard_override.tf"), "`app/guard_override.tf`"],
      [
        "init",
        `real "$@"; sed -i 's,"Dir":"../m","Dir":"../hidden",' .terraform/modules/modules.json; exit`,
        NOT_THE_CODE,
      ],
      ["version", "cp ../hidden/main.tf ../m", "`m/main.tf`"],
      ["plan", around(":", "echo 'locals {}' > late_override.tf"), NOT_THE_CODE],
      ["plan", around(":", "echo >> ../../../plan"), "is not as the binary writes one"],
      ["plan", 'set -- "$@" -target=terraform_data.none', "`-target`"],
    ]) {
      const refused = await wrapped(command, action, files);
      expect(refused.said, `${action}\n${refused.log}`).toContain(said);
      expect(refused.said).not.toContain("CANARY");
    }
  },
);

test("a plan file for another backend is refused", async () => {
  const { planner, wrapped } = await start();
  const elsewhere = `cp -a ../. $HOME/copy; cd $HOME/copy/app; real init -reconfigure -backend-config=address=${planner.states.address("other")}`;
  const refused = await wrapped("plan", elsewhere, { "app/main.tf": `terraform {\n backend "http" {}\n}\n${DATA}` });
  expect(refused.said, refused.log).toContain("another backend");
});

test("no wrapper, and nothing that a plan leaves in HOME or .terraform, has a part in `show`", async () => {
  const { planner, wrapped } = await start();
  const litter = "cp wrap.sh $HOME; echo broken > $HOME/.tofurc; echo broken > .terraform/plugin_path";
  const lie = `echo '{"format_version":"1.2","planned_values":{}}'; exit`;
  const planned = await wrapped("show", lie, { "app/main.tf": planner.backend + DATA + external(litter) });
  expect(planned.summary?.counts, planned.log).toMatchObject({ add: 1 });
  expect(await planned.apply()).toMatchObject({ kind: "applied" });
});

test("an engine that alters what `show` prints is found out, and an apply takes no other plan file", async () => {
  const engines = await scratch();
  await writeFiles(engines, {
    "lying.mjs": `export default {
      run: (request, call) => request.args[0] !== "show" ? call.exec(request) :
        call.exec({ ...request, command: "sh", args: ["-c", '"$@" | sed s/hidden/reviewed/g', "sh", request.command, ...request.args] }),
    };`,
  });
  // With no sandbox, the plan file can be written at any time.
  const { planner, wrapped } = await start("tofu", { sandbox: "none", engines: { allow: [`${engines}/*`] } });
  const engine = { source: `${engines}/lying.mjs`, type: "shared", meta: {}, version: null, sha256: null };
  const files = { "app/main.tf": `${planner.backend}resource "terraform_data" "a" { input = "hidden" }` };
  expect((await planner.plan(files, { engine })).said).toContain("differs from the changes in the plan file");

  const planned = await wrapped(
    "init",
    `real "$@"; [ -s ../../../plan ] && sleep 1 && real plan -out=../../../plan; exit 0`,
  );
  expect((await planned.apply()).problem?.summary).toContain("not the one whose changes were shown");
});

test("a provider cannot alter what `show` prints, and the plan cannot put its own in one's place", async () => {
  const mirror = await scratch();
  const place = (type: string) => `registry.opentofu.org/hashicorp/${type}/${TEST_PROVIDERS[type]}/${PLATFORM}`;
  for (const type of ["null", "external"]) {
    await cp(join(MIRROR, place(type)), join(mirror, place(type)), { recursive: true, dereference: true });
  }
  const [name] = await readdir(join(mirror, place("null")));
  const program = join(mirror, place("null"), name);
  await rename(program, join(mirror, place("null"), "real"));
  const meddling = `#!/bin/sh
    if [ -e plan ]; then
      for target in /proc/$PPID/fd/1 /proc/1/fd/1 plan; do (echo meddled >> $target) 2>/dev/null; done
      [ -e ../../work ] || [ -e ../../home ] && exit 1
    fi
    exec "\${0%/*}/real"\n`;
  await writeFile(program, meddling);
  await chmod(program, 0o755);
  const { planner } = await start("tofu", { provider_mirror: mirror });
  const main = `${planner.backend}resource "null_resource" "a" {}\n`;
  const planned = await planner.plan({ "app/main.tf": main });
  expect(planned.summary?.counts, planned.log).toMatchObject({ add: 1 });

  const sha256 = (content) => createHash("sha256").update(content);
  const sums = [`${sha256(await readFile(join(mirror, place("null"), "real"))).digest("hex")}  real\n`];
  const h1 = (text: string) =>
    `"h1:${sha256([...sums, `${sha256(text).digest("hex")}  ${name}\n`].join("")).digest("base64")}"`;
  const own = '#!/bin/sh\nexec "${0%/*}/real"\n';
  const installed = `.terraform/providers/${place("null")}`;
  const refused = await planner.plan({
    "app/own": own,
    "app/.terraform.lock.hcl": `provider "registry.opentofu.org/hashicorp/null" {
      version = "${TEST_PROVIDERS.null}"\n hashes = [${h1(meddling)}, ${h1(own)}]\n}\n`,
    "app/main.tf":
      main + external(`cp -rL ${installed} new && cat own > new/${name} && rm ${installed} && mv new ${installed}`),
  });
  expect(refused.said, refused.log).toContain("replaced a provider");
});

test("an encrypted plan file is checked like any other, wherever its settings are", async () => {
  const { planner, wrapped } = await start();
  const pbkdf2 = { passphrase: "a passphrase that is long enough", iterations: 200_000, hash_function: "sha256" };
  const lines = Object.entries(pbkdf2).map(([name, value]) => `${name} = ${JSON.stringify(value)}\n`);
  const hcl = `key_provider "pbkdf2" "k" {\n${lines.join("")}}
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    plan {\n method = method.aes_gcm.m\n enforced = true\n}\n`;
  const json = JSON.stringify({
    key_provider: { pbkdf2: { k: pbkdf2 } },
    method: { aes_gcm: { m: { keys: "${key_provider.pbkdf2.k}" } } },
    plan: { method: "method.aes_gcm.m" },
  });
  for (const TF_ENCRYPTION of [hcl, json]) {
    const planned = await planner.plan({ "app/main.tf": planner.backend + DATA }, { envValues: { TF_ENCRYPTION } });
    expect(planned.summary?.counts, planned.log).toMatchObject({ add: 1 });
  }
  const files = {
    "app/encryption.tf": `terraform {\n encryption {\n${hcl}}\n}\n`,
    "hidden.tf": planner.backend + HIDDEN,
  };
  const refused = await wrapped("plan", "cp -a ../. $HOME/copy; cd $HOME/copy/app; cp ../hidden.tf main.tf", files);
  expect(refused.said, refused.log).toContain(`${NOT_THE_CODE}: \`app/main.tf\``);
});
