import { dependencyCalls } from "./dependency-calls.ts";
import { ownCalls } from "./own-calls.ts";
import type { Reply, Request, Supervisor } from "./protocol.ts";
import { unitFinder } from "./unit-finder.ts";

/** Decides what becomes of each call of the binary that Terragrunt or a hook makes. */
export function routeCalls(supervisor: Supervisor): (request: Request) => Promise<Reply> {
  const { orders, report, run, stop } = supervisor;
  const { init, plan, apply } = ownCalls(supervisor);
  const unitAt = unitFinder(supervisor);
  const forDependency = dependencyCalls(supervisor);
  const success = (stdout: string): Reply => ({ code: 0, stdout, stderr: "" });

  return async ({ args, cwd, env }) => {
    const [command = ""] = args;
    const { task } = orders;
    if (args.length === 1 && /^-{0,2}version$/.test(command)) return success(orders.version);
    if (task.command === "trial") return { code: 1, stdout: "", stderr: "" };
    // Where providers come from is not for `extra_arguments` to say.
    for (const name of ["TF_CLI_CONFIG_FILE", "TF_PLUGIN_CACHE_DIR"]) {
      const value = process.env[name];
      if (value === undefined) delete env[name];
      else env[name] = value;
    }
    const request = { args, cwd, env };
    const unit = await unitAt(cwd);
    if (unit !== orders.unit) return forDependency(request, unit ?? cwd);

    if (orders.restored?.firstLayout) env.TF_DATA_DIR = orders.data;
    if (orders.workspace !== null) delete env.TF_WORKSPACE;
    if (command === "init") return orders.initFlags === null ? success("") : init(request, orders.initFlags);
    for (const name of orders.access) delete env[name];
    if (command === "output" && task.command === "output") {
      report.call = { directory: cwd, environment: env, code: 0 };
      stop();
      return success("");
    }
    if (command === "plan" && task.command === "plan" && args.includes(`-out=${orders.plan}`))
      return plan(request, task);
    if (command === "apply" && task.command === "apply" && args.includes(orders.plan)) return apply(request, task);
    return run(request, false);
  };
}
