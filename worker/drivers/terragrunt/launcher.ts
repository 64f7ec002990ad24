import { realpath, rm } from "node:fs/promises";
import { basename, join, relative } from "node:path";
import { copyProgram, writeCommand } from "../../engines/built-programs.ts";
import { asSeen, hasVersion1Layout, onDisk, type RunPaths } from "../../run-directory/run-paths.ts";
import { readInside, writeForRun } from "../../run-directory/untrusted.ts";
import { type Commands, MAX_JSON_BYTES } from "../commands/commands.ts";
import { exitedWith, type Result } from "../commands/session.ts";
import type { Fetching } from "../driver.ts";
import type { Variables } from "../site.ts";
import { type Orders, Report, type Task } from "./supervisor/protocol.ts";

/** The variables that Terragrunt is not given. Every other `TG_` variable stays, since configurations read their own with `get_env`. */
export const WITHHELD =
  /^(TG|TERRAGRUNT)_(ALL|GRAPH|CONFIG|WORKING_DIR|DOWNLOAD(_DIR)?|SOURCE(_UPDATE)?|TFPATH|NO_FILTERS_FILE|(NO_)?AUTO_INIT|INPUTS_DEBUG|DEBUG|(JSON_)?OUT_DIR|(LOG|TELEMETRY|PROVIDER_CACHE|BACKEND|DEPENDENCY_FETCH)(_.*)?)$/;

/** They choose the units of `run --all`, and are withheld too. */
export const SELECTING =
  /^(TG|TERRAGRUNT)_(FILTERS?|FILTERS_FILE|FILTER_AFFECTED|QUEUE_(EXCLUDE_DIR|EXCLUDES_FILE|INCLUDE_(DIR|UNITS_READING|EXTERNAL))|UNITS_THAT_INCLUDE)$|^TERRAGRUNT_((EX|IN)CLUDE_DIR|EXCLUDES_FILE|INCLUDE_EXTERNAL_DEPENDENCIES|MODULES_THAT_INCLUDE)$/;

const UNFILTERED = { TG_NO_FILTERS_FILE: "true", TG_QUEUE_EXCLUDES_FILE: "/dev/null" };

const SETTINGS = {
  TG_NON_INTERACTIVE: "true",
  TG_NO_COLOR: "true",
  TG_NO_TIPS: "true",
  TG_LOG_FORMAT: "json",
  TG_LOG_LEVEL: "info",
  TG_TF_FORWARD_STDOUT: "true",
  // The stand-in for the binary speaks to the engine, since Terragrunt would take a failed one for success.
  TG_NO_ENGINE: "true",
  TG_NO_AUTO_PROVIDER_CACHE_DIR: "true",
  TG_NO_DEPENDENCY_FETCH_OUTPUT_FROM_STATE: "true",
};

export interface Launch {
  args: string[];
  /** From the repository root. Default: the unit's directory. */
  directory?: string;
  task?: Task;
  /** More flags for the unit's `init`. Default: it is initialised already. */
  init?: string[] | undefined;
  /** Given to Terragrunt in place of the real outputs. Default: it reads them. */
  dependencyOutputs?: Variables;
  /** Whether the filter files in `directory` count. Default: they do not. */
  filtered?: boolean;
}

export interface Launched {
  result: Result;
  /** Undefined when the supervisor did not end in order. */
  report: Report | undefined;
}

/** Turns the sandbox's paths into the worker's. Variables and outputs keep the run's, since they go back to the run. */
function withWorkersPaths(report: Report, paths: RunPaths): Report {
  const { init, call, messages, dependencyOutputs } = report;
  return {
    ...report,
    init: init && { ...init, directory: onDisk(paths, init.directory) },
    call: call && { ...call, directory: onDisk(paths, call.directory) },
    messages: messages.map(({ level, msg }) => ({ level, msg: onDisk(paths, msg) })),
    dependencyOutputs: Object.fromEntries(
      Object.entries(dependencyOutputs).map(([unit, printed]) => [onDisk(paths, unit), printed]),
    ),
  };
}

/** Runs Terragrunt under a supervisor, with a relay in place of the binary. */
export class Launcher {
  /** The checkout, with no link in its path. */
  readonly tree: string;
  readonly version: string;
  readonly paths: RunPaths;
  /** The variables that lead to private modules. Empty outside `withAccess`. */
  access: Variables = {};
  readonly #commands: Commands;
  readonly #terragrunt: string;
  #ownDownloads: string | undefined;

  private constructor(commands: Commands, terragrunt: { file: string; version: string }, tree: string) {
    this.#commands = commands;
    this.#terragrunt = terragrunt.file;
    this.version = terragrunt.version;
    this.tree = tree;
    this.paths = commands.session.site.paths;
  }

  static async open(commands: Commands): Promise<Launcher> {
    const { tools, paths } = commands.session.site;
    if (tools.terragrunt === null) throw new Error("The run has no Terragrunt.");
    const launcher = new Launcher(commands, tools.terragrunt, await realpath(paths.tree));
    const relay = copyProgram(paths, "worker/drivers/terragrunt/supervisor/relay.js");
    writeCommand(paths, launcher.#tool(commands.version.product), relay, asSeen(paths, launcher.#socket));
    return launcher;
  }

  /** Lets each run of Terragrunt that `work` starts fetch modules. */
  withAccess<T extends { ok: boolean }>(fetching: Fetching, work: () => Promise<T>): Promise<T> {
    return fetching((access) => {
      this.access = access;
      return work().finally(() => (this.access = {}));
    });
  }

  /** From the repository root. */
  pathOf(absolute: string): string {
    return relative(this.tree, absolute) || ".";
  }

  /** For every later run, in place of a download directory that lies outside the checkout. */
  downloadIntoCheckout(): void {
    // Terragrunt takes a unit's default directory for no choice at all, and the root may be a unit.
    this.#ownDownloads = join(this.tree, ".terragrunt-cache", "shared");
  }

  async run(launch: Launch, signal?: AbortSignal): Promise<Launched> {
    const { session, version, initFlags, workspace } = this.#commands;
    const { paths, stackPath, settings, sandboxSession } = session.site;
    const { args, directory = stackPath, task = { command: "none" } } = launch;
    const orders: Orders = {
      terragrunt: this.#terragrunt,
      args,
      binary: session.site.tools.standIn,
      version: `${version.product === "tofu" ? "OpenTofu" : "Terraform"} v${version.number}\n`,
      tree: this.tree,
      unit: join(this.tree, stackPath),
      data: paths.data,
      providers: paths.providers,
      restored: sandboxSession.restored ? { firstLayout: hasVersion1Layout(paths) } : null,
      selected: sandboxSession.restored || this.#commands.isInWorkspace ? workspace : null,
      plan: paths.plan,
      socket: this.#socket,
      report: join(paths.data, "terragrunt.json"),
      initFlags: launch.init === undefined ? null : [...initFlags, ...launch.init],
      workspace: settings.workspace,
      access: Object.keys(this.access),
      dependencyOutputs: launch.dependencyOutputs ?? null,
      task,
    };
    for (const stale of [this.#tool("orders.json"), orders.report]) await rm(stale, { recursive: true, force: true });
    writeForRun(this.#tool("orders.json"), asSeen(paths, JSON.stringify(orders)));
    const inherited = Object.entries(session.environment).filter(
      ([name]) => !WITHHELD.test(name) && !SELECTING.test(name),
    );
    const result = await session.launch(
      {
        command: task.command === "plan" || task.command === "apply" ? task.command : "terragrunt",
        shown: `${basename(this.#terragrunt)} ${args.join(" ")}`,
        file: process.execPath,
        args: [copyProgram(paths, "worker/drivers/terragrunt/supervisor/main.js"), this.#tool("orders.json")],
        directory: join(paths.tree, directory),
        environment: {
          ...Object.fromEntries(inherited),
          ...this.access,
          ...SETTINGS,
          ...this.#chosen(task),
          ...this.#filtering(launch),
          TG_TF_PATH: this.#tool(version.product),
        },
      },
      signal,
    );
    const text = exitedWith(result, 0) ? await readInside(paths.data, orders.report, MAX_JSON_BYTES) : undefined;
    const report = text === undefined ? undefined : Report.safeParse(JSON.parse(text)).data;
    return { result, report: report && withWorkersPaths(report, paths) };
  }

  /** The stack's own variables that Terragrunt alone is given. */
  #chosen(task: Task): Variables {
    const { TF_WORKSPACE, TG_DOWNLOAD_DIR } = this.#commands.session.site.settings.envValues ?? {};
    // Outputs do not depend on it, and a run that reads them starts in a directory that it cannot write.
    const downloads = this.#ownDownloads ?? (task.command === "output" ? undefined : TG_DOWNLOAD_DIR);
    // Only at that level does Terragrunt say which dependency it reads there. The supervisor keeps no such line.
    const shared = downloads && { TG_DOWNLOAD_DIR: downloads, TG_LOG_LEVEL: "debug" };
    return { ...(TF_WORKSPACE && { TF_WORKSPACE }), ...shared };
  }

  #filtering({ args, task, filtered }: Launch): Variables {
    const { TG_NO_FILTERS_FILE } = this.#commands.session.site.settings.envValues ?? {};
    if (filtered) return TG_NO_FILTERS_FILE ? { TG_NO_FILTERS_FILE } : {};
    // A run of one unit heeds no filter, and would hand these on to its hooks.
    return args[0] === "run" && task?.command !== "trial" ? {} : UNFILTERED;
  }

  get #socket(): string {
    return join(this.paths.data, "terragrunt.sock");
  }

  #tool(name: string): string {
    return join(this.paths.tools, name);
  }
}
