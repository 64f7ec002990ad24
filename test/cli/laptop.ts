import { join } from "node:path";
import { execa } from "execa";
import { scratch, writeFiles } from "../worker/support/bench.ts";

const PROGRAM = `
  import { runPlan } from "./dist/src/cli/plan.js";
  const [cwd, ...stacks] = process.argv.slice(1);
  process.exitCode = await runPlan({ cwd, stacks });
`;

export function plan(cwd: string, stacks: string[] = [], env: Record<string, string> = {}) {
  const args = ["--input-type=module", "--eval", PROGRAM, cwd, ...stacks];
  return execa(process.execPath, args, { cwd: join(import.meta.dirname, "../.."), env, reject: false });
}

export async function startLaptop() {
  const [root, outside] = [await scratch(), await scratch()];
  await execa("git", ["init", "--quiet"], { cwd: root });
  return {
    root,
    outside,
    stack: (name: string, body: string) =>
      writeFiles(root, {
        [`${name}/main.tf`]: `terraform {\n  backend "local" { path = "${outside}/${name}.tfstate" }\n}\n${body}\n`,
      }),
    status: async () => (await execa("git", ["status", "--porcelain", "--ignored", "-uall"], { cwd: root })).stdout,
  };
}
