import type { Orders, Reply, Report, Request } from "./orders.ts";
import type { ownCalls } from "./own-calls.ts";

/** What the supervisor lends to the code that answers Terragrunt's calls. */
export interface Desk {
  orders: Orders;
  report: Report;
  /** Runs the real binary. What is not `logged` is given back whole. */
  run: (request: Request, logged: boolean) => Promise<Reply>;
  log: (line: string) => void;
  stop: () => void;
}

/**
 * Decides what becomes of each call of the binary.
 *
 * The supervisor is given its source, so it may refer to nothing outside itself.
 */
export function answerCalls(desk: Desk, own: typeof ownCalls): (request: Request) => Promise<Reply> {
  const { createHash } = process.getBuiltinModule("node:crypto");
  const { existsSync, mkdirSync, symlinkSync } = process.getBuiltinModule("node:fs");
  const { orders, report, run, stop } = desk;
  const { init, plan, apply } = own(desk);
  const said = (stdout: string): Reply => ({ code: 0, stdout, stderr: "" });

  /** Its modules lie among the unit's, where the bundle carries them to an apply that could not fetch them. */
  function dataDirectoryFor(cwd: string): string {
    const name = createHash("sha256").update(cwd).digest("hex").slice(0, 16);
    const [data, modules] = [`${orders.data}/dependencies/${name}`, `${orders.data}/modules/+${name}`];
    if (!existsSync(data)) {
      for (const directory of [data, modules]) mkdirSync(directory, { recursive: true });
      symlinkSync(modules, `${data}/modules`);
    }
    return data;
  }

  async function forDependency({ args, cwd, env }: Request): Promise<Reply> {
    const directory = cwd.replace(/\/\.terragrunt-cache\/.*/s, "");
    const reads = args[0] === "output" && args.includes("-json");
    if (orders.readings !== null) return said(reads ? (orders.readings[directory] ?? "{}") : "");
    // Terragrunt copies the lock file back into the checkout, unless it reads from a bare backend.
    const pinned = args[0] === "init" && !args.includes("-get=false") && existsSync(`${cwd}/.terraform.lock.hcl`);
    const all = pinned ? [...args.filter((word) => word !== "-upgrade"), "-lockfile=readonly"] : args;
    const reply = await run({ args: all, cwd, env: { ...env, TF_DATA_DIR: dataDirectoryFor(cwd) } }, false);
    if (reads && reply.code === 0) report.readings[directory] = reply.stdout;
    return reply;
  }

  return async (request) => {
    const { args, cwd } = request;
    const [command = ""] = args;
    const { task } = orders;
    if (args.length === 1 && /^-{0,2}version$/.test(command)) return said(orders.version);
    if (!cwd.startsWith(`${orders.cache}/`)) return forDependency(request);

    const env: Request["env"] = { ...request.env, TF_DATA_DIR: orders.data };
    if (command === "init") return orders.initFlags === null ? said("") : init({ args, cwd, env }, orders.initFlags);
    for (const name of orders.access) delete env[name];
    if (command === "output" && task.command === "output") {
      report.call = { directory: cwd, environment: env, code: 0 };
      stop();
      return said("");
    }
    if (command === "plan" && task.command === "plan" && args.includes(`-out=${orders.plan}`)) {
      return plan({ args, cwd, env }, task);
    }
    if (command === "apply" && task.command === "apply" && args.includes(orders.plan)) {
      return apply({ args, cwd, env }, task);
    }
    return run({ args, cwd, env }, false);
  };
}
