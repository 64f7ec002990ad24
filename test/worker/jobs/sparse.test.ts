import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, it } from "vitest";
import { which } from "../../../src/toolchain/which.ts";
import { parseBundle } from "../../../worker/bundle/bundle.ts";
import { MIN_SPARED_FILES } from "../../../worker/checkout/sparse-copy.ts";
import { type Bench, HTTP_BACKEND, startBench } from "../support/bench.ts";
import { copiesOf, directoryOf } from "../support/sandboxes.ts";

const OTHERS = Object.fromEntries(Array.from({ length: MIN_SPARED_FILES }, (_, index) => [`far/${index}.txt`, "far"]));
const COMPLETED = "Copying the rest of the repository";

async function start() {
  const bench = await startBench();
  await bench.configure({ sandbox: "bubblewrap" });
  return { bench, worker: await bench.worker() };
}

const logOf = async (bench: Bench, runId: string) => String(await bench.artifacts.readLog(runId));

const checkoutsWith = (file: string) => copiesOf(file, "repository");

it("a plan reads the whole tree from a shared checkout that it cannot write, and its apply writes a copy", async () => {
  const { bench, worker } = await start();
  const mark = `far/${bench.root.split("-").at(-1)}`;
  const files = {
    ...OTHERS,
    [mark]: "committed",
    "env/prod.tfvars": 'name = "prod"',
    "modules/m/main.tf": `output "text" { value = file("\${path.module}/../../${mark}") }`,
    "stacks/app/main.tf": `${HTTP_BACKEND}
      variable "name" {}
      module "m" { source = "../../modules/m" }
      resource "random_id" "it" { byte_length = 1 }
      resource "terraform_data" "it" {
        provisioner "local-exec" { command = "echo applied > ../../${mark}" }
      }
      output "seen" { value = "\${var.name} \${module.m.text} \${length(fileset("../../far", "*.txt"))}" }
      output "mounts" { value = [for line in split("\\n", file("/proc/self/mountinfo")) : line if strcontains(line, "/work/infra")] }`,
  };
  const settings = { varFiles: ["env/prod.tfvars"], requireLockFile: false };
  const job = await bench.planned({ ...(await bench.stack(files, settings)), path: "stacks/app" });
  const log = await logOf(bench, job.planId);
  expect(log).not.toContain(COMPLETED);
  expect(log).toContain("Using tofu 1.");
  expect(log).not.toContain("$ tofu version");

  expect(await bench.run(job)).toMatchObject({ kind: "applied" });
  const { outputs } = JSON.parse(await (await fetch(bench.states.address("app"))).text());
  expect(outputs.seen.value).toBe(`prod committed ${MIN_SPARED_FILES}`);
  const tree = join(await directoryOf(bench, job.planId), "work/infra");
  const mounts = outputs.mounts.value.map((line: string) => line.split(/[ ,]/).slice(4, 6).join(" "));
  expect(mounts).toEqual([`${tree} ro`, `${tree}/stacks/app rw`]);

  await expect.poll(() => checkoutsWith(mark)).toHaveLength(1);
  expect(await readFile((await checkoutsWith(mark))[0]!, "utf8")).toBe("committed");
  await worker.drain();
  expect(await checkoutsWith(mark)).toEqual([]);
});

it("a provider that works with files gets a whole copy, of which the bundle carries only what changed", async () => {
  const { bench } = await start();
  const files = {
    ...OTHERS,
    "env/prod.tfvars": "",
    "env/other.txt": "beside",
    "app/main.tf": `${HTTP_BACKEND}
      data "local_command" "build" {
        command   = "sh"
        arguments = ["-c", "cat ../env/other.txt > ../far/0.txt && rm ../far/1.txt && echo new > ../built"]
      }
      resource "terraform_data" "it" {
        provisioner "local-exec" { command = "grep -x beside ../far/0.txt && test ! -e ../far/1.txt -a -e ../built" }
      }`,
  };
  const stack = await bench.stack(files, { varFiles: ["env/prod.tfvars"], requireLockFile: false });
  const job = await bench.planned(stack);
  expect(await logOf(bench, job.planId)).toContain(COMPLETED);
  const identity = { repositoryId: bench.remote.id, state: stack.state, planId: job.planId };
  const stored = await bench.artifacts.readBundle(identity, job.bundleDigest);
  if (stored.kind !== "intact") throw new Error(stored.kind);
  const bundle = await parseBundle(stored.read).finally(stored.close);
  expect(bundle!.manifest.removed.toSorted()).toEqual(["plan", "work/infra/far/0.txt", "work/infra/far/1.txt"]);
  expect(await bench.run(job)).toMatchObject({ kind: "applied" });

  // The shared checkout has none of that.
  const reader = `${HTTP_BACKEND}\nresource "terraform_data" "next" { count = file("../far/0.txt") == file("../far/1.txt") ? 3 : 0 }`;
  const address = bench.states.address("next");
  const next = await bench.planned(await bench.stack({ "app/main.tf": reader }, { backend: { address } }));
  expect(next.counts.add).toBe(3);
});

it("a wrapper that is installed as tofu may write anywhere in the tree", async () => {
  const bench = await startBench();
  const [bin, tofu] = [join(bench.root, "bin"), which("tofu", process.env.PATH!)!];
  await mkdir(bin);
  const script = `#!/bin/sh\n[ "$1" != plan ] || printf 2 > ../far/0.txt || exit 1\nexec ${tofu} "$@"\n`;
  await writeFile(join(bin, "tofu"), script, { mode: 0o755 });
  await bench.configure({ sandbox: "bubblewrap", binaries: [tofu] });
  await bench.workerProcess("worker", { PATH: `${bin}:${process.env.PATH}` }).ready();
  const code = `${HTTP_BACKEND}\nresource "terraform_data" "it" { count = file("../far/0.txt") }`;
  const job = await bench.planned(await bench.stack({ ...OTHERS, "app/main.tf": code }));
  expect(job.counts.add).toBe(2);
});
