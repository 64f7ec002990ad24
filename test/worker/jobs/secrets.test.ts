import { rm, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, it } from "vitest";
import { poolsWithoutWorker } from "../../../src/protocol/queue/pools.ts";
import { which } from "../../../src/toolchain/which.ts";
import { BINARIES, eventually, HTTP_BACKEND, startBench, writeFiles } from "../support/bench.ts";

it.each(BINARIES)(
  "gives %s each phase's secrets in its own pool, and reads again only ephemeral variables",
  async (binary) => {
    const bench = await startBench();
    const secret = (name: string, phases: string[]) => [
      name,
      { ref: `file:${join(bench.root, name)}`, repos: ["acme/*"], phases },
    ];
    const secrets = [
      secret("read", ["plan"]),
      secret("write", ["apply"]),
      secret("kept", ["plan"]),
      secret("brief", ["plan", "apply"]),
    ];
    await bench.configure({ sandbox: "bubblewrap", secrets: Object.fromEntries(secrets) });
    const long = `CANARY_${"0123456789".repeat(40)}`;
    await writeFiles(bench.root, { read: "CANARY_READ", write: "CANARY_WRITE", kept: long, brief: "CANARY_BRIEF_1" });
    const main = `${HTTP_BACKEND}
    variable "kept" {}
    variable "brief" {
      ephemeral = true
      default   = "none"
    }
    resource "terraform_data" "a" {
      for_each = toset([var.kept])
      provisioner "local-exec" {
        command = "echo $KEY; test $KEY = CANARY_WRITE && test \${var.brief} = CANARY_BRIEF_2 && test $TF_VAR_kept = \${var.kept}"
      }
    }
    output "leaked" { value = var.kept }
    output "fine" { value = "plain" }`;
    const settings = {
      planEnv: { KEY: "read" },
      applyEnv: { KEY: "write" },
      secretVars: { kept: "kept", brief: "brief" },
    };
    const stack = await bench.stack({ "app/main.tf": main }, { binary, ...settings });
    stack.rules.pools = { plan: "readers", apply: "writers" };
    await bench.worker("planner", {}, "readers");
    await eventually(async () =>
      expect(await poolsWithoutWorker(bench.redis, ["readers", "writers"])).toEqual(["writers"]),
    );

    const planning = await bench.offer({ kind: "plan", stack, preview: false });
    const planned = await bench.outcomeOf(planning);
    if (planned.kind !== "planned") throw new Error(JSON.stringify(planned));
    expect(planned.changes.listed[0]?.address).toBe('terraform_data.a["[redacted]"]');

    await writeFiles(bench.root, { brief: "CANARY_BRIEF_2", kept: "CANARY_ROTATED" });
    await bench.worker("applier", {}, "writers");
    const { bundleDigest, binaryVersion, counts } = planned.summary;
    const applying = await bench.offer({
      kind: "apply",
      stack,
      planId: planning.id,
      bundleDigest: bundleDigest!,
      binaryVersion,
      counts,
    });
    expect(await bench.outcomeOf(applying)).toEqual({
      kind: "applied",
      outputs: { fine: { type: "string", value: "plain" } },
      withheld: [expect.stringMatching(/^[0-9a-f]{64}$/)],
      state: expect.objectContaining({ lineage: bench.states.state("app").lineage }),
    });
    const logs = await Promise.all([planning, applying].map(({ id }) => bench.artifacts.readLog(id)));
    expect(logs.join() + bench.processLog.join()).not.toMatch(/CANARY_(READ|0123|BRIEF_1)|: CANARY_WRITE/);

    await rm(join(bench.root, "read"));
    expect(await bench.run({ kind: "plan", stack, preview: true })).toMatchObject({
      kind: "failed",
      problems: [{ summary: expect.stringContaining("`read`") }],
    });
  },
);

it.each(["module", "terragrunt"] as const)(
  "encrypts the state of a %s with its secret, never a default",
  async (kind) => {
    const bench = await startBench();
    const secrets = { crypt: { ref: `file:${join(bench.root, "crypt")}`, repos: ["acme/*"] } };
    await bench.configure({ sandbox: "bubblewrap", secrets });
    await writeFiles(bench.root, { crypt: '{"passphrase": "CANARY_0123456789abcdef"}' });
    await bench.worker();
    const main = `${HTTP_BACKEND}
    variable "crypt" {
      type    = map(string)
      default = { passphrase = "a-placeholder-for-laptops" }
    }
    terraform {
      encryption {
        key_provider "pbkdf2" "k" {
          passphrase = var.crypt.passphrase
          iterations = 200000
        }
        method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
        state { method = method.aes_gcm.m }
      }
    }
    output "fine" { value = "plain" }`;
    const files = { "app/main.tf": main, ...(kind === "terragrunt" && { "app/terragrunt.hcl": "" }) };
    const stack = { ...(await bench.stack(files, { secretVars: { crypt: "crypt" } })), kind };
    expect(await bench.run(await bench.planned(stack))).toMatchObject({ kind: "applied" });
    expect(await bench.run({ kind: "read", stack })).toMatchObject({ outputs: { fine: { sensitive: false } } });
  },
);

it("shows a secret in no letter case: not in an address, a log, a diff or an output", async () => {
  const bench = await startBench();
  await bench.configure({ secrets: { word: { ref: `file:${join(bench.root, "word")}`, repos: ["acme/*"] } } });
  await writeFiles(bench.root, { word: "Canary-Word-É7" });
  await bench.worker();
  const main = `${HTTP_BACKEND}
    variable "word" {}
    resource "terraform_data" "a" {
      for_each = toset([lower(var.word), upper(var.word)])
      input    = "is \${each.key}"
      provisioner "local-exec" { command = "echo \${each.key}" }
    }
    output "leaked" { value = lower(var.word) }`;
  const job = await bench.planned(await bench.stack({ "app/main.tf": main }, { secretVars: { word: "word" } }));
  const applying = await bench.offer(job);
  const applied = await bench.outcomeOf(applying);
  expect(applied).toMatchObject({ kind: "applied", outputs: {} });
  const logs = await Promise.all([job.planId, applying.id].map((id) => bench.artifacts.readLog(id)));
  const diff = await buffer(await bench.artifacts.readDiff(bench.remote.id, job.planId));
  for (const text of [...logs, diff].map(String)) {
    expect(text).toContain("[redacted]");
    expect(text + JSON.stringify(applied)).not.toMatch(/canary-word/i);
  }
});

it("opens the module proxy for `init` alone, and trusts nothing that a checkout or a plan left", async () => {
  const bench = await startBench();
  // Stands for a data source that runs a script while planning.
  const binary = join(bench.root, "scripted");
  const script = `echo "<$1 \${GIT_CONFIG_COUNT:+proxied}>" >&2\n[ "$1" != plan ] || . ./planning.sh`;
  await writeFile(binary, `#!/bin/sh\n${script}\nexec ${which("tofu", process.env.PATH!)} "$@"\n`, { mode: 0o755 });
  await bench.configure({ sandbox: "bubblewrap", binaries: [binary] });
  await bench.worker();
  const modules = { gitUrl: bench.server.url, repositories: ["acme/modules"], token: "CANARY_MODULES" };
  async function plan(planning: string, varFiles: string[] = []) {
    const stack = await bench.stack({ "app/main.tf": HTTP_BACKEND, "app/planning.sh": planning }, { binary, varFiles });
    const run = await bench.offer({ kind: "plan", stack, preview: true }, { modules });
    return { outcome: await bench.outcomeOf(run), log: String(await bench.artifacts.readLog(run.id)) };
  }

  const rewriting = await plan("echo 'locals {}' > z_override.tf");
  expect(rewriting.log.match(/<.+>/g)).toEqual(["<version >", "<init proxied>", "<plan >"]);
  expect(rewriting.outcome).toMatchObject({ problems: [{ summary: expect.stringContaining("own configuration") }] });

  await writeFiles(bench.root, { "outside/x.tfvars": "" });
  const moved = await plan(`mv ../app ../was; ln -s ${bench.root}/outside ../app`);
  expect(moved.outcome.kind).toBe("failed");
  expect(moved.log).not.toContain(" show -json");

  await symlink(join(bench.root, "outside"), join(bench.root, "repository/link"));
  expect((await plan("", ["link/x.tfvars"])).outcome).toMatchObject({
    problems: [{ summary: expect.stringMatching(/`link\/x.tfvars` is not in the repository, or a link leads out/) }],
  });
});
