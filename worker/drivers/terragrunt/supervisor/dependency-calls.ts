import { createHash } from "node:crypto";
import fs from "node:fs";
import type { Reply, Request, Supervisor } from "./protocol.ts";

/** The file may be a read-only link into Terragrunt's content store. */
function replace(file: string, content: Buffer): void {
  fs.rmSync(file, { force: true });
  fs.writeFileSync(file, content);
}

/**
 * The calls by which Terragrunt reads a dependency: in a bare directory that holds its `remote_state` backend, or
 * else in a copy of its whole module. Each directory has a data directory of its own.
 */
export function dependencyCalls(supervisor: Supervisor): (request: Request, directory: string) => Promise<Reply> {
  const { orders, report, run } = supervisor;
  const bare = new Map<string, Request>();
  const locks = new Map<string, Buffer>();

  /** Its modules are kept where the plan's bundle takes them from, because an apply cannot fetch them. */
  function dataDirectoryFor(cwd: string): string {
    const name = createHash("sha256").update(cwd).digest("hex").slice(0, 16);
    const [data, modules] = [`${orders.data}/dependencies/${name}`, `${orders.data}/modules/+${name}`];
    if (!fs.existsSync(data)) {
      for (const directory of [`${data}/nothing`, modules]) fs.mkdirSync(directory, { recursive: true });
      fs.symlinkSync(modules, `${data}/modules`);
    }
    return data;
  }

  async function init(request: Request, data: string): Promise<Reply> {
    const lock = `${request.cwd}/.terraform.lock.hcl`;
    if (request.args.includes("-get=false")) {
      // Outputs need the backend and no provider. This `init` sets that up and fails, which Terragrunt ignores.
      bare.set(request.cwd, request);
      fs.rmSync(lock, { force: true });
      return run({ ...request, args: [...request.args, `-plugin-dir=${data}/nothing`] }, false);
    }
    // The other binary rewrites the lock file, and Terragrunt then copies it over the committed one.
    const committed = fs.existsSync(lock) ? fs.readFileSync(lock) : undefined;
    const reply = await run(request, false);
    if (committed !== undefined) {
      locks.set(request.cwd, fs.readFileSync(lock));
      replace(lock, committed);
    }
    return reply;
  }

  return async ({ args, cwd, env }, directory) => {
    const reads = args[0] === "output" && args.includes("-json");
    if (orders.dependencyOutputs !== null)
      return { code: 0, stdout: reads ? (orders.dependencyOutputs[directory] ?? "{}") : "", stderr: "" };
    const data = dataDirectoryFor(cwd);
    const request = { args, cwd, env: { ...env, TF_DATA_DIR: data } };
    if (args[0] === "init") return init(request, data);

    const [lock, bareInit] = [locks.get(cwd), bare.get(cwd)];
    if (lock !== undefined) replace(`${cwd}/.terraform.lock.hcl`, lock);
    let reply = await run(request, false);
    if (reply.code !== 0 && bareInit !== undefined) {
      // Terragrunt never shows why a bare `init` failed.
      const again = await run(bareInit, false);
      reply = await run(request, false);
      if (reply.code !== 0) reply.stderr = again.stderr + reply.stderr;
    }
    if (reads && reply.code === 0) report.dependencyOutputs[directory] = reply.stdout;
    return reply;
  };
}
