import type { openDataDirectory } from "../../run-directory/data-directory.ts";
import type { dependencyCalls } from "./dependency-calls.ts";
import type { Orders, Reply, Report, Request } from "./orders.ts";
import type { ownCalls } from "./own-calls.ts";
import type { unitFinder } from "./unit-finder.ts";

/** What the supervisor lends to the code that answers Terragrunt's calls. */
export interface Desk {
  orders: Orders;
  report: Report;
  /** The dependency for which Terragrunt said that it made each bare directory. */
  announced: ReadonlyMap<string, string>;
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
export function answerCalls(
  desk: Desk,
  own: typeof ownCalls,
  dependencies: typeof dependencyCalls,
  finder: typeof unitFinder,
  openData: typeof openDataDirectory,
): (request: Request) => Promise<Reply> {
  const { orders, report, run, stop } = desk;
  const { init, plan, apply } = own(desk, openData);
  const unitAt = finder(desk);
  const forDependency = dependencies(desk);
  const said = (stdout: string): Reply => ({ code: 0, stdout, stderr: "" });

  return async ({ args, cwd, env }) => {
    const [command = ""] = args;
    const { task } = orders;
    if (args.length === 1 && /^-{0,2}version$/.test(command)) return said(orders.version);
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
    if (command === "init") return orders.initFlags === null ? said("") : init(request, orders.initFlags);
    for (const name of orders.access) delete env[name];
    if (command === "output" && task.command === "output") {
      report.call = { directory: cwd, environment: env, code: 0 };
      stop();
      return said("");
    }
    if (command === "plan" && task.command === "plan" && args.includes(`-out=${orders.plan}`))
      return plan(request, task);
    if (command === "apply" && task.command === "apply" && args.includes(orders.plan)) return apply(request, task);
    return run(request, false);
  };
}
