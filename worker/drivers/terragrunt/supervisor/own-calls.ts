import fs from "node:fs";
import path from "node:path";
import { openDataDirectory } from "../../../run-directory/data-directory.ts";
import type { Reply, Request, Supervisor, Task } from "./protocol.ts";

interface OwnCalls {
  init: (request: Request, flags: readonly string[]) => Promise<Reply>;
  plan: (request: Request, task: Extract<Task, { command: "plan" }>) => Promise<Reply>;
  apply: (request: Request, task: Extract<Task, { command: "apply" }>) => Promise<Reply>;
}

const TAKES_A_VALUE = /^-(var|var-file|out|replace|lock-timeout|parallelism|backend-config|plugin-dir|lockfile)$/;
const NOT_THE_WHOLE_PLAN = /^-(target|exclude)(-file)?$|^-(destroy|refresh-only|state|state-out|generate-config-out)$/;
const AUTO_LOADED = /^terraform\.tfvars(\.json)?$|\.auto\.tfvars(\.json)?$/;
const NO_DEFAULT = /Currently selected workspace \\?"default\\?" does not exist/;
const FAILED: Reply = { code: 1, stdout: "", stderr: "" };

const dataOf = ({ cwd, env }: Request): string => path.resolve(cwd, env.TF_DATA_DIR || ".terraform");
const nameOf = (flag: string): string => flag.replace(/=.*/s, "");
const valueOf = (flag: string): string => flag.slice(flag.indexOf("=") + 1);
const named = (flags: readonly string[], ...names: string[]): string[] =>
  flags.filter((flag) => names.includes(nameOf(flag)));

/** The flags of a command, each as one word with one dash, such as `-var=a=b`. */
function flagsOf([, ...words]: readonly string[]): string[] {
  const flags: string[] = [];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    const flag = word.replace(/^--/, "-");
    flags.push(TAKES_A_VALUE.test(flag) && /^[^-]/.test(words[0] ?? "") ? `${flag}=${words.shift()}` : flag);
  }
  return flags;
}

function lockIn(directory: string): string | null {
  const file = `${directory}/.terraform.lock.hcl`;
  return fs.statSync(file, { throwIfNoEntry: false })?.isFile() ? fs.readFileSync(file, "utf8") : null;
}

/** The unit's own `init`, `plan` and `apply`. Planlock's flags come last, where they win over `extra_arguments`. */
export function ownCalls({ orders, report, run, log }: Supervisor): OwnCalls {
  function launch(command: string, flags: readonly string[], { cwd, env }: Request): Promise<Reply> {
    const shown = flags.map((flag) => flag.replace(/^(-(?:var|backend-config)=[^=]*=).*/s, "$1…"));
    log(`$ ${path.basename(orders.binary)} ${command} ${shown.join(" ")}`);
    return run({ args: [command, ...flags], cwd, env }, true);
  }

  /** Outputs need the backend and no provider. Without any to install, `init` sets the backend up and then fails. */
  async function initBare(flags: readonly string[], request: Request): Promise<Reply> {
    fs.rmSync(`${request.cwd}/.terraform.lock.hcl`, { force: true });
    const nothing = fs.mkdtempSync(`${orders.data}/nothing`);
    await run({ ...request, args: ["init", ...flags, `-plugin-dir=${nothing}`] }, false);
    const isSetUp = fs.existsSync(`${dataOf(request)}/terraform.tfstate`);
    return isSetUp ? { ...FAILED, code: 0 } : launch("init", flags, request);
  }

  /** Before the first `init` alone, since a hook may select a workspace and then ask for another. Gives any fault. */
  function prepareData(request: Request): string | undefined {
    const { cwd, env } = request;
    const { tree, providers, workspace, restored, selected } = orders;
    if (!`${cwd}/`.startsWith(`${tree}/`)) return "download-outside";
    if (restored?.firstLayout) {
      // For hooks that run the binary themselves.
      fs.rmSync(`${cwd}/.terraform`, { recursive: true, force: true });
      fs.symlinkSync(orders.data, `${cwd}/.terraform`);
    } else {
      const place = { tree, workingDirectory: cwd, chosen: env.TF_DATA_DIR, providers };
      const fault = openDataDirectory({ ...place, hasWorkspace: workspace !== null, restored: restored !== null });
      if (fault !== undefined) return fault;
    }
    // Here rather than in a variable, which the unit's hooks would need and its dependencies must not get.
    if (selected !== null) fs.writeFileSync(`${dataOf(request)}/environment`, selected);
    return undefined;
  }

  function refuse(what: string): Reply {
    report.refused = what;
    return FAILED;
  }

  return {
    async init(request, ours) {
      const { cwd, env } = request;
      const fault = report.init === null ? prepareData(request) : undefined;
      if (fault !== undefined) return refuse(fault);
      const theirs = flagsOf(request.args).filter((flag) => !/^-(upgrade|migrate-state|force-copy)\b/.test(flag));
      const before = report.init === null ? lockIn(cwd) : report.init.lock.before;
      const flags = [...theirs, ...ours];
      const isBare = orders.task.command === "output" && theirs.includes("-get=false");
      const attempt = (): Promise<Reply> => (isBare ? initBare(flags, request) : launch("init", flags, request));
      let reply = await attempt();
      // With `tags` or a `prefix` there is no `default` workspace, so `init` fails until another is selected.
      if (reply.code !== 0 && orders.workspace !== null && NO_DEFAULT.test(reply.stdout + reply.stderr)) {
        fs.writeFileSync(`${dataOf(request)}/environment`, orders.workspace);
        reply = await attempt();
      }
      const lock = { before, after: lockIn(cwd) };
      report.init = { directory: cwd, environment: env, code: reply.code, endedAt: Date.now(), lock };
      return reply;
    },

    async plan(request, task) {
      const { cwd, env } = request;
      const theirs = flagsOf(request.args).filter((flag) => !task.flags.includes(flag));
      const partial = theirs.map(nameOf).find((name) => NOT_THE_WHOLE_PLAN.test(name));
      const unseen = ["TF_CLI_ARGS", "TF_CLI_ARGS_plan"].find((name) => env[name]?.trim());
      if (partial ?? unseen) return refuse(partial ?? unseen ?? "");
      // Terragrunt's copy of the whole source, of which the working directory may be a part.
      const source = /^.*?\/[\w-]{27}\/[\w-]{27}\//s.exec(`${cwd}/`)?.[0] ?? `${cwd}/`;
      const files = [
        ...fs.readdirSync(cwd).filter((name) => AUTO_LOADED.test(name)),
        ...named(theirs, "-var-file").map(valueOf),
      ]
        .map((file) => path.resolve(cwd, file))
        .filter((file) => file.startsWith(source) && fs.existsSync(file));
      report.variables = {
        flags: named(theirs, "-var", "-var-file"),
        files: Object.fromEntries(files.map((file) => [file, fs.readFileSync(file, "utf8")])),
      };
      const lock = lockIn(cwd);
      const reply = await launch("plan", [...theirs, ...task.flags], request);
      report.call = { directory: cwd, environment: env, code: reply.code, lock };
      if (reply.code !== 0 && reply.code !== 2) return reply;
      // Where the unit's hooks look for it.
      for (const out of named(theirs, "-out")) fs.copyFileSync(orders.plan, path.resolve(cwd, valueOf(out)));
      return { ...reply, code: 0 };
    },

    async apply(request, { flags, directory, variables, ephemeral, inputs }) {
      const { cwd } = request;
      if (report.call !== null) {
        log("Terragrunt asked for the apply again. A plan is applied only once.");
        return { ...FAILED, code: report.call.code };
      }
      if (cwd !== directory) return refuse("source");
      const kept = Object.entries(request.env).filter(([name]) => {
        if (!name.startsWith("TF_VAR_")) return !name.startsWith("TF_CLI_ARGS");
        return ephemeral.includes(name.slice(7));
      });
      for (const name of fs.readdirSync(cwd)) if (AUTO_LOADED.test(name)) fs.rmSync(path.resolve(cwd, name));
      for (const [file, text] of Object.entries(variables.files)) {
        fs.rmSync(file, { force: true });
        fs.writeFileSync(file, text);
      }
      const harmless = named(flagsOf(request.args), "-lock-timeout", "-parallelism").filter((flag) =>
        flag.includes("="),
      );
      const env = { ...Object.fromEntries(kept), ...inputs };
      report.call = { directory: cwd, environment: env, code: null };
      const reply = await launch("apply", [...harmless, ...variables.flags, ...flags], { ...request, env });
      report.call.code = reply.code;
      return reply;
    },
  };
}
