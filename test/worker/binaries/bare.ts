import { join } from "node:path";
import { execa } from "execa";
import type { Settings } from "../../../src/domain/stacks/stack.ts";
import { startMirror, trusting } from "../../support/releases.ts";
import { scratch, startBench, writeFiles } from "../support/bench.ts";

export const MIRROR = process.env.PLANLOCK_TEST_MIRROR!;
export const DATA = 'resource "terraform_data" "a" {}\n';
export const MORE = 'resource "terraform_data" "b" {}\n';
export const RANDOM = 'resource "random_id" "a" { byte_length = 4 }\n';
export const UNIT = { stack: { kind: "terragrunt", generatedBy: null } };

/** A directory with these files, in which to run a binary as its user would. */
export async function laptop(files: Record<string, string>, environment = {}) {
  const root = await scratch();
  const config = `provider_installation {\n filesystem_mirror { path = "${MIRROR}" }\n}\n`;
  await writeFiles(root, { ...files, "cli.tfrc": config });
  const env = { TF_CLI_CONFIG_FILE: join(root, "cli.tfrc"), TF_INPUT: "0", ...environment };
  const run = (binary: string, ...args: string[]) =>
    execa(binary, ["-chdir=app", ...args], { cwd: root, env, stdin: "ignore" });
  return {
    root,
    env,
    run,
    async apply(binary: string) {
      await run(binary, "init");
      await run(binary, "apply", "-auto-approve");
    },
  };
}

/** A bench whose downloads come from a mirror on loopback. */
export async function startPlanner(operator = {}) {
  const [bench, mirror] = [await startBench(), await startMirror()];
  await bench.configure({ ...(await trusting(mirror)), ...operator });

  async function plan(files: Record<string, string>, settings: Partial<Settings> = {}, job = {}) {
    const stack = { ...(await bench.stack(files, { requireLockFile: false, ...settings })), ...job.stack };
    const run = await bench.offer({ kind: "plan", preview: false, given: {}, ...job, stack });
    const outcome = await bench.outcomeOf(run);
    return {
      ...outcome,
      log: String(await bench.artifacts.readLog(run.id)),
      said: outcome.problems?.map(({ summary, remedy }) => `${summary} ${remedy}`).join("\n"),
      apply() {
        if (outcome.kind !== "planned") throw new Error(JSON.stringify(outcome));
        return bench.run({ kind: "apply", stack, given: {}, planId: run.id, ...outcome.summary });
      },
    };
  }

  return {
    ...bench,
    mirror,
    plan,
    backend: `terraform {\n backend "http" { address = "${bench.states.address("app")}" }\n}\n`,
  };
}
